"""What a skill's text says of each UPPER_SNAKE word. Most are placeholders, error codes or constants."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from skillseam.protocol.capability import Evidence
from skillseam.skills.infer.lines import OPTIONAL, SETUP, Line
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.infer.variable_reads import READ, SECRET, is_foreign
from skillseam.skills.markdown import SHELLS

MAX_NAMES_IN_A_LINE = 20
NAME = re.compile(r"(?<![A-Za-z0-9_-])[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+(?![A-Za-z0-9_*-]|\.[a-z]|\()")
ACCOUNT = re.compile(r"_(?:URL|URI|HOST|SERVER|DOMAIN|SUBDOMAIN|ENDPOINT|ID|SID|USER|USERNAME|EMAIL|ACCOUNT|ORG|SITE)$")
_ENVIRONMENT = re.compile(
    r"environment|env(?<!\w\.env)(?<!\wenv)\b|envvar"
    r"|环境变量|環境変数|환경 ?변수|umgebungsvariable|entorno|environnement"
)
_REQUIRED = re.compile(r"\b(?:require[sd]?|must|needs?|mandatory|ensure|make sure)\b|必[须需填要]|需要")
_REQUIREMENTS = re.compile(r"require|prereq|必[须需填]|前置|前提")
_EXTRAS = re.compile(r"optional|可选|alternativ|overrid")
_CONDITION = re.compile(r"\W*(?:only (?:when|if)\b|仅[当在])")
_CALLED_OPTIONAL = re.compile(
    r"(?<!not )(?<!non-)optional|not (?:required|needed)|(?:works|runs) without|auto-?generated|可选|选填|非必"
)
_SET = re.compile(r"\b(?:set|export|add|store|save|provide|configure|put)\b|设置|配置")
# "X set → use ...", "when X is set", "for one provider: X": the variable picks one of several ways.
_CHOOSES = re.compile(
    r"\bset\W*(?:→|->|=>)|\bwhen\W+is set|\b(?:otherwise|preferred)\b|\bone of\b|\beither\b|^\W*for [\w ]{1,20}:"
    r"|\b(?:auth|login|signin)`,? or\b"
)
_CLAUSE_END = re.compile(r"[.,;] | and |[。，；]")
_OTHER_WAY = re.compile(r"^\W*or\b|self-host")
_OR = re.compile(r"[`*\s(（,]*(?:or|或者?|\|\||alias:?)[`*\s$]*")
_BLANK = re.compile(r"""["']?+(?:$|["'<]|.*(?:your|xxx|\.\.\.|example|here|你的|您的|\*\*\*))""", re.I)
_PLAIN_VALUE = re.compile(r"""localhost|127\.0|^["']?(?:\d{1,5}|true|false)\b""")
_SETTINGS_LANGUAGES = SHELLS | {"", "env", "dotenv", "text", "ini", "powershell", "properties"}
# How good a line is as evidence.
_NO_SIGN, _MENTION, _SET_UP, _ASSIGNMENT, _DEMAND = range(5)


@dataclass
class Signs:
    evidence: Evidence | None = None
    strength: int = _NO_SIGN
    demanded: bool = False
    """A sentence or a heading says that it is required."""
    set_up: bool = False
    """The reader is told to set it."""
    blank_in: tuple[str, str] | None = None
    """The code block that shows it with a value for the reader to fill in."""
    shared: bool = False
    """It is exported or kept in a settings file, and is not one snippet's own."""
    used: bool = False
    """A command passes it on."""
    excused: bool = False
    """It is called optional, or has a default."""
    called_optional: bool = False
    """A line says so outright, which outweighs any other."""
    outside_samples: bool = False
    """It is named elsewhere than in a sample of a settings file."""
    choice: bool = False
    local: bool = False
    fixed_value: bool = False
    alternatives: list[str] = field(default_factory=list)


def signs_in_text(skill: SkillSource) -> dict[str, Signs]:
    signs: dict[str, Signs] = {}
    front = [
        Line(skill.cite_front(key).line, text, text.lower())
        for key in ("description", "compatibility")
        if "_" in (text := skill.front_text(key)[:2000])
    ]
    lines = [*front, *skill.lines]
    for index, line in enumerate(lines):
        if "_" not in line.text:
            continue
        matches = [match for match in NAME.finditer(line.text) if not is_foreign(match[0])][:MAX_NAMES_IN_A_LINE]
        if not matches:
            continue
        is_sentence = line.language is None and "|" not in line.text  # It is judged alone.
        nearby = [] if is_sentence else lines[max(0, index - 12) : index]
        before = [other for other in nearby if other.language == line.language]
        first_matches: dict[str, re.Match[str]] = {}
        for match in matches:
            first_matches.setdefault(match[0], match)
        for match in first_matches.values():
            sign = signs.setdefault(match[0], Signs())
            strength = (_in_prose if line.language is None else _in_code)(sign, match, line, before)
            if strength:
                sign.called_optional |= _is_called_optional(match, line, alone=len(first_matches) == 1)
                sign.outside_samples |= not _is_sample(line, before)
            if strength > sign.strength:
                sign.strength, sign.evidence = strength, skill.cite(line, match[0])
        for first, second in pairwise(matches):
            is_new = first[0] != second[0] and first[0] not in signs[second[0]].alternatives
            if is_new and _OR.fullmatch(line.text[first.end() : second.start()]):
                signs[first[0]].alternatives.append(second[0])
    return {name: sign for name, sign in signs.items() if sign.strength and (sign.demanded or not sign.local)}


def _is_called_optional(match: re.Match[str], line: Line, *, alone: bool) -> bool:
    """Where a line names several, or also requires something, each is judged by its own clause."""
    ahead, behind = line.text[: match.start()], line.text[match.end() :]
    clause = f"{_CLAUSE_END.split(ahead)[-1]} {_CLAUSE_END.split(behind)[0]}"
    # "Needs X (optional)" and "Requires X. It is optional." still speak of X.
    is_of_another = re.search(r"(?i)optional(?:ly)?\W+(?!for\b|but\b|if\b|and\b)[a-z`]", behind.removeprefix(clause))
    text = (line.text if alone and not is_of_another else clause).lower()
    return bool(_CALLED_OPTIONAL.search(text)) and not re.search(r"\(required\)|\| *(?:yes|required) *\|", text)


def _is_sample(line: Line, before: list[Line]) -> bool:
    """A `.env` that a text shows is as often the user's application's as the skill's own."""
    around = " ".join([line.lead, *(other.lower for other in before if other.lead == line.lead)])
    is_plain = line.language is not None and not line.lower.lstrip().startswith("export ")
    return is_plain and (line.language in ("env", "dotenv") or bool(re.search(r"(?<![\w/])\.env\b", around)))


def _in_prose(sign: Signs, match: re.Match[str], line: Line, before: list[Line]) -> int:
    ahead, behind = line.text[: match.start()], line.text[match.end() :]
    is_secret, wide = bool(SECRET.search(match[0])), f"{line.section} {line.lead}"
    if not (is_secret or "export" in ahead or _ENVIRONMENT.search(f"{wide} {line.lower}")):
        return _NO_SIGN
    sentence, near = _sentence(ahead, behind), f"{line.section.rpartition(' > ')[2]} {line.lead}"
    is_entry = bool(ahead.strip()) and not re.search(r"[A-Za-z]{2}", re.sub(r"(?i)\benv\w*", "", ahead))
    is_assigned = bool(re.search(r"export +$", ahead) or (is_secret and ahead.endswith("`") and behind[:1] == "="))
    is_named_so = bool(_ENVIRONMENT.search(sentence) or (is_entry and _ENVIRONMENT.search(wide)))
    if not (is_assigned or is_named_so or (is_secret and _is_a_key(ahead, sentence, wide))):
        return _NO_SIGN

    sign.choice |= bool(_CHOOSES.search(sentence))
    verdict = _table_verdict(line, before) if line.text.lstrip().startswith("|") else None
    if re.search(r"\(required\)|(?<!非)必[填需]", sentence):
        verdict = True
    is_optional = OPTIONAL.search(re.sub(r"(?:no|without) default", "", sentence)) or _EXTRAS.search(near)
    if verdict is False or (verdict is None and (is_optional or (not is_secret and "custom" in sentence))):
        sign.excused |= not sign.demanded and not (sign.set_up and line.is_aside)
        return _MENTION
    if line.is_aside:
        return _MENTION
    if verdict or (_REQUIREMENTS.search(near) and (is_entry or is_secret)):
        sign.demanded, sign.excused = True, False
        return _DEMAND
    is_told = ACCOUNT.search(match[0]) and re.match(r"\W*set (?:the )?\W*env", sentence)
    if is_told or (
        _REQUIRED.search(sentence) and (is_secret or is_entry or re.search("variable|env var|变量", sentence))
    ):
        sign.demanded = True
        return _DEMAND
    sign.set_up |= is_assigned or is_entry or bool(_SET.search(sentence)) or (is_named_so and is_secret)
    return _SET_UP


def _is_a_key(ahead: str, sentence: str, context: str) -> bool:
    is_in_setup = SETUP.search(context) or _REQUIRED.search(sentence) or _SET.search(sentence)
    is_placeholder = re.search(r"(?:(?<!\$)\{|[<\[]|(?<!`)/|bearer )$", ahead.lower())
    return not is_placeholder and bool(is_in_setup or ahead.endswith(("$", "${")))


def _sentence(ahead: str, behind: str) -> str:
    """In lower case, and without the names, whose own words mean nothing here. An entry runs to the line's end."""
    ahead = re.split(r"\. |。|; ", ahead)[-1]
    if re.search(r"\w{2}", ahead):
        behind = re.split(r"\. |。|; ", behind)[0]
    return NAME.sub("", ahead + behind).lower()


def _table_verdict(line: Line, before: list[Line]) -> bool | None:
    """Whether a table's row marks its variable as required. None if the table does not say."""
    rules = [index for index, other in enumerate(before) if re.match(r"\s*\|[ :]*--", other.text)]
    header = before[rules[-1] - 1].lower.split("|") if rules and rules[-1] else []
    cells = [cell.strip(" `*") for cell in line.lower.split("|")]
    for title, cell in zip(header, cells, strict=False):
        if re.search("required|必", title):
            return bool(re.fullmatch(r"yes|y|true|required|all\b.*|是|必[填需须]|[✅✓✔]\ufe0f?( yes)?", cell))
    for title, cell in zip(header, cells, strict=False):
        if re.search("default|默认", title):
            return True if "required" in cell else None if re.fullmatch(r"[-–—]*|\(?none\)?|n/a", cell) else False
    return False if "no" in cells else None


def _in_code(sign: Signs, match: re.Match[str], line: Line, before: list[Line]) -> int:
    ahead, behind = line.text[: match.start()], line.text[match.end() :]
    is_secret, is_settings = bool(SECRET.search(match[0])), line.language in _SETTINGS_LANGUAGES
    comments = [other.lower for other in before if other.lead == line.lead and re.match(r"\s*(#|//)", other.text)]
    remark = " ".join([*comments[-1:], behind.partition(" #")[2].lower()])
    is_optional = bool(OPTIONAL.search(remark) or _OTHER_WAY.search(remark) or _EXTRAS.search(line.lead + line.section))
    is_optional |= bool(_CONDITION.match(line.lead))
    counts = not is_optional and not line.is_aside

    if is_settings and behind[:1] == "=" and re.search(r"(?:^|\bexport |\bset |\$env:|-e |[\"'])\s*$", ahead):
        value = behind[1:].partition(" #")[0]
        is_exported = re.search(r"export|\$env:", ahead) or line.language in ("env", "dotenv")
        is_blank = bool(_BLANK.match(value))
        # A quoted value that is whole belongs to one snippet, whatever its name.
        is_key = is_secret and (is_blank or not value.startswith('"'))
        is_setting = is_exported or is_key or _ENVIRONMENT.search(f"{line.lead} {remark} {line.section}")
        is_in_script = not is_exported and any(comment.startswith("#!") for comment in comments)
        if is_in_script or re.match(r'"?[$`]', value) or not (is_setting or (is_blank and ACCOUNT.search(match[0]))):
            sign.local = True
            return _NO_SIGN
        if not is_blank and re.search(r"-e [\"']?$", ahead):  # A container's own setting.
            return _NO_SIGN
        if not is_blank and not is_secret:
            sign.fixed_value |= bool(_PLAIN_VALUE.search(value)) or not ACCOUNT.search(match[0])
        sign.blank_in = sign.blank_in or ((line.section, line.lead) if is_blank else None)
        sign.excused |= is_optional and not sign.demanded and not sign.set_up
        sign.demanded |= counts and bool(re.search(r"\brequired\b|必[须需填]", f"{remark} {line.lead}"))
        sign.set_up |= counts
        sign.shared |= bool(is_setting)
        return _ASSIGNMENT
    if ahead.endswith(("$", "${")):
        sign.excused |= bool(re.match(r":-[^}]", behind)) and not sign.demanded
        sign.used |= is_settings and counts
        return _MENTION if is_secret else _NO_SIGN
    if any(read.start() <= match.start() < read.end() for read in READ.finditer(line.text)):
        # Such code may be meant for the user's own project, unless it does without a fallback and names a key.
        sign.used |= is_secret and counts and ahead.endswith(('environ["', "environ['")) and sign.strength > _MENTION
        return _MENTION
    is_in_settings = any(re.search(r"\benv(?:ironment)?\b", other.lower) for other in [*before[-4:], line])
    if is_in_settings and re.match(r"[\"']?\s*:", behind) and "secrets." not in behind:
        is_blank = bool(_BLANK.match(behind.partition(":")[2].strip()))
        sign.blank_in = sign.blank_in or ((line.section, line.lead) if is_blank else None)
        sign.set_up |= counts and (is_blank or is_secret)
        return _SET_UP
    return _NO_SIGN
