"""Schemathesis hooks for tests/api/outside.rs: they steer requests to real sessions, and keep them harmless."""

import os
import re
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


def harmless_job(body: Any) -> Any:
    """Pins a job's script and gate, and gives some bodies a name, a schedule and a prompt that will do."""
    if isinstance(body, bytes):
        return body.replace(b"script", b"").replace(b"gate", b"").replace(b"[", b"(")
    if not isinstance(body, dict):
        return harmless(body)
    if pick(body, 4) == 0:
        return {"name": f"job {pick(body, 1 << 32)}", "schedule": "0 9 1 7 *", "prompt": "hello"}
    return {
        key: "true" if key in ("script", "gate") and isinstance(item, str) and item else item
        for key, item in body.items()
    }


def spare_what_other_routes_need(route: str, path: dict[str, Any]) -> None:
    """Schemathesis also tries the ids that it has seen in answers."""
    if route.endswith("/delete") and re.fullmatch("pay|asking|[0-9a-f]{10}", str(path.get("name"))):
        path["name"] = "doomed"
    if route.endswith("/remove") and path.get("job") == os.environ["JOB_TO_KEEP"]:
        path["job"] = os.environ["JOB_TO_REMOVE"]
    if route == "/v1/approvals/{id}" and str(path.get("id")) == "1":
        path["id"] = 0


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
    if route in ("/v1/jobs", "/v1/jobs/{job}"):
        case.body = harmless_job(case.body)
    if "job" in path and pick([path, case.body], 4) != 0:
        path["job"] = os.environ["JOB_TO_REMOVE" if route.endswith("/remove") else "JOB_TO_KEEP"]
    if route.endswith("/events"):
        case.query = {**case.query, "follow": "false"}
    if "name" in path and pick([path, case.query, case.body], 4) != 0:
        has_question = route.endswith(("{id}", "/sessions/{name}"))
        path["name"] = "asking" if has_question else "pay"
        if "id" in path:
            path["id"] = 1
    spare_what_other_routes_need(route, path)


@schemathesis.hook
def after_call(
    context: schemathesis.HookContext, case: schemathesis.Case[Any], response: schemathesis.Response
) -> None:
    with open("answers", "a", encoding="utf-8") as answers:
        print(response.status_code, case.method.lower(), case.operation.path, file=answers)
