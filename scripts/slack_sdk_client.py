"""Connects Slack's own SDK to the tests' fake of Slack, to show that the fake speaks Slack's protocol.

Usage: slack_sdk_client.py API_URL BOT_TOKEN APP_TOKEN

It acknowledges each envelope and answers it through the Web API, until it is killed.
"""

import sys
import threading

from slack_sdk import WebClient
from slack_sdk.models.blocks import ActionsBlock, ButtonElement, SectionBlock
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse


def answer(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
    client.send_socket_mode_response(SocketModeResponse(envelope_id=request.envelope_id))
    web, payload = client.web_client, request.payload
    if request.type == "slash_commands":
        blocks = [
            SectionBlock(text=payload["text"]),
            ActionsBlock(elements=[ButtonElement(text="Upload", action_id="upload", value="report.txt")]),
        ]
        web.chat_postMessage(channel=payload["channel_id"], text=payload["text"], blocks=blocks)
    elif request.type == "interactive":
        name = payload["actions"][0]["value"]
        web.files_upload_v2(channel=payload["channel"]["id"], filename=name, content="figures")
    elif payload["event"]["type"] == "message" and "bot_id" not in payload["event"]:
        event = payload["event"]
        pages = web.conversations_history(channel=event["channel"], limit=1)
        count = sum(len(page["messages"]) for page in pages)
        web.chat_postMessage(channel=event["channel"], text=f"{event['text']} is message {count}")


def main() -> None:
    url, token, app_token = sys.argv[1:]
    client = SocketModeClient(app_token=app_token, web_client=WebClient(token=token, base_url=f"{url}/"))
    client.socket_mode_request_listeners.append(answer)
    client.connect()
    threading.Event().wait()


if __name__ == "__main__":
    main()
