"""Lays a manifest over a draft, key by key."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args

from skillseam.protocol.capability import (
    HTTP_METHODS,
    Card,
    Evidence,
    InputKind,
    Need,
    NeedKind,
    OutputKind,
    RiskLevel,
    SkillType,
)
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.skills.draft import Draft, need_id
from skillseam.skills.folder import read_text
from skillseam.skills.infer.known_programs import EVERYWHERE
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.manifest.entrypoints import read_entrypoint
from skillseam.skills.manifest.needs import need_kinds, read_need
from skillseam.skills.manifest.values import ManifestError, boolean, choice, items, mapping, named, plain_key, text
from skillseam.skills.plain_yaml import YamlError, load_yaml


def _file_type(value: Any) -> str:
    if not (match := re.fullmatch(r"\*?\.?(\w+(?:\.\w+)?)", text(value))):
        raise ManifestError(msg("{value!r} is not a file extension such as .csv", value))
    return f".{match[1].lower()}"


_FIELDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "type": ("skill_type", lambda value: choice(value, get_args(SkillType))),
    "displayName": ("display_name", text),
    "description": ("description", text),
    "fileTypes": ("supported_file_types", lambda value: [_file_type(item) for item in items(value, r"[,\s]+")]),
    "requiresFiles": ("requires_files", boolean),
    "inputKinds": ("input_kinds", lambda value: [choice(item, get_args(InputKind)) for item in items(value)]),
    "outputKinds": ("output_kinds", lambda value: [choice(item, get_args(OutputKind)) for item in items(value)]),
    "triggerHints": ("trigger_hints", lambda value: [text(item) for item in items(value)]),
    "risk": ("risk_level", lambda value: choice(value, get_args(RiskLevel))),
    "render": ("result_shape", lambda value: choice(_card(value), get_args(Card))),
    "modelInvocable": ("model_invocable", boolean),
    "userInvocable": ("user_invocable", boolean),
    "argumentHint": ("argument_hint", text),
}
# In the order in which they apply.
_KEYS = ("remove", *_FIELDS, "needs", "entrypoints", "defaultEntrypoint")
# The names that `skills list --json` prints work too.
_SPELLINGS = {plain_key(key): key for key in _KEYS} | {plain_key(name): key for key, (name, _) in _FIELDS.items()}
_SPELLINGS |= {"renderhints": "render", "requires": "needs"}


def _card(value: Any) -> Any:
    return mapping(value, ("card",)).get("card") if isinstance(value, dict) else value


def apply_frontmatter_manifest(draft: Draft, skill: SkillSource) -> None:
    metadata = skill.front.get("metadata")
    manifest = metadata.get("skillseam") if isinstance(metadata, dict) else None
    if manifest is None:
        return
    lines = skill.front_lines
    start = next((number for number, line in enumerate(lines) if re.search(r"skillseam[\"']? *:", line)), 0)
    reader = _Manifest(draft, skill, "metadata.skillseam", skill.main, lines, start)
    with reader.checking():
        # The standard allows only strings under `metadata`, so a manifest may come as one.
        reader.apply(load_yaml(manifest) if isinstance(manifest, str) else manifest)


def apply_overlay(draft: Draft, skill: SkillSource, path: Path) -> None:
    try:
        content = read_text(path)
    except SkillseamError as fault:
        draft.warnings.append(msg("The overlay is ignored. {fault}", fault))
        return
    content = re.sub(r"(?m)^```\w*$", "", content).replace("\xa0", " ")  # As when it is pasted from a page.
    if "\n " not in content:  # Where tabs and spaces mix, the depth would be a guess.
        content = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), content)
    reader = _Manifest(draft, skill, str(path), str(path), content.split("\n"), 0)
    with reader.checking():
        manifest = load_yaml(content)
        for wrapper in ("metadata", "skillseam"):  # As when it is copied from frontmatter.
            manifest = manifest[wrapper] if isinstance(manifest, dict) and list(manifest) == [wrapper] else manifest
        reader.apply({} if manifest is None else manifest)


@dataclass
class _Manifest:
    draft: Draft
    skill: SkillSource
    label: str
    file: str
    lines: list[str]
    start: int

    @contextmanager
    def checking(self, *keys: str) -> Iterator[None]:
        """A flaw costs only the key that holds it."""
        try:
            yield
        except (ManifestError, YamlError) as fault:
            where = ".".join((*keys, *getattr(fault, "keys", ())))
            what = msg("`{key}` in {file}", where, self.label) if where else msg("The manifest in {file}", self.label)
            self.draft.warnings.append(msg("{what} is ignored: {fault}.", what, str(fault)[:400]))

    def evidence(self, *keys: str) -> Evidence:
        number = self.start
        for key in keys:
            pattern = re.compile(rf"^[^#]*(?<![\w-]){re.escape(key)}(?![\w-])")
            number = next((n for n in range(number, len(self.lines)) if pattern.match(self.lines[n])), number)
        return Evidence(file=self.file, line=number + 1, text=self.lines[number].strip()[:200])

    def apply(self, manifest: Any) -> None:
        given = {}
        for written, value in mapping(manifest).items():
            with self.checking(written):
                if plain_key(written) not in _SPELLINGS:
                    raise ManifestError(_unknown(written))
                given[_SPELLINGS[plain_key(written)]] = (written, value)
        for key in (key for key in _KEYS if key in given):
            written, value = given[key]
            with self.checking(written):
                if key in _FIELDS:
                    name, read = _FIELDS[key]
                    self.draft.state(name, read(value), self.evidence(written))
                elif key == "defaultEntrypoint":
                    default = None if value is None else choice(value, tuple(self.draft.entrypoints))
                    self.draft.state("default_entrypoint", default, self.evidence(written))
                else:
                    {"remove": self._remove, "needs": self._needs, "entrypoints": self._entrypoints}[key](value)

    def _needs(self, needs: Any) -> None:
        for written, value in mapping(needs).items():
            with self.checking("needs", written):
                kind = _need_kind(written)
                listed = ["browser"] * boolean(value) if kind == "browser" else items(value, separator=None)
                if not listed or kind == "os":
                    self._drop(kind, "*")
                for item in [listed] if kind == "os" and listed else listed:
                    with self.checking("needs", written):
                        self._declare(read_need(kind, item), written)

    def _declare(self, need: Need, written: str) -> None:
        key = need_id(need.kind, need.name)
        inferred = self.draft.needs.get(key, need)
        spec = need.spec or inferred.spec
        update = {"spec": spec, "used_by": inferred.used_by, "evidence": self.evidence("needs", written, need.name)}
        for name in need.alternatives:
            self.draft.needs.pop(need_id(need.kind, name), None)
        self.draft.needs[key] = need.model_copy(update=update)

    def _remove(self, removals: Any) -> None:
        for written, value in mapping(removals).items():
            with self.checking("remove", written):
                if plain_key(written) == "browser":
                    value = "*" if boolean(value) else []
                for pattern in map(text, items(value)):
                    self._remove_one(written, pattern)

    def _remove_one(self, written: str, pattern: str) -> None:
        if plain_key(written) == "entrypoints":
            found = [name for name in self.draft.entrypoints if fnmatchcase(name, pattern)]
            for name in found:
                del self.draft.entrypoints[name]
        elif (key := _SPELLINGS.get(plain_key(written))) in ("fileTypes", "triggerHints"):
            values = self.draft.fields.get(_FIELDS[key][0], [])
            found = [value for value in values if fnmatchcase(value, pattern) or value == f".{pattern}"]
            self.draft.state(_FIELDS[key][0], [v for v in values if v not in found], self.evidence("remove", written))
        else:
            found = self._drop(_need_kind(written), pattern)
        if not found and pattern != "*":
            label = self.label
            warning = msg("`remove.{key}` in {file} names {name!r}, which the skill lacks.", written, label, pattern)
            self.draft.warnings.append(warning)

    def _drop(self, kind: NeedKind, pattern: str) -> list[str]:
        wanted = need_id(kind, pattern)[1]
        names = [name for other, name in self.draft.needs if other == kind and fnmatchcase(name, wanted)]
        for name in names:
            del self.draft.needs[kind, name]
        return names

    def _entrypoints(self, entrypoints: Any) -> None:
        stated, listed = {}, named(entrypoints)
        for name, value in listed.items():
            with self.checking("entrypoints", name):
                stated[name] = read_entrypoint(name, value, self.skill)
        if listed and not stated:
            return
        # An overlay adds to the author's templates, but templates of either kind replace inferred scripts.
        keeps_earlier = bool(listed) and "entrypoints" in self.draft.stated
        self.draft.entrypoints = (self.draft.entrypoints if keeps_earlier else {}) | stated
        self.draft.stated.add("entrypoints")
        self.draft.evidence["entrypoints"] = [self.evidence("entrypoints", name) for name in stated]
        if "default_entrypoint" not in self.draft.stated:
            lone = next(iter(stated)) if len(self.draft.entrypoints) == 1 else None
            self.draft.fields["default_entrypoint"] = lone
            self.draft.evidence["default_entrypoint"] = self.draft.evidence["entrypoints"]
        for name, entrypoint in stated.items():
            if (program := entrypoint.command[0]) in HTTP_METHODS:
                with suppress(ManifestError):  # The host may be a variable.
                    host = read_need("host", re.split(r"[/?#]", entrypoint.command[1].partition("://")[2])[0])
                    evidence = self.evidence("entrypoints", name, host.name)
                    self.draft.add(host.model_copy(update={"declared": False, "evidence": evidence}))
            elif not program.startswith("{") and program not in EVERYWHERE:
                self.draft.add(Need(kind="program", name=program, evidence=self.evidence("entrypoints", name, program)))


def _need_kind(written: str) -> NeedKind:
    for key, kind in (need_kinds() | {"bins": "program"}).items():
        if plain_key(written) in (plain_key(key), plain_key(kind), kind.removesuffix("_package")):
            return kind
    raise ManifestError(msg("it is not one of {allowed}", ", ".join(need_kinds())))


def _unknown(key: str) -> str:
    if any(plain_key(key) == plain_key(kind) for kind in need_kinds()):
        return msg("it belongs under `needs`")
    if close := difflib.get_close_matches(key, _KEYS, n=1):
        return msg("there is no such key; write `{close}`", close[0])
    return msg("it is not one of {allowed}", ", ".join(_KEYS))
