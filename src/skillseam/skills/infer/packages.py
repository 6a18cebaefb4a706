"""The packages that a skill needs. A name is offered only if the skill states it, or if it is a well-known import's."""

import json
import posixpath
import re
import sys
import tomllib
from collections.abc import Iterator
from functools import cache, partial
from itertools import dropwhile, groupby
from typing import Any

from skillseam.packages.ecosystems import ECOSYSTEMS, parse_step, parse_target
from skillseam.packages.ecosystems.npm import NODE_BUILT_IN, package_of_import
from skillseam.packages.ecosystems.pypi_names import distribution_of, modules_behind
from skillseam.packages.inside.manifests import python_in
from skillseam.packages.inside.versions import python_target
from skillseam.packages.inside.well_known import WELL_KNOWN
from skillseam.protocol.capability import Evidence, Need, NeedKind
from skillseam.protocol.messages import msg
from skillseam.skills.infer.findings import Clue, Finding
from skillseam.skills.infer.installs import installs_in
from skillseam.skills.infer.lines import OPTIONAL, Line, cite
from skillseam.skills.infer.names import npm_name, python_name
from skillseam.skills.infer.scripts import NOT_RUN, Import, imports_in, without_comments
from skillseam.skills.infer.source import SkillSource

_PEP_723 = re.compile(r"(?m)^# /// script *\n((?:#(?! /// script)(?: .*)?\n)+?)# /// *$")
_REQUIREMENTS_FILE = re.compile(r"(?i)(?:^|/)requirements(?:/[\w.-]+|[\w.-]*)\.txt$")
_FOR_ONE_USE = re.compile(r"#\W*(?:for|if|to enable)\b")
_LISTS_PACKAGES = re.compile("dependenc|requirements|依赖")
_LISTED = re.compile(r"\s*[-*|] +[`*\"']*([\w.-]+)")
_MAX_OTHER_FILES = 30
_KINDS: dict[str, NeedKind] = {"python": "python_package", "npm": "npm_package"}


def extract(skill: SkillSource) -> Iterator[Finding]:
    stated: list[Need] = []
    for path in (path for path in skill.files if not NOT_RUN.search(path)):
        try:
            stated += _in_file(skill, path)
        except (ValueError, RecursionError) as fault:
            yield Clue("warnings", msg("The packages in {path} cannot be read: {fault}.", path, str(fault)[:120]))
    stated += _in_install_lines(skill)
    yield from stated
    yield from _from_the_system(skill)
    yield from _other_pythons(skill)
    yield from _in_imports(skill, stated)
    yield from _in_side_code(skill, stated)


def _need(kind: NeedKind, spec: Any, evidence: Evidence, **more: Any) -> Iterator[Need]:
    if isinstance(spec, str) and (name := python_name(spec) if kind == "python_package" else npm_name(spec)):
        yield Need(kind=kind, name=name, spec=spec, evidence=evidence, **more)


def _in_file(skill: SkillSource, path: str) -> Iterator[Need]:
    name, script = posixpath.basename(path), skill.scripts.get(path)
    used_by: tuple[str, ...] = ()
    optional = False
    if _REQUIREMENTS_FILE.search(path):
        if re.search("dev|test|lint|doc", name):
            return
        text, optional = skill.read(path), name.lower() != "requirements.txt"
        lines = text.replace("\\\n", " ").split("\n")
        specs: Any = [re.sub(r"(^|\s)(#|--hash).*", "", " ".join(line.split())).strip() for line in lines]
    elif name == "pyproject.toml":
        text = skill.read(path)
        specs = _table(tomllib.loads(text), "project").get("dependencies")
    elif name == "package.json" and (text := skill.read(path)).strip():
        versions = _table(_parse_json(text), "dependencies")
        specs = [package if version in ("", "*") else f"{package}@{version}" for package, version in versions.items()]
    elif script and "# /// script" in script.text and (block := _PEP_723.search(script.text)):
        text, used_by = script.text, script.used_by
        specs = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies")
    else:
        return
    kind: NeedKind = "npm_package" if name == "package.json" else "python_package"
    # A list at the top of the folder is the author's declaration, if there is code here for it to serve.
    if kind == "npm_package":
        is_served = any(skill.scripts[named].language == "javascript" for named in skill.mentions)
    else:
        is_served = any(each.language == "python" for each in skill.scripts.values())
    declared = is_served and "/" not in path and script is None
    for spec in filter(None, specs[:500]) if isinstance(specs, list) else ():
        written = f'"{npm_name(spec)}"' if kind == "npm_package" else str(spec).split()[0]
        offset = re.search(rf"(?<![\w-]){re.escape(written)}(?![\w-])", text)
        number = text.count("\n", 0, offset.start() if offset else 0)
        evidence = cite(path, number + 1, text.split("\n")[number], written)
        yield from _need(kind, spec, evidence, used_by=used_by, optional=optional, declared=declared)


