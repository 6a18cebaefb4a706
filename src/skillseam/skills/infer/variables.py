"""Environment variables. A required one blocks the user, so it takes clear signs; the rest are listed as optional."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from skillseam.protocol.capability import Evidence, Need
from skillseam.skills.infer.lines import ASIDE, OPTIONAL, SETUP, Line
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.infer.variable_reads import READ, SECRET, is_foreign, reads_in_scripts
from skillseam.skills.markdown import SHELLS

_NAME = re.compile(r"(?<![A-Za-z0-9_-])[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+(?![A-Za-z0-9_*-]|\.[a-z]|\()")
_ENVIRONMENT = re.compile(
    r"environment|\benv\b|envvar|环境变量|環境変数|환경 ?변수|umgebungsvariable|entorno|environnement"
)
_REQUIRED = re.compile(
    r"\brequire[sd]?\b|\bmust\b|\bneeds?\b|\bmandatory\b|\bensure\b|make sure|必须|必需|必填|需要|必要"
)
_SET = re.compile(r"\b(?:set|export|add|store|save|provide|configure|put)\b|设置|配置")
_PLACEHOLDER_VALUE = re.compile(
    r"""["']?(?:$|["']|<|\$\(|\.\.\.|.*(?:your|xxx|\.\.\.|example|here|你的|您的|\*\*\*))""", re.I
)
# These name a setting of whatever application the text is about.
_GENERIC = re.compile(
    r"(?:(?:API|ACCESS|AUTH|SECRET|PRIVATE|CLIENT|JWT|SESSION|WEBHOOK|DB|DATABASE|APP|BEARER)_)+[A-Z]+"
)
_ACCOUNT = re.compile(r"_(?:URL|URI|HOST|DOMAIN|SUBDOMAIN|ENDPOINT|ID|SID|USER|USERNAME|EMAIL|ACCOUNT|ORG|SITE)$")
_MODEL_VENDOR = re.compile(
    r"(?:OPENAI|ANTHROPIC|GEMINI|GOOGLE|XAI|GROQ|MISTRAL|OPENROUTER|DEEPSEEK|DASHSCOPE|REPLICATE|AZURE_OPENAI)_API_"
)
_OTHER_WAY_IN = re.compile(
    r"\b(?:auth )?(?:login|signin)\b|\bconfig (?:set|init)\b|keychain|\.config/(?!claw|molt|openclaw)[\w-]+/\w+\.(?:ya?ml|toml|json)"
)


@dataclass
class _Signs:
    """What the text says of one name."""

    evidence: Evidence | None = None
    strength: int = 0
    is_variable: bool = False
    demanded: bool = False
    """A sentence or a heading says that it is required."""
    set_up: bool = False
    """The reader is told to set it."""
    used: bool = False
    """A command passes it on."""
    excused: bool = False
    local: bool = False
    fixed_value: bool = False
    alternatives: list[str] = field(default_factory=list)


def extract(skill: SkillSource) -> Iterator[Need]:
    signs = _read_text(skill)
    for name, evidence in _primary(skill):
        sign = signs.setdefault(name, _Signs())
        sign.is_variable = sign.set_up = True
        sign.evidence = sign.evidence or evidence
    signs = {name: sign for name, sign in signs.items() if sign.is_variable and (sign.demanded or not sign.local)}
    reads = reads_in_scripts(skill)
    required = {name for name, sign in signs.items() if _is_required(name, sign, skill)}
    # What a service needs beside its key, such as its address, has the same prefix.
    services = {name.partition("_")[0] for name in required if SECRET.search(name)}
    for name, sign in signs.items():
        is_companion = name.partition("_")[0] in services and _ACCOUNT.search(name) and sign.set_up
        if is_companion and not sign.excused and not sign.fixed_value:
            required.add(name)
    for name, read in reads.items():
        sign = signs.get(name, _Signs())
        if read.has_default and not sign.demanded and not SECRET.search(name):
            required.discard(name)
        elif read.insists and not sign.excused and (read.everywhere or (name in signs and SECRET.search(name))):
            required.add(name)
    vendors = {name for name in required if _MODEL_VENDOR.match(name)}
    if sum(bool(_MODEL_VENDOR.match(name)) for name in signs) > 1 + sum(
        len(signs[v].alternatives) for v in vendors & signs.keys()
    ):
        required -= {name for name in vendors if name not in signs or not signs[name].demanded or len(vendors) > 2}
    if _declares_variables(skill):  # Then the author has said which are required.
        required.clear()
    for name in signs | reads:
        sign, found = signs.get(name, _Signs()), reads.get(name)
        others = dict.fromkeys([*sign.alternatives, *(found.alternatives if found else ())])
        if name in required:
            required -= others.keys()
        yield Need(
            kind="env",
            name=name,
            alternatives=tuple(others),
            optional=name not in required,
            used_by=found.used_by if found else (),
            evidence=sign.evidence or (found.evidence if found else None),
        )


