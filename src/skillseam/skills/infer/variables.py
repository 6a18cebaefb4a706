"""Environment variables. A required one blocks the user, so it takes clear signs; the rest are listed as optional."""

import re
from collections.abc import Iterator

from skillseam.protocol.capability import Need
from skillseam.skills.infer.declared import declared_needs
from skillseam.skills.infer.lines import SETUP
from skillseam.skills.infer.source import SkillSource
from skillseam.skills.infer.variable_reads import SECRET, Read, reads_in_scripts
from skillseam.skills.infer.variable_signs import ACCOUNT, NAME, Signs, signs_in_text

# These name a setting of whatever application the text is about.
_OF_AN_APPLICATION = re.compile(r"(?:AUTH|SECRET|JWT|SESSION|WEBHOOK|DB|DATABASE|APP)_[A-Z]+")
# A bundler puts these into the user's own web page.
_OF_A_PAGE = re.compile(r"(?:VITE|NEXT_PUBLIC|REACT_APP|EXPO_PUBLIC|NUXT_PUBLIC)_")
# These are often a mere stand-in for a key.
_GENERIC = re.compile(r"(?:API|ACCESS|PRIVATE|CLIENT|BEARER)_[A-Z]+")
# Only whoever runs the service has these.
_FOR_OPERATORS = re.compile(r"_(?:ADMIN|MASTER|ROOT)_")
_MODEL_VENDOR = re.compile(
    r"(?:OPENAI|ANTHROPIC|GEMINI|GOOGLE|XAI|GROQ|MISTRAL|OPENROUTER|DEEPSEEK|DASHSCOPE|MINIMAX|MOONSHOT)_API_KEY"
)
# A settings file does not count as another way in: the user's own is outside the sandbox.
_OWN_LOGIN = re.compile(r"(?:^\s*|`)[\w./-]+ (?:auth|login|signin)\b|keychain")
_WORKS_WITHOUT = re.compile(r"\b(?:no|without(?: an| any)?) (?:(?:\w+ )?api[ -]?keys?|auth)|无需 ?(?:api|密钥)")
# With more keys than this and no word on any, each serves one feature.
MAX_UNSTATED_KEYS = 3


def extract(skill: SkillSource) -> Iterator[Need]:
    signs, reads = signs_in_text(skill), reads_in_scripts(skill)
    for space in skill.namespaces:
        if isinstance(name := space.get("primaryEnv"), str) and NAME.fullmatch(name):
            signs.setdefault(name, Signs(skill.cite_front("primaryEnv", name))).set_up = True
    if not signs and not reads:
        return
    # An author who lists the required variables has said which they are.
    is_stated = any(not need.optional for need in declared_needs(skill, "env"))
    required = set() if is_stated else _required(signs, reads, skill)
    for name in signs | reads:
        sign, read = signs.get(name, Signs()), reads.get(name)
        others = dict.fromkeys([*sign.alternatives, *(read.alternatives if read else ())])
        if name in required:
            required -= others.keys()
        yield Need(
            kind="env",
            name=name,
            alternatives=tuple(others),
            optional=name not in required,
            used_by=read.used_by if read else (),
            evidence=sign.evidence or (read.evidence if read else None),
        )


def _required(signs: dict[str, Signs], reads: dict[str, Read], skill: SkillSource) -> set[str]:
    lines = skill.lines_with("auth", "login", "signin", "keychain")
    has_login = any(_OWN_LOGIN.search(line.lower) for line in lines if SETUP.search(line.section + line.lead))
    required = {name for name, sign in signs.items() if _text_requires(name, sign, has_login)}
    unstated = {name for name in required if not signs[name].demanded and not signs[name].used}
    if len(unstated) > MAX_UNSTATED_KEYS:
        required -= unstated
    for name, read in reads.items():
        sign = signs.get(name, Signs())
        is_key = name in signs and SECRET.search(name)
        if read.insists and (read.everywhere or is_key) and not sign.excused and not sign.choice:
            required.add(name)

    # Keys of several model vendors are a choice among them.
    spellings = {other for sign in signs.values() for other in sign.alternatives}
    spellings |= {other for read in reads.values() for other in read.alternatives}
    vendors = {name for name in signs | reads if _MODEL_VENDOR.fullmatch(name)} - spellings
    if len(vendors) > 1:
        required -= {name for name in vendors if len(vendors) > 2 or not signs.get(name, Signs()).demanded}

    # What a service needs beside its key, such as its address, has the key's prefix or stands in its block.
    keys = [name for name in required if SECRET.search(name) and name not in vendors]
    services = {name.partition("_")[0] for name in keys}
    blocks = {signs[name].blank_in for name in keys if name in signs} - {None}
    for name, sign in signs.items():
        is_related = name.partition("_")[0] in services or (name.endswith("_ID") and sign.blank_in in blocks)
        is_wanted = sign.set_up and (sign.blank_in or sign.used or ACCOUNT.search(name)) and not SECRET.search(name)
        if is_related and is_wanted and not sign.excused and not sign.fixed_value:
            required.add(name)
    required -= {name for name, read in reads.items() if read.has_default and not SECRET.search(name)}
    return {name for name in required if not _is_doubtful(name, signs.get(name), reads.get(name), services, skill)}


def _is_doubtful(name: str, sign: Signs | None, read: Read | None, services: set[str], skill: SkillSource) -> bool:
    """Such a one blocks nothing, and is asked for when a command turns out to need it."""
    if sign is None:
        return False
    if sign.called_optional or (not sign.demanded and _WORKS_WITHOUT.search(skill.head)):
        return True
    if read and read.insists:
        return False
    prefix = name.partition("_")[0]
    is_the_subjects = len(prefix) > 2 and prefix.lower() in re.sub(r"[-_ .]", "", skill.head)
    is_read = bool(read and read.used_by)
    if _OF_A_PAGE.match(name) or not (sign.outside_samples or is_the_subjects or is_read):
        return True
    # A word in capitals that is neither a key nor an account's is a term of the text, unless it is the subject's.
    return not (SECRET.search(name) or ACCOUNT.search(name) or prefix in services or is_the_subjects or is_read)


def _text_requires(name: str, sign: Signs, has_login: bool) -> bool:
    if sign.excused or sign.fixed_value or (sign.choice and not sign.alternatives) or _FOR_OPERATORS.search(name):
        return False
    if sign.demanded:
        return True
    if _OF_AN_APPLICATION.fullmatch(name):
        return False
    if _GENERIC.fullmatch(name):
        is_asked_for = sign.used or (sign.blank_in and SETUP.search(" ".join(sign.blank_in)) and not has_login)
        return sign.set_up and bool(is_asked_for and SECRET.search(name))
    if SECRET.search(name):
        return sign.used or (sign.set_up and not has_login)
    return sign.set_up and sign.shared and sign.used and bool(ACCOUNT.search(name))
