# An MCP server on standard input and output: stdio.sh NAME MANNER. Its tools are in ~/NAME.json.
# A `newer` one speaks only 2026-07-28. An older one is `silent` at an unknown request, or `exits`.
name=$1 manner=$2
send() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
answer() { send "\"result\":{$common$1}"; }
common=
[ "$manner" = newer ] && common='"resultType":"complete","ttlMs":0,"cacheScope":"private",'

while read -r line; do
  printf '%s\n' "$line" >> ~/"$name.log"
  id=$(printf '%s\n' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  [ -n "$id" ] || continue
  case $manner:$line in
    newer:*'protocolVersion":"2026-07-28"'*) ;;
    newer:*) send '"error":{"code":-32022,"message":"Unsupported version","data":{"supported":["2026-07-28"]}}'; exit ;;
  esac
  case $manner:$line in
    newer:*'"server/discover"'*) answer '"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}' ;;
    *'"initialize"'*)
      answer '"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}' ;;
    *'"tools/list"'*) answer "\"tools\":$(cat ~/"$name.json")" ;;
    *'"name":"fail"'*) answer '"isError":true,"content":[{"type":"text","text":"no luck"}]' ;;
    *'"name":"write"'*) echo written > written; answer '"content":[{"type":"text","text":"wrote"}]' ;;
    *'"tools/call"'*) answer "\"content\":[{\"type\":\"text\",\"text\":\"$name ran it\"}]" ;;
    exits:*) exit 1 ;;
  esac
done
