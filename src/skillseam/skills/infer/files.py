"""The formats that a skill takes in, and whether it gives files back. Outputs and settings files are not inputs."""

import posixpath
import re
from collections.abc import Iterator

from skillseam.protocol.capability import Evidence
from skillseam.skills.infer.findings import Clue
from skillseam.skills.infer.formats import EXTENSION_BY_WORD, FAMILY_BY_EXTENSION, FAMILY_WORDS
from skillseam.skills.infer.source import SkillSource

_TOKEN = re.compile(
    r"(?<![a-z0-9_./}>-])\*?(\.[a-z0-9]+)\b|(?<![a-z0-9_.])([a-z][a-z0-9]+)(?![a-z0-9_]|\.[a-z])|(?<=/)(\.[a-z0-9]+)\b"
)
_READS = (
    r"\b(?:read|pars|extract|analy[sz]|edit|modif|convert|process|open|upload|merg|split|combin|compress|summari[sz]|fill"
    r"|transcrib|translat|validat|review|inspect|manipulat|import|accept|load|resiz|trim|crop|clean|format|compar|ocr"
    r"|annotat|watermark|redact|optimi[sz]|input|from\b|given\b|takes?\b|existing\b|about\b|work(?:s|ing)? with)\w*"
    r"|读取|解析|提取|分析|编辑|处理|上传|合并|拆分|压缩|识别|翻译|输入|转录|将|把|从"
)
_WRITES = (
    r"\b(?:generat|creat|export|output|produc|writ|sav|render|return|build|mak|download|deliver|emit|draw|design)\w*"
    r"|\b(?:to|into|as|in)\b|→|->|生成|导出|输出|保存|创建|制作|[转换][为成]"
)
_DIRECTION = re.compile(rf"(?P<reads>{_READS})|(?P<writes>{_WRITES})")
_LISTS_INPUTS = re.compile(
    r"supported (?:input |file |audio |video |image |document )*(?:formats?|types|files|inputs?)|input (?:formats?|files?|types)"
    r"|(?:formats?|types) supported|accept(?:s|ed) |支持的?(?:文件|输入)?(?:格式|类型)|输入格式"
)
_FILE = re.compile(r"[\w%/.~${}*-]*?([\w%*-]+)(\.[a-z0-9]{2,10})%?")
_OUTPUT_FLAG = re.compile(r"-o|-O|--?(?:out|save|dest|export|to|config|log|env|filename)[\w-]*")
_INPUT_FLAG = re.compile(r"-i|--(?:in|input|file|image|audio|video|pdf|source|src)(?:[-_]\w+)?")
_CREATES = re.compile(r"\b(?:creat|generat|build|mak|produc|writ|draft|design|url|web ?page|text\b)|生成|创建|制作")
_FAMILY_PATTERNS = {family: re.compile(pattern) for family, pattern in FAMILY_WORDS.items()}


def extract(skill: SkillSource) -> Iterator[Clue]:
    inputs: dict[str, Evidence] = {}
    outputs: dict[str, Evidence] = {}
    for extension, word, is_input in _formats_in(skill.head):
        (inputs if is_input else outputs).setdefault(extension, skill.cite_head(word))
    # The body names many formats in passing, so those count only if the skill is about their family.
    families = {FAMILY_BY_EXTENSION[extension] for extension in inputs}
    for family, pattern in _FAMILY_PATTERNS.items():
        for match in pattern.finditer(skill.head):
            if _is_input(skill.head, match.start(), match.end()) is not False:
                families.add(family)
            elif family == "image":
                outputs.setdefault(".png", skill.cite_head(match[0]))
    for extension, evidence in _listed_inputs(skill, families):
        inputs.setdefault(extension, evidence)
    for extension, evidence, is_input in _in_commands(skill, families):
        (inputs if is_input else outputs).setdefault(extension, evidence)
    for extension, evidence in inputs.items():
        yield Clue("supported_file_types", extension, evidence)
    if inputs and not _CREATES.search(skill.head):
        yield Clue("requires_files", True, next(iter(inputs.values())))
    for extension, evidence in outputs.items():
        yield Clue("output_kinds", "image" if FAMILY_BY_EXTENSION[extension] == "image" else "file", evidence)
    if inputs and (
        verb := re.search(r"\b(?:creat|edit|convert|merg|split|compress|fill)\w*|创建|编辑|转换|合并", skill.head)
    ):
        yield Clue("output_kinds", "file", skill.cite_head(verb[0]))


