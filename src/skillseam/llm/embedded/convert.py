"""Converts a maker's safetensors weights to GGUF, for SmolLM3 and plain Llama architectures."""

import json
import os
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject

SHARE_OF_SOURCE = {"Q4_0": 0.4, "Q8_0": 0.55, "F16": 1.0}
"""An upper bound on the converted size, as a share of 16-bit weights."""
SMALL_WEIGHTS_BYTES = 2_000_000_000
VALUES_AT_ONCE = 262_144  # Keeps numpy's temporary arrays in the processor's cache.

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
_STORED_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# These lose most at four bits, and take little of the time.
_KEPT_AT_8_BITS = ("token_embd.weight", "output.weight", "attn_k.weight", "attn_v.weight")
_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def choose_quantisation(choice: str, weights_size: int) -> str:
    """A small model suffers most at four bits, and is fast enough at eight."""
    chosen = choice.upper() or ("Q8_0" if weights_size < SMALL_WEIGHTS_BYTES else "Q4_0")
    if chosen not in SHARE_OF_SOURCE:
        message = msg("This repository has no GGUF files, and its weights cannot be converted to {choice}.", choice)
        fix = msg("Use one of: {source}.", ", ".join(SHARE_OF_SOURCE))
        raise SkillseamError("provider", "model_unknown", message, fix)
    return chosen


@dataclass(frozen=True)
class _Tensor:
    name: str
    path: Path
    offset: int
    stored_type: str
    shape: tuple[int, ...]

    def kind(self, quantisation: str) -> Kind:
        if len(self.shape) == 1:
            return Kind.F32
        if self.shape[-1] % 32:
            return Kind.F16
        return Kind.Q8_0 if quantisation == "Q4_0" and self.name.endswith(_KEPT_AT_8_BITS) else Kind[quantisation]


class Source:
    """A folder of a maker's files. Making one checks all but the weights, which need not be there yet."""

    def __init__(self, folder: Path, title: str) -> None:
        self._folder, self._title = folder, title
        self._config = config = self._read("config.json")
        self._tokenizer = self._read("tokenizer.json")
        self._rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        if config.get("model_type") not in _ARCHITECTURES:
            raise self._refusal(msg("its architecture is {get}", config.get("model_type")))
        if self._rope.get("rope_type", self._rope.get("type", "default")) != "default":
            raise self._refusal(msg("it uses scaled positions"))
        if config.get("quantization_config"):
            raise self._refusal(msg("its weights are already quantised"))
        self._architecture = _ARCHITECTURES[config["model_type"]]
        self._splitting = self._splitting_rule()

    def write(self, target: Path, quantisation: str, on_progress: Callable[[int, int], None]) -> None:
        writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[self._architecture])
        self._describe(writer, quantisation)
        self._add_vocabulary(writer)
        tensors, sizes = self._tensors(), []
        for tensor in tensors:
            kind = tensor.kind(quantisation)
            sizes.append(int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))))
            writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), sizes[-1], kind)
        on_progress(0, sum(sizes))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            for count, tensor in enumerate(tensors, start=1):
                writer.write_tensor_data(self._convert(tensor, tensor.kind(quantisation), pool))
                on_progress(sum(sizes[:count]), sum(sizes))
        writer.close()
        with target.open("rb+") as written:
            os.fsync(written.fileno())

    def _describe(self, writer: gguf.GGUFWriter, quantisation: str) -> None:
        config, heads = self._config, self._config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        writer.add_name(self._title)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_vocab_size(config["vocab_size"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_head_count(heads)
        writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        writer.add_rope_dimension_count(head_size)
        writer.add_rope_freq_base(self._rope.get("rope_theta") or config.get("rope_theta", 10_000))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    def _add_vocabulary(self, writer: gguf.GGUFWriter) -> None:
        entries = {number: (text, gguf.TokenType.NORMAL) for text, number in self._tokenizer["model"]["vocab"].items()}
        for added in self._tokenizer.get("added_tokens", ()):
            kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
            entries[added["id"]] = (added["content"], kind)
        tokens = [entries.get(n, (f"[PAD{n}]", gguf.TokenType.UNUSED)) for n in range(self._config["vocab_size"])]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self._splitting)
        writer.add_token_list([text for text, _ in tokens])
        writer.add_token_types([kind for _, kind in tokens])
        special = gguf.SpecialVocab(self._folder, load_merges=True, n_vocab=len(tokens))
        special.add_special_token.setdefault("bos", False)  # Else llama.cpp assumes that one is wanted.
        special.add_to_gguf(writer, quiet=True)

    def _splitting_rule(self) -> str:
        """llama.cpp knows the rules that split text before merging by name only."""
        steps = (self._tokenizer.get("pre_tokenizer") or {}).get("pretokenizers") or [{}]
        if self._tokenizer["model"].get("type") == "BPE" and steps[-1].get("type") == "ByteLevel" and len(steps) == 2:
            if steps[0].get("individual_digits"):
                return "smollm"
            if steps[0].get("pattern") == {"Regex": _LLAMA3_SPLIT}:
                return "llama-bpe"
        raise self._refusal(msg("its tokenizer is of another kind"))

    def _tensors(self) -> list[_Tensor]:
        names = gguf.get_tensor_name_map(self._architecture, self._config["num_hidden_layers"])
        tensors = []
        for path in sorted(self._folder.glob("*.safetensors")):
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                header = json.loads(file.read(min(length, path.stat().st_size)))
            for source_name, entry in header.items():
                if source_name == "__metadata__" or source_name.endswith(".inv_freq"):
                    continue
                name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
                if name is None or entry["dtype"] not in _STORED_TYPES:
                    raise self._refusal(msg("it holds {source_name} as {entry}", source_name, entry["dtype"]))
                offset = 8 + length + entry["data_offsets"][0]
                tensors.append(_Tensor(name, path, offset, entry["dtype"], tuple(entry["shape"])))
        return tensors

    def _convert(self, tensor: _Tensor, kind: Kind, pool: Executor) -> NDArray[Any]:
        values: NDArray[Any] = np.memmap(
            tensor.path, _STORED_TYPES[tensor.stored_type], "r", tensor.offset, tensor.shape
        )
        if ".attn_q." in tensor.name or ".attn_k." in tensor.name:
            heads = self._config["num_attention_heads"]
            if ".attn_k." in tensor.name:
                heads = self._config.get("num_key_value_heads") or heads
            # llama.cpp rotates neighbouring rows of a head; these weights pair its two halves.
            values = values.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
        rows = np.asarray(values).reshape(-1, tensor.shape[-1])
        step = max(VALUES_AT_ONCE // rows.shape[1], 1)

        def quantise(start: int) -> NDArray[Any]:
            part = rows[start : start + step]
            wide = (part.astype(np.uint32) << 16).view(np.float32) if tensor.stored_type == "BF16" else part
            return gguf.quantize(wide.astype(np.float32, copy=False), kind)

        return np.concatenate(list(pool.map(quantise, range(0, len(rows), step))))

    def _read(self, name: str) -> JsonObject:
        try:
            return dict(json.loads((self._folder / name).read_bytes()))
        except (ValueError, TypeError):
            (self._folder / name).unlink()
            raise self._refusal(msg("its {name} is not a JSON object", name)) from None

    def _refusal(self, reason: str) -> SkillseamError:
        message = msg("{title} has no GGUF file, and cannot be converted here: {reason}.", self._title, reason)
        return SkillseamError("provider", "model_unusable", message, msg("Name a repository that holds it as GGUF."))
