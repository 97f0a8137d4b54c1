"""Writes src/provider/catalogue.tsv from the model data in LiteLLM's package (MIT).

Usage: python3 scripts/catalogue.py [VERSION]

It downloads the package with pip, the latest unless a version is named, and installs nothing.
"""

from __future__ import annotations

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Model = dict[str, Any]

OUTPUT = Path(__file__).resolve().parent.parent / "src/provider/catalogue.tsv"
DATA = "litellm/model_prices_and_context_window_backup.json"
COLUMNS = "model ends api window output_limit images tools prices long_prompt long_prices usd_per_minute"

# LiteLLM's name for each preset that sells models of its own.
SAME_NAME = ("anthropic", "openai", "gemini", "deepseek", "groq", "mistral", "xai", "zai", "minimax", "moonshot")
PRESETS = {name: name for name in SAME_NAME} | {"dashscope": "qwen"}
NOT_FOR_BATON = re.compile(r"^ft:|audio|tts|lyria|guard|realtime|computer-use|robotics|container|-beta|-exp")
# Baton turns the length of a text into minutes at the same rate, so a price by the character stays exact.
CHARACTERS_A_MINUTE = 900
PRICE_FIELDS = (
    "input_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "output_cost_per_token",
)


def download(version: str | None) -> tuple[str, dict[str, Model]]:
    """The package's version, and its models."""
    wanted = f"litellm=={version}" if version else "litellm"
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary", ":all:"]
        subprocess.run([*pip, "-d", folder, wanted], check=True)
        wheel = next(Path(folder).glob("*.whl"))
        with zipfile.ZipFile(wheel) as files:
            return wheel.name.split("-")[1], json.loads(files.read(DATA))


def prices(model: Model, suffix: str = "") -> str:
    """Dollars for a million tokens: input, cache reads, cache writes and output."""
    fresh, cached, written, output = (model.get(field + suffix) for field in PRICE_FIELDS)
    # The package also writes 0 for a price that it does not know.
    if not fresh or not output:
        return ""
    return ",".join(f"{price * 1e6:.6g}" for price in (fresh, cached or fresh, written or fresh, output))


def price_columns(model: Model) -> list[str]:
    """The usual prices, the size of prompt above which others hold, and those."""
    if tiers := model.get("tiered_pricing"):
        # Of several dearer tiers the dearest is taken, so that a sum errs on the high side.
        return [prices(tiers[0]), str(int(tiers[0]["range"][1])), prices(tiers[-1])]
    for field in model:
        if found := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", field):
            return [prices(model), f"{found[2]}000", prices(model, found[1])]
    return [prices(model), "", ""]


def needs_responses(name: str, model: Model) -> bool:
    """From GPT-5.6 on, Chat Completions refuses function tools."""
    version = re.match(r"openai/gpt-(\d+)(?:\.(\d+))?", name)
    is_new = version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)
    return is_new or model["mode"] == "responses"


def yes_or_no(value: bool | None) -> str:
    return {True: "yes", False: "no", None: ""}[value]


def usd_per_minute(model: Model) -> str:
    per_minute = 0
    if model["mode"] == "audio_transcription":
        per_minute = model.get("input_cost_per_second", 0) * 60
    elif model["mode"] == "audio_speech":
        by_length = model.get("input_cost_per_character", 0) * CHARACTERS_A_MINUTE
        per_minute = by_length or model.get("output_cost_per_second", 0) * 60
    return f"{per_minute:.6g}" if per_minute else ""


def row(name: str, model: Model) -> list[str]:
    return [
        name,
        model.get("deprecation_date", ""),
        "responses" if needs_responses(name, model) else "",
        str(model.get("max_input_tokens", "")),
        str(model.get("max_output_tokens", "")),
        yes_or_no(model.get("supports_vision")),
        yes_or_no(model.get("supports_function_calling")),
        *price_columns(model),
        usd_per_minute(model),
    ]


def rows(models: dict[str, Model]) -> list[list[str]]:
    by_name = {}
    for key, model in models.items():
        provider = model.get("litellm_provider", "")
        own_name = key.removeprefix(f"{provider}/")
        is_usable = model.get("mode") in ("chat", "responses", "audio_transcription")
        speaks = model.get("mode") == "audio_speech" and provider == "openai"
        if speaks or (provider in PRESETS and is_usable and not NOT_FOR_BATON.search(own_name)):
            name = f"{PRESETS[provider]}/{own_name}"
            by_name[name] = row(name, model)
    return sorted(by_name.values())


def main() -> None:
    version, models = download(sys.argv[1] if len(sys.argv) > 1 else None)
    lines = [
        f"# Made on {datetime.date.today()} by scripts/catalogue.py, from the data of LiteLLM {version} (MIT).",
        "# Prices are dollars for a million tokens: input, cache reads, cache writes, output. A blank is unknown.",
        "# " + COLUMNS.replace(" ", "\t"),
        *("\t".join(columns).rstrip("\t") for columns in rows(models)),
    ]
    OUTPUT.write_text("\n".join(lines) + "\n")
    print(f"Wrote {len(lines) - 3} models to {OUTPUT}.")


if __name__ == "__main__":
    main()
