"""Downloads a SmolLM2 checkpoint and writes it as a Q8_0 GGUF file, without needing torch.

Usage: convert.py REPOSITORY DOWNLOAD_FOLDER OUTPUT
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def read_tensors(safetensors: Path) -> Iterator[tuple[str, Tensor]]:
    raw = np.memmap(safetensors, np.uint8, "r")
    body = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    index: Json = json.loads(raw[8:body].tobytes())
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 checkpoints can be converted")
        start, end = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        widened = raw[body + start : body + end].view("<u2").astype(np.uint32) << 16
        yield name, widened.view(np.float32).reshape(entry["shape"])


def pair_up(tensor: Tensor, heads: int) -> Tensor:
    """The checkpoint rotates the two halves of a head, while llama.cpp rotates neighbouring pairs."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def add_weights(writer: gguf.GGUFWriter, config: Json, safetensors: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in read_tensors(safetensors):
        if ".q_proj." in name:
            tensor = pair_up(tensor, config["num_attention_heads"])
        elif ".k_proj." in name:
            tensor = pair_up(tensor, config["num_key_value_heads"])
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if renamed is None:
            sys.exit(f"llama.cpp has no name for {name}")
        if tensor.ndim == 2:
            writer.add_tensor(renamed, gguf.quants.quantize(np.asarray(tensor), q8), raw_dtype=q8)
        else:
            writer.add_tensor(renamed, tensor)


def convert(repository: str, downloads: str, output: str) -> None:
    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name, cache_dir=downloads))

    config: Json = json.loads(fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_name(repository.rpartition("/")[2])
    add_architecture(writer, config)
    add_tokenizer(writer, config, json.loads(fetch("tokenizer.json").read_bytes()))
    add_weights(writer, config, fetch("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    convert(*sys.argv[1:])
