"""The formats that a skill takes in, and whether it gives files back. Outputs and settings files are not inputs."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from skillseam.protocol.capability import Evidence
from skillseam.skills.infer.findings import Clue
from skillseam.skills.infer.formats import EXTENSION_BY_WORD, FAMILY_BY_EXTENSION, FAMILY_WORDS
from skillseam.skills.infer.known_programs import EVERYWHERE
from skillseam.skills.infer.lines import Line
from skillseam.skills.infer.source import SkillSource

_TOKEN = re.compile(
    r"(?<![a-z0-9_./}>-])\*?(\.[a-z0-9]+)\b|(?<![a-z0-9_.])([a-z][a-z0-9]+)(?![a-z0-9_]|\.[a-z])|(?<=/)(\.[a-z0-9]+)\b"
)
_READS = (
    r"\b(?:read|pars|extract|analy[sz]|edit|modif|convert|process|open|upload|merg|split|combin|compress|summari[sz]|fill"
    r"|transcrib|translat|validat|review|inspect|manipulat|import|accept|submit|load|resiz|trim|crop|clean|format"
    r"|compar|ocr|annotat|watermark|redact|optimi[sz]|input)"
    r"(?:[mpt]?(?:e[sd]?|ing|[eo]rs?)|s|is|y(?:ing)?|ie[sd]|(?:ic)?(?:at)?ions?)?\b"
    r"(?<!output format)(?<!output formats)"
    r"|\b(?:from|given|takes?|existing|about|work(?:s|ing)? with)\b"
    r"|读取|解析|提取|分析|编辑|处理|上传|合并|拆分|压缩|识别|翻译|输入|转录|将|把|从"
)
_WRITES = (
    r"\b(?:generat|creat|export|output|produc|writ|sav|render|return|build|mak|download|deliver|emit|draw|design)\w*"
    r"|\b(?:to|into|as|in)\b|→|->|生成|导出|输出|保存|创建|制作|[转换][为成]"
)
_DIRECTION = re.compile(rf"(?P<reads>{_READS})|(?P<writes>{_WRITES})")
_FOLLOWS_INPUT = re.compile(
    r"(?:,? (?:or |and )?\w+){0,4} input\b|(?: files?)?[ -]?(?:to[ -]|into |→|->|转"
    r"|(?:/\w+ )?(?:process|manipulat|edit|analy[sz]|pars|transcri|extract|conver))"
)
_FOLLOWS_OUTPUT = re.compile(r" (?:output|export|report|generat|creat)")
_NAMES_FILES = re.compile(
    r"(?:[ ,/]+(?:or |and )?\w+)?? (?:files?|documents?|articles?)\b|(?:,? \w+){0,4} input\b|\s*文[件档]| (?:to|into) "
)
_LISTS_INPUTS = re.compile(
    r"support(?:s|ed)? (?:\w+ ){0,2}(?:formats?|types|files|inputs?)|input (?:formats?|files?|types)"
    r"|(?:formats?|types) supported|accept(?:s|ed) |支持的?(?:文件|输入)?(?:格式|类型)|输入格式"
)
_FILE = re.compile(r"(?<![\w*-])([\w*-]+)\.\w+$")
_NOT_THE_WORK = EVERYWHERE | {"git"}
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".xml", ".md", ".html")
_OUTPUT_FLAG = re.compile(r"-o|-O|--?(?:out|save|dest|export|download|to|config|log|env|filename)[\w-]*")
_INPUT_NAME = re.compile(r"\binput|=@|/path/to/")
_INPUT_FLAG = re.compile(r"-i|--(?:in|input|file|image|audio|video|pdf|source|src|ingest|import|upload)(?:[-_]\w+)?")
_MATERIAL_FLAG = re.compile(r"--(?:refs?|reference[\w-]*|batch|data|attach\w*|(?:voice|audio|text|input|data)[-_]file)")
_WRITING_STEP = re.compile(r"\b(?:screenshot|capture|record|export|download|save|creat|generat|init|new|render)")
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
            is_read = _is_input(skill.head, match.start(), match.end())
            if is_read or (is_read is None and family in ("table", "document")):
                families.add(family)
            elif is_read is False and family == "image":
                outputs.setdefault(".png", skill.cite_head(match[0]))
    for extension, evidence in _listed_inputs(skill, families):
        inputs.setdefault(extension, evidence)
    for extension, line, word, is_input in _in_commands(skill, families):
        if extension not in (known := inputs if is_input else outputs):
            known[extension] = skill.cite(line, word)
    for named, other in ((".png", ".jpg"), (".jpg", ".png")):  # Whatever takes one of these takes the other.
        if named in inputs:
            inputs.setdefault(other, inputs[named])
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
        is_input, family = _is_input(head, match.start(), match.end()), FAMILY_BY_EXTENSION[extension]
        # JSON, HTML and Markdown are what most tools speak, so it takes more for them to be a skill's input.
        is_common = match[2] and (family in ("text", "data") or extension == ".tex")
        is_file = _NAMES_FILES.match(head, match.end()) or head.endswith("from ", 0, match.start())
        if is_common and (not is_file or is_input is False):
            continue
        if is_input is None:
            is_input = family in ("table", "document") or not match[2]
        yield extension, match[0], is_input
    if (plain := re.search(r"\b(?:plain )?text(?= files?\b| or \w+ files)", head)) and _is_input(head, *plain.span()):
        yield ".txt", plain[0], True


def _is_input(text: str, start: int, end: int) -> bool | None:
    """By the verbs before a format in its sentence. None if there are none."""
    if _FOLLOWS_INPUT.match(text, end):
        return True
    if _FOLLOWS_OUTPUT.match(text, end) or re.search(r"-to-$", text[max(0, start - 4) : start]):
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
    for line in skill.prose if families else ():
        context = f"{line.section.rpartition(' > ')[2]} {line.lead[:80]} {line.lower}"
        may_list = "support" in context or "input" in context or "accept" in context or not context.isascii()
        if may_list and _LISTS_INPUTS.search(context) and not re.search("output|export|输出|导出", context):
            named = list(_formats(re.sub(r"https?://\S+|\b(?:but not|except)\b.*", "", line.lower)))
            if len(named) > 1 or len(line.text) < 100:  # Not one word in a long sentence.
                yield from ((extension, skill.cite(line, match[0])) for extension, match in named)


def _in_commands(skill: SkillSource, families: set[str]) -> Iterator[tuple[str, Line, str, bool]]:
    """The files in example commands. A command's first file is what it works on, unless a flag says otherwise."""
    own = {posixpath.basename(path) for path in skill.files}
    for command in skill.commands:
        if command.program in _NOT_THE_WORK and command not in skill.runs:
            continue
        is_first = command.program not in ("curl", "wget")
        is_own = command.program in skill.own_names or command in skill.runs
        for flag, word in pairwise(command.words):
            if "." not in word or len(word) >= 200 or "://" in word or word.rpartition("/")[2] in own:
                continue
            name = word.lower().rstrip(">]")
            extension = name[name.rindex(".") :]
            if not (family := FAMILY_BY_EXTENSION.get(extension)) or not (match := _FILE.search(name)):
                continue
            if _OUTPUT_FLAG.fullmatch(flag) or match[1].startswith(("out", "result")):
                if family != "data":
                    yield extension, command.line, word, False
                continue
            is_named_so = bool(_INPUT_FLAG.fullmatch(flag) or _INPUT_NAME.search(word))
            is_subject = family in families or (extension not in _SETTINGS and f" {extension[1:]} " in skill.head)
            is_plain = is_subject and is_first and (flag[0] != "-" or is_named_so)
            # The skill's own command needs no word of the format in the description.
            writes = any(map(_WRITING_STEP.match, filter(str.isalpha, command.words[1:4])))
            is_operand = is_first and flag[0] != "-" and not writes and not _WRITING_STEP.search(flag)
            is_given = is_own and family != "data" and bool(is_operand or _MATERIAL_FLAG.fullmatch(flag))
            is_given |= is_first and match[1] == "input" and extension not in _SETTINGS
            if is_plain or is_given or (is_named_so and (family in families or family in ("table", "document"))):
                yield extension, command.line, word, True
            is_first = False
