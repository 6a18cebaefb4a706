"""One folder to one capability: inference first, then the author's manifest, then the user's overlay."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import cast

from skillseam.protocol.capability import Capability, Entrypoint, Hook
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.skills.discovery import origin_of
from skillseam.skills.draft import Draft
from skillseam.skills.folder import SkillFolder, list_folder
from skillseam.skills.hooks import read_hooks
from skillseam.skills.infer.findings import Finding
from skillseam.skills.infer.registry import Extractor
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.inline import commands_in
from skillseam.skills.manifest.apply import apply_frontmatter_manifest, apply_overlay
from skillseam.skills.plugin_hooks import plugin_files, plugin_warnings

log = logging.getLogger(__name__)
MAX_KEY = 64
MAX_DESCRIPTION = 1024


def load_capability(path: Path, extractors: Sequence[Extractor]) -> Capability:
    folder = list_folder(path)
    return at_once(loading(folder, folder.fingerprint(), plugin_files(path), extractors))


def at_once(steps: Generator[None, None, Capability]) -> Capability:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return cast(Capability, end.value)


def loading(
    folder: SkillFolder,
    fingerprint: str,
    plugin: Sequence[str],
    extractors: Sequence[Extractor],
    overlay: Path | None = None,
    installed: Path | None = None,
) -> Generator[None, None, Capability]:
    """Pauses between its steps, so that several skills can take each one together."""
    skill = SkillSource(folder)
    draft = Draft(warnings=list(skill.warnings))
    key = _key(skill, draft.warnings)
    yield
    for extractor in sorted(extractors, key=lambda extractor: extractor.id):
        _run(extractor, skill, draft)
        yield
    draft.settle()
    hooks, not_run = read_hooks(skill.front.get("hooks"))
    draft.warnings += [*not_run, *plugin_warnings(plugin)]
    if _is_started_otherwise(draft.entrypoints.get(draft.fields.get("default_entrypoint", "")), skill, hooks):
        del draft.fields["default_entrypoint"]
    apply_frontmatter_manifest(draft, skill)
    if overlay:
        apply_overlay(draft, skill, overlay)
    description = draft.fields.pop("description", skill.description)
    if len(description) > MAX_DESCRIPTION:
        draft.warnings.append(msg("The description is cut to {n:,} characters in the catalogue.", MAX_DESCRIPTION))
        description = description[: MAX_DESCRIPTION - 1].rstrip() + "…"
    if folder.outside:
        links = ", ".join(sorted(folder.outside)[:5])
        warning = msg("Links that lead out of the folder are not read: {links}. Link the whole folder instead.", links)
        draft.warnings.append(warning)
    yield
    return draft.finish(
        hooks=hooks,
        forks=skill.front_text("context").lower() == "fork",
        fork_agent=skill.front_text("agent")[:100],
        skill_key=key,
        display_name=draft.fields.pop("display_name", skill.name)[:200],
        description=description,
        origin=origin_of(folder.path, installed),
        path=str(folder.path),
        instructions_path=str(folder.path / folder.main),
        fingerprint=fingerprint,
    )


def _is_started_otherwise(script: Entrypoint | None, skill: SkillSource, hooks: Sequence[Hook]) -> bool:
    """Loading may run a skill's default script, so that is never one that a hook or the text runs already."""
    lines = [*(hook.command for hook in hooks), *(one.line for one in commands_in(skill.body))] if script else []
    return any(script and script.command[-1].rpartition("/")[2] in line for line in lines)


def _run(extractor: Extractor, skill: SkillSource, draft: Draft) -> None:
    """All of an extractor's findings count, or none."""
    try:
        findings = list(extractor.extract(skill))
        if strange := [finding for finding in findings if not isinstance(finding, Finding)]:
            raise TypeError(msg("it gave a {name}, not a Need, an Entrypoint or a Clue", type(strange[0]).__name__))
    except (Exception, SystemExit) as fault:
        log.debug("%s failed on %s", extractor.id, skill.folder, exc_info=True)
        reason = well_formed(msg("{name}: {fault}", type(fault).__name__, fault)[:200])
        warning = msg("The extractor {id} failed, so its findings are missing ({reason}).", extractor.id, reason)
        draft.warnings.append(warning)
        return
    for finding in findings:
        draft.add(finding)


def _key(skill: SkillSource, warnings: list[str]) -> str:
    declared = next((space["skillKey"] for space in skill.namespaces if isinstance(space.get("skillKey"), str)), "")
    name = declared or skill.name
    key = _slug(name) or _slug(skill.folder.name)
    if not key:  # A name in another script is kept in that script, so that its user can read and type the key.
        letters = re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", name).lower())[:60].strip("-")
        key = letters or f"unnamed-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    if "name" in skill.front and key != name:
        warnings.append(msg("The name {name!r} is not a valid id, so the key is {key}.", name[:100], key))
    elif "name" in skill.front and skill.name != skill.folder.name:
        folder = skill.folder.name
        warnings.append(msg("The name {name!r} differs from the folder's name, {folder!r}.", skill.name[:100], folder))
    return key


def _slug(name: str) -> str:
    """Empty if it would lose letters."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(char))
    words = re.findall(r"[^\W_]+", plain)
    return "-".join(words)[:MAX_KEY].rstrip("-") if "".join(words).isascii() else ""