def _is_required(name: str, sign: _Signs, skill: SkillSource) -> bool:
    if sign.excused:
        return False
    if _GENERIC.fullmatch(name):
        return sign.demanded and not sign.fixed_value
    if not SECRET.search(name):
        return not sign.fixed_value and (sign.demanded or (sign.set_up and sign.used and bool(_ACCOUNT.search(name))))
    if sign.demanded:
        return True
    has_login = any(_OTHER_WAY_IN.search(line.lower) for line in skill.lines if SETUP.search(line.section + line.lead))
    return sign.used or (sign.set_up and not has_login)


def _primary(skill: SkillSource) -> Iterator[tuple[str, Evidence]]:
    for space in skill.namespaces:
        if isinstance(name := space.get("primaryEnv"), str) and _NAME.fullmatch(name):
            yield name, skill.cite_front("primaryEnv", name)


def _declares_variables(skill: SkillSource) -> bool:
    return any(isinstance(needs := space.get("requires"), dict) and needs.get("env") for space in skill.namespaces)


def _read_text(skill: SkillSource) -> dict[str, _Signs]:
    signs: dict[str, _Signs] = {}
    front = [
        Line(skill.cite_front(key).line, text, text.lower(), None, "", "")
        for key in ("description", "compatibility")
        if "_" in (text := skill.front_text(key)[:2000])
    ]
    lines = [*front, *skill.lines]
    for index, line in enumerate(lines):
        matches = [match for match in _NAME.finditer(line.text) if not is_foreign(match[0])] if "_" in line.text else []
        for match in matches[:20]:
            sign = signs.setdefault(match[0], _Signs())
            before = [other for other in lines[max(0, index - 8) : index] if other.language == line.language]
            strength = (
                _in_prose(sign, match, line, before) if line.language is None else _in_code(sign, match, line, before)
            )
            if strength > sign.strength:
                sign.strength, sign.evidence = strength, skill.cite(line, match[0])
            sign.is_variable |= strength > 0
        for first, second in zip(matches[:20], matches[1:20], strict=False):
            between = line.text[first.end() : second.start()]
            if re.fullmatch(r"[`*\s(（,]*(?:or|或者?|\|\||alias:?)[`*\s$]*", between) and first[0] != second[0]:
                if first[0] not in signs[second[0]].alternatives:
                    signs[first[0]].alternatives.append(second[0])
    return signs


def _in_prose(sign: _Signs, match: re.Match[str], line: Line, before: list[Line]) -> int:
    """Notes the signs, and says how good this line is as evidence: 0 if it does not show a variable at all."""
    name, ahead = match[0], line.text[: match.start()]
    is_secret = bool(SECRET.search(name))
    sentence = _sentence(line, match)
    heading = line.section.rpartition(" > ")[2]
    context = f"{heading} {line.lead}"
    is_entry = not re.search(r"[A-Za-z]{2}", re.sub(r"(?i)\benv\w*", "", ahead)) and ahead.strip() != ""
    assigned = bool(re.search(r"export +$", ahead)) or (is_secret and line.text[match.end() :].startswith("="))
    named_so = _ENVIRONMENT.search(sentence) or (is_entry and _ENVIRONMENT.search(f"{line.section} {line.lead}"))
    in_setup = is_secret and bool(
        SETUP.search(f"{line.section} {line.lead}") or _REQUIRED.search(sentence) or _SET.search(sentence)
    )
    if re.search(r"(?:[{<\[/]|bearer )$", ahead.lower()) and not ahead.endswith(("${", "`/")) and not named_so:
        return 0
    if not (assigned or named_so or in_setup or (is_secret and ahead.endswith(("$", "${")))):
        return 0
    verdict = _table_verdict(line, before) if line.text.lstrip().startswith("|") else None
    is_optional = OPTIONAL.search(re.sub(r"(?:no|without) default", "", sentence)) or re.search(
        r"optional|可选|alternativ|overrid", context
    )
    if verdict is False or (verdict is None and is_optional and not re.search(r"\(required\)|[必][填需]", sentence)):
        sign.excused |= not sign.demanded and not (sign.set_up and ASIDE.search(line.section))
        return 1
    if ASIDE.search(line.section):
        return 1
    is_listed = (is_entry or bool(named_so)) and re.search(r"require|prerequisite|必[须需填]|前置|前提", context)
    if verdict or is_listed or (_REQUIRED.search(sentence) and (is_secret or named_so)):
        sign.demanded, sign.excused = True, sign.excused and not verdict and not is_listed
        return 4
    sign.set_up |= assigned or is_entry or bool(_SET.search(sentence)) or bool(named_so and is_secret)
    return 2