def _table(data: Any, key: str) -> dict[str, Any]:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, dict) else {}


def _parse_json(text: str) -> Any:
    return json.loads(re.sub(r",(\s*[}\]])", r"\1", text))


def _in_install_lines(skill: SkillSource) -> Iterator[Need]:
    has_node_scripts = any(script.language == "javascript" for script in skill.scripts.values())
    plain: set[str] = set()
    later = set(_in_later_groups(skill)) if skill.installs and not skill.scripts else set()
    first_names = {install.name for line, install in skill.installs if line not in later}
    for line, install in skill.installs:
        # Once the package is named alone, a line with its extras is for those who want more.
        if install.tool != "system" and not (install.name in plain and "[" in install.spec):
            is_aside = bool(OPTIONAL.search(line.lower) or "optional" in line.lead or line.is_aside)
            is_aside |= bool(plain) and any(map(_FOR_ONE_USE.search, (line.lower, f"#{line.lead}")))
            is_aside |= line in later and install.name not in first_names
            plain |= set() if is_aside or "[" in install.spec else {install.name}
            is_for_project = install.tool == "npm" and not install.is_program and not has_node_scripts
            optional = bool(is_aside or is_for_project or re.search(r" (-D|--save-dev|--dev)\b", line.text))
            yield from _need(_KINDS[install.tool], install.spec, skill.cite(line, install.spec), optional=optional)
    for script in (script for script in skill.scripts.values() if script.installs):
        dispensable = {_distribution(each.module, {}) for each in script.foreign_imports if each.optional}
        users = script.used_by
        for number, install in script.installs:
            # A script of another language that adds npm packages is building the user's project.
            if install.tool == "python" or (install.tool == "npm" and (install.is_program or has_node_scripts)):
                evidence = script.cite(number, install.spec)
                optional = install.name in dispensable or "optional" in script.lines[number - 1].lower()
                yield from _need(_KINDS[install.tool], install.spec, evidence, used_by=users, optional=optional)


def _in_later_groups(skill: SkillSource) -> Iterator[Line]:
    """A guide's block of installs often has a comment over each field's packages, and a task is of one field."""
    installing = {line for line, _ in skill.installs}
    for _, block in groupby(skill.lines, lambda line: line.language):
        begun = dropwhile(lambda line: line not in installing or line.language is None, block)
        yield from dropwhile(lambda line: not line.text.startswith("#"), begun)


def _from_the_system(skill: SkillSource) -> Iterator[Need]:
    """A text has a line for each system, so none is required. What it runs says which programs it needs."""
    found = [(install, skill.cite(line, install.spec)) for line, install in skill.installs if install.tool == "system"]
    for script in skill.scripts.values():
        found += [(one, script.cite(number, one.spec)) for number, one in script.installs if one.tool == "system"]
    for install, evidence in found:
        step = parse_step(install.line.split())
        if step is None or step.sources:
            continue
        targets = [f"{step.ecosystem}:{spec}" for spec in step.specs]
        for choice in step.choices:
            if choice.sign not in WELL_KNOWN:
                targets += choice.targets
            else:
                yield Need(kind="program", name=choice.sign, optional=True, spec=install.line, evidence=evidence)
        for package in filter(None, map(parse_target, targets)):
            kind = ECOSYSTEMS[package.ecosystem].need_kind
            yield Need(kind=kind, name=package.name, spec=package.spec, optional=True, evidence=evidence)


def _other_pythons(skill: SkillSource) -> Iterator[Need]:
    for path in (path for path in ("pyproject.toml", *skill.scripts) if path in skill.files):
        text = skill.scripts[path].text if path in skill.scripts else skill.read(path)
        if (at := text.find("requires-python")) >= 0 and (target := python_target(python_in(path, skill.read))):
            number = text.count("\n", 0, at)
            evidence = cite(path, number + 1, text.split("\n")[number], "requires-python")
            users = skill.scripts[path].used_by if path in skill.scripts else ()
            yield Need(
                kind="conda_package", name="python", spec=target.partition(":")[2], used_by=users, evidence=evidence
            )


