"""Schemathesis hooks for tests/api/outside.rs: they steer requests to real sessions, and keep them harmless."""

import zlib
from typing import Any

import schemathesis

# Fields whose text is never taken for a command.
INERT = {"type", "name", "content", "path", "folder"}
# Commands that run no program and rename no session, whatever follows them.
COMMANDS = ["/search", "/status", "/fork", "/undo", "/usage", "/resume", "/help"]


def pick(value: object, choices: int) -> int:
    """The same for the same value, so that a failing case can be run again."""
    return zlib.crc32(ascii(value).encode()) % choices


def harmless(value: Any) -> Any:
    """Pins the command of a `run`, and leaves no slash command: /cron and /goal take shell text too."""
    if isinstance(value, str):
        return value.replace("/", "|").replace("run", "nur")
    if isinstance(value, bytes):
        return value.replace(b"/", b"|").replace(b"run", b"nur")
    # The server also reads an object from the list of its values.
    if isinstance(value, list):
        return ["true" if isinstance(item, str) else harmless(item) for item in value]
    if isinstance(value, dict):
        fields = {key: item if key in INERT else harmless(item) for key, item in value.items()}
        if isinstance(fields.get("command"), str):
            fields["command"] = "true"
        return fields
    return value


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case[Any], kwargs: dict[str, Any]) -> None:
    route, path = case.operation.path, case.path_parameters
    if route.endswith(("/messages", "/ops")):
        case.body = body = harmless(case.body)
        # Generated ids repeat, and the server would only answer with its receipt.
        if isinstance(body, dict) and isinstance(body.get("id"), str) and 0 < len(body["id"]) < 200:
            body["id"] = str(pick(body, 1 << 32))
        if isinstance(body, dict) and isinstance(body.get("text"), str) and pick(body, 3) == 0:
            body["text"] = f"{COMMANDS[pick(body['text'], len(COMMANDS))]} {body['text']}"
    if route.endswith("/events"):
        case.query = {**case.query, "follow": "false"}
    if "name" in path and pick([path, case.query, case.body], 4) != 0:
        has_question = route.endswith(("{id}", "/sessions/{name}"))
        path["name"] = "asking" if has_question else "pay"
        if "id" in path:
            path["id"] = 1


@schemathesis.hook
def after_call(
    context: schemathesis.HookContext, case: schemathesis.Case[Any], response: schemathesis.Response
) -> None:
    with open("answers", "a", encoding="utf-8") as answers:
        print(response.status_code, case.method.lower(), case.operation.path, file=answers)
