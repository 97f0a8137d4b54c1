"""The client that the MCP conformance suite runs: a user of the real `baton`, who follows its advice.

Usage: driver.py BATON URL. The suite names the scenario and its data in the environment.
"""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]

SERVER = "suite"
# Well above the suite's limit of 3, so that the bound that it measures is Baton's.
MOST_SIGN_INS = 10
# The suite expects this URL of a metadata document as the client id, and does not fetch it.
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"
SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True}


class User:
    def __init__(self, baton: str, home: str) -> None:
        self.command = [baton, "mcp"]
        # Without a display or $BROWSER, Baton opens no browser.
        self.env = {"HOME": home, "BATON_HOME": home}
        self.sign_ins = 0

    def run(self, *arguments: str) -> str:
        """The output of `baton mcp ARGUMENTS`, after as many sign-ins as Baton asks for."""
        while True:
            done = subprocess.run(
                [*self.command, *arguments], env=self.env, capture_output=True, text=True, check=False
            )
            said = done.stdout + done.stderr
            print(said)
            if done.returncode == 0:
                return done.stdout
            if not asks_for_sign_in(said):
                sys.exit(done.returncode)
            self.sign_in()

    def sign_in(self) -> None:
        self.sign_ins += 1
        if self.sign_ins > MOST_SIGN_INS:
            sys.exit("Baton keeps asking for a sign-in.")
        said = ""
        with subprocess.Popen(
            [*self.command, "login", SERVER],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as login:
            for line in login.stdout or ():
                said += line
                if line.startswith("http://localhost:"):
                    visit(line.strip())
        print(said)
        if login.returncode != 0 and not asks_for_sign_in(said):
            sys.exit(login.returncode)


def asks_for_sign_in(output: str) -> bool:
    return f"`baton mcp login {SERVER}`" in output


def visit(page: str) -> None:
    """The suite's sign-in page redirects straight back to Baton."""
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page, timeout=20).close()


def settings(url: str, scenario: str, context: Json) -> str:
    values = {"url": url} | {
        f"oauth.{key}": context[key] for key in ("client_id", "client_secret") if key in context
    }
    if scenario == "auth/basic-cimd":
        values["oauth.client_id"] = METADATA_DOCUMENT
    return f"[mcp.{SERVER}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def calls(scenario: str, context: Json, tools: list[Json]) -> list[Call]:
    """Those that the scenario prescribes, or else one of each tool that Baton lists."""
    if "toolCalls" in context:
        return [(call["name"], call["arguments"]) for call in context["toolCalls"]]
    schemas = {tool["name"]: tool["inputSchema"] for tool in tools}
    if scenario == "json-schema-2020-12-preservation":
        return [("json_schema_echo", {"schema": schemas["json_schema_2020_12_tool"]})]
    if scenario == "json-schema-ref-no-deref":
        # Its server lists a tool, but has no handler for calls.
        return []
    return [(name, sample_arguments(schema)) for name, schema in schemas.items()]


def sample_arguments(schema: Json) -> Json:
    properties = schema.get("properties", {})
    return {name: SAMPLES[properties[name].get("type", "string")] for name in schema.get("required", [])}


def main(baton: str, url: str) -> None:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as home:
        Path(home, "bot.toml").write_text(settings(url, scenario, context))
        user = User(baton, home)
        tools = json.loads(user.run("list", SERVER, "--json"))["tools"]
        for name, arguments in calls(scenario, context, tools):
            user.run("call", SERVER, name, json.dumps(arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
