"""Tells a request for a skill from a file name, a passing word, a question about it or a "don't"."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.context import SkillCatalog

MAX_NAMED = 3
MAX_NAME_WORDS = 4

_SYSTEM_FOLDERS = re.compile(r"tmp|etc|usr|var|home|opt|s?bin|dev|proc|sys|mnt|media|root|boot|lib|srv|data|Users")
_SLASH = re.compile(r"\s*[/／]([\w@.:-]+)(?:\s+(.*))?", re.DOTALL)
_SLASH_BEFORE_CJK = re.compile(r"\s*[/／]([A-Za-z0-9@_.:-]+)([^\x00-\x7f].*)", re.DOTALL)
# A message that opens with `$name`, `@name`, `two-words:` or `name skill, please` speaks to that skill.
_ADDRESSED = re.compile(
    r"\A\s*(?:[$@]([\w-]+)\s|(\w+-[\w-]+)(?: skill)?:\s*\S"
    r"|[请让]?\s*(\w+-[\w-]+|\w+(?=\s*(?:这个)?\s*(?:skill|技能)))\s*(?:这个)?\s*(?:skill|技能)?[,\s]*(?:please\b|请|帮))",
    re.ASCII | re.IGNORECASE,
)
_QUOTED_BLOCKS = re.compile(r"```.*?```|^>[^\n]*", re.DOTALL | re.MULTILINE)
_CLAUSE_END = re.compile(r"[,;!?。\n]|\.\s|\b(?:but|so)\b|但是?|而是|所以")
_QUOTE = r"""["'`“”‘’「」『』《》*]*"""
_VERB = re.compile(
    r"(?:\b(?P<strong>use|using|run|invoke|apply|launch)\b|\b(?:with|via|through|try|load|call|ask|have|let)\b"
    r"|(?P<chinese>使用|调用|运行|启用|借助|通过|利用|(?<![作费应信有没好实通常])用)(?:一下)?)"
    rf"\s*(?:(?:the|my|our|your|a|an)\s+|这个|那个)?(?P<noun>(?:skill|技能)\s*(?:called|named|:)?\s*)?(?P<quote>{_QUOTE})",
    re.IGNORECASE | re.ASCII,
)
_NAME = re.compile(r"[/$@]?[A-Za-z0-9]+(?:[-_.@:][A-Za-z0-9]+)*")
_NOUN_AFTER = re.compile(rf"{_QUOTE}\s*(?:这个|那个|的)?\s*(?:skill(?![a-z])|技能)", re.IGNORECASE)
_PURPOSE_AFTER = re.compile(rf"{_QUOTE}\s*(?:$|[.:]|(?:to|for|on|and|please)\b|来|帮|给|把|去)", re.IGNORECASE)
_NOT_A_REQUEST = re.compile(
    r"\b(?:don['’]?t|not|never|without|avoid|stop|no need|instead of|rather than|(?:won|can|shouldn|didn)['’]t"
    r"|except|ever|how|why|what|when|whether|should i|did you|wrong|problems?|issues?)\b"
    r"|(?<!can )(?<!could )(?<!may )(?<!shall )\b(?:i|we|they)(?:['’]m|['’]re| am| are| was| were| often| usually)?$"
    r"|不要|不用|不必|不想|不能|不需|无需|(?<![分特区类级性识个])别|勿|没有|不$|没$|如何|怎么|怎样|为什么|为何",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Naming:
    name: str
    """A skill's key; or the user's own word, when it plainly asks for a skill that is not here."""
    arguments: str = ""


def named_skills(text: str, skills: SkillCatalog) -> list[Naming]:
    if slash := _slash_command(text, skills):
        return [slash]
    prose = _QUOTED_BLOCKS.sub("\n", unicodedata.normalize("NFKC", text))
    addressed = [skill.skill_key for m in _ADDRESSED.finditer(prose) if (skill := skills.find(m[1] or m[2] or m[3]))]
    names = addressed + [name for clause in _CLAUSE_END.split(prose) for name in _requests_in(clause, skills)]
    return [Naming(name) for name in dict.fromkeys(names)][:MAX_NAMED]


def check_slash_command(text: str, skills: SkillCatalog) -> None:
    """Raises if the message starts with a command that cannot be given here."""
    if (slash := _slash_command(text, skills)) and not skills.require(slash.name).capability.user_invocable:
        message = msg("The skill {name} has no slash command: its author leaves it to the model.", slash.name)
        raise SkillseamError("skill", "skill_not_visible", message, msg("Say what you want done, in words."))


def _slash_command(text: str, skills: SkillCatalog) -> Naming | None:
    matches = [match for pattern in (_SLASH, _SLASH_BEFORE_CJK) if (match := pattern.fullmatch(text))]
    for match in matches:
        if entry := skills.entry(match[1]):
            return Naming(entry.capability.skill_key, (match[2] or "").strip())
    if matches and "." not in matches[-1][1] and not _SYSTEM_FOLDERS.fullmatch(matches[-1][1]):
        return Naming(matches[-1][1])
    return None


def _requests_in(clause: str, skills: SkillCatalog) -> Iterator[str]:
    for verb in _VERB.finditer(clause):
        if _NOT_A_REQUEST.search(clause[max(0, verb.start() - 60) : verb.start()].rstrip()):
            continue
        rest = clause[verb.end() : verb.end() + 200]
        for name, after in _leading_names(rest):
            says_skill = bool(verb["noun"] or _NOUN_AFTER.match(after))
            # A name such as `pdf` or `weather` is also an ordinary word, so it needs more around it.
            distinctive = bool(re.search(r"[-_]|^[/$@]", name) or verb["quote"])
            if entry := skills.entry(name):
                commanded = (verb["strong"] or verb["chinese"]) and _PURPOSE_AFTER.match(after)
                if says_skill or commanded or (distinctive and not after.startswith("/")):
                    yield entry.capability.skill_key
                break
            if says_skill and _NAME.fullmatch(name) and (distinctive or verb["chinese"]):
                yield name
                break


def _leading_names(text: str) -> Iterator[tuple[str, str]]:
    """What the text may begin with as a name, longest first, each with what follows it."""
    ends: list[int] = []
    position = 0
    while len(ends) < MAX_NAME_WORDS and (word := _NAME.match(text, position)):
        ends.append(word.end())
        if text[word.end() : word.end() + 1] != " ":
            break
        position = word.end() + 1
    if not ends and (run := re.match(r"\w{1,20}", text)):
        ends = list(range(1, run.end() + 1))  # Chinese has no spaces, so a name may end anywhere.
    for end in reversed(ends):
        yield text[:end], text[end:]