def _in_imports(skill: SkillSource, stated: list[Need]) -> Iterator[Finding]:
    python = {need.name: need.spec for need in stated if need.kind == "python_package"}
    npm = {need.name: need.spec for need in stated if need.kind == "npm_package"}
    unknown: set[str] = set()
    named = cache(partial(_named_in_passing, skill))
    for script in skill.scripts.values():
        users = script.used_by
        for found in script.foreign_imports:
            evidence = script.cite(found.number, found.module.partition(".")[0])
            if script.language == "python" and (name := _distribution(found.module, python)):
                spec = python.get(name, name)
                yield from _need("python_package", spec, evidence, used_by=users, optional=found.optional)
            elif script.language == "python" and name is None:
                if name := _distribution(found.module, named()):
                    yield from _need("python_package", name, evidence, used_by=users, optional=found.optional)
                elif not found.optional:
                    unknown.add(found.module.partition(".")[0])
            elif script.language != "python" and (name := _node_package(found.module)):
                # In Node the import is the package's own name, so the script states it.
                yield from _need("npm_package", npm.get(name, name), evidence, used_by=users)
    if unknown and not python:
        names = ", ".join(sorted(unknown)[:8])
        message = msg("Its scripts import {names}, but it names no package for that. Add one in an overlay.", names)
        yield Clue("warnings", message)
    own = _own_modules(skill)
    for found, line in _imports_in_text(skill):
        if found.module.partition(".")[0] in own:
            continue
        if (name := _distribution(found.module, python)) is None:
            name = _distribution(found.module, named())
        if name:
            # An example is one of several ways, unless the skill is named after that library.
            is_subject = not skill.scripts and any(f"{one}-".startswith(f"{name}-") for one in skill.own_names)
            yield from _need("python_package", python.get(name, name), skill.cite(line), optional=not is_subject)


def _own_modules(skill: SkillSource) -> set[str]:
    return {part.removesuffix(".py") for path in skill.files if path.endswith(".py") for part in path.split("/")}


def _named_in_passing(skill: SkillSource) -> dict[str, str]:
    """Names from lists of dependencies and from the other documents. One counts only if a script imports it."""
    lines = [line.text for line in skill.lines if _LISTS_PACKAGES.search(f"{line.section} {line.lead}")]
    lines += dropwhile(lambda text: not _LISTS_PACKAGES.search(text), skill.front_lines)
    names = [python_name(item[1]) for item in map(_LISTED.match, lines) if item]
    for path in [path for path in skill.files if path.endswith(".md")][:_MAX_OTHER_FILES]:
        names += (one.name for one in installs_in(skill.read(path)) if one.tool == "python")
    return {name: name for name in names if name}


def _in_side_code(skill: SkillSource, stated: list[Need]) -> Iterator[Need]:
    """What Python needs within a shell script, in an example that the text names, or behind a library's calls."""
    python = {need.name: need.spec for need in stated if need.kind == "python_package"}
    own = _own_modules(skill)
    examples = [path for path in skill.files if path.endswith(".py") and path not in skill.scripts]
    examples = [path for path in examples if posixpath.basename(path) in skill.body][:_MAX_OTHER_FILES]
    found = [(path, skill.read(path)) for path in examples]
    found += [
        (one.path, one.code) for one in skill.scripts.values() if one.language == "shell" and "python" in one.code
    ]
    wanted = [(path, code, one.module, one.number) for path, code in found for one in imports_in(code, "python")]
    for script in (one for one in skill.scripts.values() if one.language == "python"):
        behind = modules_behind(script.code, {one.module.partition(".")[0] for one in script.foreign_imports})
        wanted += [(script.path, script.text, module, script.number_at(at)) for module, at in behind]
    for path, code, module, number in wanted:
        if module.partition(".")[0] not in own and (name := _distribution(module, python)):
            evidence = cite(path, number, code.split("\n", number)[number - 1])
            users = skill.scripts[path].used_by if path in skill.scripts else ()
            yield from _need("python_package", python.get(name, name), evidence, used_by=users, optional=True)


def _imports_in_text(skill: SkillSource) -> Iterator[tuple[Import, Line]]:
    libraries: set[str] = set()
    for line in skill.code_blocks("python", "py", "python3", "pycon", "bash", "sh", ""):
        if "import " in line.text:
            code = without_comments(line.text.strip().removeprefix(">>> "), "python")
            for found in imports_in(code, "python"):
                libraries.add(found.module.partition(".")[0])
                yield found, line
        elif libraries and "(" in line.text:
            yield from ((Import(module, line.number), line) for module, _ in modules_behind(line.text, libraries))


def _distribution(module: str, stated: dict[str, str]) -> str | None:
    """Empty for the standard library, and None if unknown."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or not top:
        return ""
    known = python_name(distribution_of(module) or "")
    plain = python_name(top)
    if known in stated:
        return known
    # The author's variant of a known package, such as a headless or binary build, provides the same import.
    variants = (name for name in stated if known and re.fullmatch(rf"{known}-(headless|binary|cpu|gpu)", name))
    spellings = (plain, f"python-{plain}", f"py{plain}", f"{plain}-python", f"{plain}-py", f"{plain}-sdk")
    return next(variants, None) or next((name for name in spellings if name in stated), None) or known or None


def _node_package(module: str) -> str:
    name = package_of_import(module)
    return "" if name in NODE_BUILT_IN or name in ("src", "lib", "utils", "dist") else npm_name(name)
