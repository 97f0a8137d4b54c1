# An MCP server on standard input and output. It notes each start and call in its folder.
echo $$ >> starts
answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; }
say() { answer "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tool() { echo "{\"name\":\"$1\",\"inputSchema\":{\"type\":\"object\"},\"annotations\":{\"readOnlyHint\":$2}}"; }

while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*)
      answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) answer "{\"tools\":[$(tool greet true),$(tool write false),$(tool die true),$(tool hang true)]}" ;;
    *'"name":"greet"'*) say "$GREETING from $1${OTHER_TOKEN:+ with a stray token}" ;;
    *'"name":"write"'*) echo written >> written; say wrote ;;
    *'"name":"die"'*) echo died >> deaths; echo 'out of cheese' >&2; exit 1 ;;
    *'"name":"hang"'*) sleep 120 ;;
  esac
done