def _formats(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for match in _TOKEN.finditer(text):
        extension = EXTENSION_BY_WORD.get(match[2]) if match[2] else match[1] or match[3]
        if match[2] == "word" and not re.search(
            r"(?:microsoft|ms) word|word ?(?:doc|file|文档|[,/、(])|[,/、] ?word", text
        ):
            continue
        if extension in FAMILY_BY_EXTENSION:
            yield extension, match


def _formats_in(head: str) -> Iterator[tuple[str, str, bool]]:
    for extension, match in _formats(head):
        direction = _is_input(head, match.start(), match.end())
        family = FAMILY_BY_EXTENSION[extension]
        # JSON, HTML and Markdown are what most tools speak, so it takes more for them to be a skill's input.
        if family in ("text", "data") and match[2]:
            is_file = re.match(
                r"(?:[ ,/]+(?:or |and )?\w+)?? (?:files?|documents?|articles?)\b|\s*文[件档]| (?:to|into) ",
                head[match.end() :],
            )
            if not is_file or direction is False:
                continue
        yield (
            extension,
            match[0],
            direction is not False and (direction is True or family in ("table", "document") or not match[2]),
        )


def _is_input(text: str, start: int, end: int) -> bool | None:
    """By the verbs before a format in its sentence. None if there are none."""
    if re.match(r"s?(?: files?)? ?(?:to |into |2|→|->|转)", text[end:]):
        return True
    if re.match(r" (?:output|export|report|generat|creat)", text[end:]):
        return False
    clause = re.split(r"\. |[。;；]", text[max(0, start - 150) : start])[-1]
    verbs = list(_DIRECTION.finditer(clause))
    while verbs and verbs[-1][0] in ("in", "to", "as") and len(clause) - verbs[-1].end() > 25:
        verbs.pop()
    if not verbs:
        return None
    # In "read, edit or create PDFs", every verb of the list applies.
    for later, earlier in zip(reversed(verbs), [*reversed(verbs[:-1]), None], strict=True):
        if later["reads"]:
            return True
        if not earlier or not re.fullmatch(r"[ ,/、和或]*(?:(?:and|or) )?", clause[earlier.end() : later.start()]):
            break
    return False


def _listed_inputs(skill: SkillSource, families: set[str]) -> Iterator[tuple[str, Evidence]]:
    if (
        not any(word in skill.vocabulary for word in ("supported", "input", "accepts", "accepted"))
        and skill.head.isascii()
    ):
        return
    for line in skill.prose if families else ():
        context = f"{line.section.rpartition(' > ')[2]} {line.lead[:80]} {line.lower}"
        if _LISTS_INPUTS.search(context) and not re.search("output|export|输出|导出", context):
            for extension, match in _formats(re.sub(r"https?://\S+", "", line.lower)):
                yield extension, skill.cite(line, match[0])


def _in_commands(skill: SkillSource, families: set[str]) -> Iterator[tuple[str, Evidence, bool]]:
    own = {posixpath.basename(path) for path in skill.files}
    for command in skill.commands:
        if command.program in ("cat", "echo", "cp", "mv", "rm", "ls", "git", "mkdir", "touch", "open"):
            continue
        is_first = True
        for flag, word in zip(command.words, command.words[1:], strict=False):
            match = _FILE.fullmatch(word.lower()) if "." in word and len(word) < 200 else None
            if not match or match[2] not in FAMILY_BY_EXTENSION or posixpath.basename(word) in own:
                continue
            family = FAMILY_BY_EXTENSION[match[2]]
            if _OUTPUT_FLAG.fullmatch(flag) or re.match(r"%?(?:out|result)", match[1]):
                if family != "data":
                    yield match[2], skill.cite(command, word), False
            elif is_first and command.program not in ("curl", "wget"):
                is_named_so = bool(_INPUT_FLAG.fullmatch(flag) or re.match(r"%?input", match[1]))
                if (family in families and (is_named_so or flag[0] != "-")) or (
                    is_named_so and family in ("table", "document")
                ):
                    yield match[2], skill.cite(command, word), True
                is_first = False
