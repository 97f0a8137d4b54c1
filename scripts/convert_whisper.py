"""Downloads a Whisper checkpoint and writes it in whisper.cpp's format, without needing torch.

Usage: convert_whisper.py REPOSITORY DOWNLOAD_FOLDER OUTPUT
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Json = dict[str, Any]

MAGIC = int.from_bytes(b"ggml", "big")
FLOAT32, FLOAT16 = 0, 1

# The parts of a tensor's name that Transformers and whisper.cpp spell differently.
PARTS = {
    "layers": "blocks",
    "embed_tokens": "token_embedding",
    "self_attn": "attn",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn": "cross_attn",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "final_layer_norm": "mlp_ln",
}


def write_integers(output: BinaryIO, *numbers: int) -> None:
    output.write(np.array(numbers, dtype="<i4").tobytes())


def write_header(output: BinaryIO, config: Json, filters: list[list[float]]) -> None:
    write_integers(output, MAGIC, config["vocab_size"])
    for half, positions in (("encoder", "source"), ("decoder", "target")):
        write_integers(output, config[f"max_{positions}_positions"], config["d_model"])
        write_integers(output, config[f"{half}_attention_heads"], config[f"{half}_layers"])
    write_integers(output, config["num_mel_bins"], FLOAT16, len(filters), len(filters[0]))
    output.write(np.array(filters, dtype="<f4").tobytes())


def write_vocabulary(output: BinaryIO, ids: dict[str, int]) -> None:
    # GPT-2's vocabulary spells each byte that has no visible character with one from U+0100 on.
    invisible = [byte for byte in range(256) if byte == 0x20 or not chr(byte).isprintable()]
    to_latin1 = dict(enumerate(invisible, start=0x100))
    write_integers(output, len(ids))
    for token in sorted(ids, key=ids.__getitem__):
        spelled = token.translate(to_latin1).encode("latin-1")
        write_integers(output, len(spelled))
        output.write(spelled)


def tensor_name(name: str) -> str:
    _, half, *parts = name.split(".")
    if parts[0] == "embed_positions":
        return f"{half}.positional_embedding"
    if parts[0] == "layer_norm":
        parts[0] = "ln_post" if half == "encoder" else "ln"
    return ".".join([half, *(PARTS.get(part, part) for part in parts)])


def write_tensor(output: BinaryIO, name: str, tensor: NDArray[Any]) -> None:
    is_halved = tensor.ndim > 1 and not name.endswith("positional_embedding")
    shape = (len(tensor), 1) if re.fullmatch(r"encoder\.conv\d\.bias", name) else tensor.shape
    write_integers(output, len(shape), len(name), FLOAT16 if is_halved else FLOAT32, *reversed(shape))
    output.write(name.encode())
    output.write(tensor.astype("<f2" if is_halved else "<f4").tobytes())


def main(repository: str, folder: str, path: str) -> None:
    def download(name: str) -> Path:
        return Path(hf_hub_download(repository, name, local_dir=folder))

    def read(name: str) -> Any:
        return json.loads(download(name).read_bytes())

    with Path(path).open("wb") as output:
        write_header(output, read("config.json"), read("preprocessor_config.json")["mel_filters"])
        write_vocabulary(output, read("vocab.json"))
        for name, tensor in load_file(download("model.safetensors")).items():
            write_tensor(output, tensor_name(name), tensor)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
