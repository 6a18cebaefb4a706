"""Chooses, from a repository's file names, those that make up one model."""

import re
from collections.abc import Sequence

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

PREFERRED_QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q4_K_S", "Q5_K_M", "Q6_K", "Q8_0")
_PART = re.compile(r"-\d+-of-\d+(?=\.\w+$)")
_WEIGHTS = re.compile(r"model(-\d+-of-(\d+))?\.safetensors")
_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")


def gguf_files(repository: str, names: Sequence[str], choice: str) -> list[str]:
    """One model's file, or all of its parts. Empty for a repository with no GGUF model."""
    models: dict[str, list[str]] = {}
    for name in sorted(names):
        if name.lower().endswith(".gguf") and not re.search("mmproj|imatrix", name.rpartition("/")[2].lower()):
            models.setdefault(_PART.sub("", name), []).append(name)
    if not models:
        return []
    if parts := models.get(_PART.sub("", choice)):
        return parts
    for wanted in [choice] if choice else PREFERRED_QUANTISATIONS:
        pattern = re.compile(rf"(^|[-_./]){re.escape(wanted.removesuffix('.gguf'))}([-./])", re.IGNORECASE)
        if matches := list(filter(pattern.search, models)):
            return models[min(matches, key=len)]
    if not choice and len(models) == 1:
        return next(iter(models.values()))
    message = msg("{repository} has no GGUF file for {choice}.", repository, choice or msg("a usual quantisation"))
    fix = msg("Use local:{repository}:FILE, with one of: {list}.", repository, ", ".join(list(models)[:12]))
    raise SkillseamError("provider", "model_unknown", message, fix)


def convertible_files(repository: str, names: Sequence[str]) -> list[str]:
    """The small files come first, so that a model that cannot be converted is refused before its weights arrive."""
    weights = [match for name in sorted(names) if (match := _WEIGHTS.fullmatch(name))]
    if not weights or len(weights) < int(weights[0][2] or 1) or not set(_NEEDED) <= set(names):
        message = msg("{name} holds neither a GGUF file nor complete safetensors weights with a tokenizer.", repository)
        raise SkillseamError("provider", "model_unknown", message, msg("Name a repository that holds GGUF files."))
    return [*_NEEDED, *({"chat_template.jinja"} & set(names)), *(match[0] for match in weights)]