def _sentence(line: Line, match: re.Match[str]) -> str:
    """In lower case, and without the names, whose own words mean nothing here."""
    ahead = re.split(r"\. |。|; ", line.text[: match.start()])[-1]
    behind = line.text[match.end() :]
    is_entry = not re.search(r"\w{2}", ahead)
    return _NAME.sub("", ahead + (behind if is_entry else re.split(r"\. |。|; ", behind)[0])).lower()


def _table_verdict(line: Line, before: list[Line]) -> bool | None:
    """Whether a table's row marks its variable as required. None if the table does not say."""
    rules = [index for index, other in enumerate(before) if re.match(r"\s*\|[ :]*--", other.text)]
    header = before[rules[-1] - 1].lower.split("|") if rules and rules[-1] else []
    cells = [cell.strip(" `*") for cell in line.lower.split("|")]
    for title, cell in zip(header, cells, strict=False):
        if re.search("required|必", title):
            return bool(re.fullmatch(r"yes|y|true|required|是|必[填需须]|[✅✓✔]\ufe0f?( yes)?", cell))
    for title, cell in zip(header, cells, strict=False):
        if re.search("default|默认", title):
            return True if "required" in cell else None if re.fullmatch(r"[-–—]*|\(?none\)?|n/a", cell) else False
    return False if "no" in cells else None


def _in_code(sign: _Signs, match: re.Match[str], line: Line, before: list[Line]) -> int:
    name, ahead, behind = match[0], line.text[: match.start()], line.text[match.end() :]
    is_secret = bool(SECRET.search(name))
    comments = [
        other.lower for other in before if other.lead == line.lead and other.text.lstrip().startswith(("#", "//"))
    ]
    remark = " ".join([*comments[-1:], behind.partition(" #")[2].lower()])
    is_aside = bool(ASIDE.search(line.section))
    is_optional = bool(
        OPTIONAL.search(remark) or re.search(r"optional|可选|alternativ|overrid", line.lead + line.section)
    )
    is_shell = line.language in SHELLS or line.language in (
        "",
        "env",
        "dotenv",
        "text",
        "ini",
        "powershell",
        "properties",
    )
    if is_shell and behind.startswith("=") and re.search(r"(?:^|\bexport |\bset |\$env:|-e |[\"'])\s*$", ahead):
        is_placeholder = bool(_PLACEHOLDER_VALUE.match(behind[1:].partition(" #")[0]))
        is_exported = bool(re.search(r"export|\$env:", ahead)) or line.language in ("env", "dotenv")
        is_computed = bool(re.match(r"=\"?[$`]", behind))
        if is_computed or not (is_exported or is_secret or _ENVIRONMENT.search(f"{line.lead} {remark} {line.section}")):
            sign.local = True
            return 0
        sign.fixed_value |= (
            not is_placeholder
            and not is_secret
            and bool(re.search(r"localhost|127\.0|^=\"?(?:\d{1,5}|true|false)\b", behind) or not _ACCOUNT.search(name))
        )
        sign.excused |= is_optional and not sign.demanded and not sign.set_up
        sign.demanded |= (
            not is_optional and not is_aside and bool(re.search(r"\brequired\b|必[须需填]", f"{remark} {line.lead}"))
        )
        sign.set_up |= not is_aside and not is_optional
        return 3
    if ahead.endswith(("$", "${")) and (is_shell or is_secret):
        sign.excused |= behind.startswith(":-") and not behind.startswith(":-}") and not sign.demanded
        sign.used |= is_shell and not is_aside and not is_optional
        return int(is_secret)
    if any(read.end() > match.start() >= read.start() for read in READ.finditer(line.text)):
        # Code in the text may be meant for the user's own project.
        return 1
    in_env_block = any(re.search(r"\benv\b", other.lower) for other in [*before[-4:], line])
    if in_env_block and re.match(r"[\"']?\s*:", behind) and "secrets." not in behind:
        sign.set_up |= (
            not is_aside
            and not is_optional
            and bool(_PLACEHOLDER_VALUE.match(behind.partition(":")[2].strip()) or is_secret)
        )
        return 2
    return 0
