"""A skill as extractors see it. Each view is computed once and shared."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import Any

from skillseam.protocol.capability import Evidence
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.skills.folder import SkillFolder, read_text
from skillseam.skills.frontmatter import parse_skill_text
from skillseam.skills.infer.commands import commands_in_text
from skillseam.skills.infer.installs import Install, installs_in_lines
from skillseam.skills.infer.lines import Line, cite, first_paragraph, plain_line, read_lines
from skillseam.skills.infer.names import words
from skillseam.skills.infer.scripts import Script, read_scripts
from skillseam.skills.infer.shell import Command
from skillseam.skills.manifest.values import plain_key
from skillseam.skills.plain_yaml import YamlError, load_yaml

_DIALECT_KEYS = frozenset({"requires", "primaryEnv", "install", "os", "skillKey", "bins", "always", "envVars"})
_FILE_COMMANDS = words("cat chmod cp ls ln mv rm echo source . git grep head sed vim nano")
_PATH = re.compile(r"[\w./-]+", re.ASCII)
_NOT_FOR = re.compile(r"\b(?:do not|don't|never|not) (?:use|trigger|for)\b.*?(?:\. |$)|不(?:要用于|适用)[^。]*")


class SkillSource:
    def __init__(self, folder: SkillFolder) -> None:
        self.folder = folder.path
        self.main = folder.main
        self.files = dict.fromkeys(folder.files).keys()
        """Relative paths, in order."""
        text = read_text(self.folder / self.main)
        document = parse_skill_text(text)
        self.warnings = document.warnings
        self.front = document.front
        """The frontmatter, with top-level keys in lower case and every scalar as a string."""
        self.front_lines = text.split("\n", document.body_line)[: document.body_line - 1]
        self.body = document.body
        self.lines: list[Line] = read_lines(document.body, document.body_line)
        """The body's lines that are not empty."""
        if isinstance(metadata := self.front.get("metadata"), str) and metadata.lstrip().startswith("{"):
            try:
                self.front["metadata"] = load_yaml(metadata)
            except YamlError:
                self.warnings.append(msg("`metadata` is a string that is not valid JSON, so it is left out."))
        self.name = self.front_text("name") or self.folder.name
        self.description, self.description_evidence = self._describe()
        if "\ufffd" in text:
            self.warnings.append(msg("{main} has characters that cannot be read. Save it as UTF-8.", self.main))

    def read(self, path: str) -> str:
        """One of the skill's files; empty if it is missing, too large or not text."""
        try:
            return read_text(self.folder / path) if path in self.files else ""
        except SkillseamError:
            return ""

    def front_text(self, key: str) -> str:
        value = self.front.get(key)
        value = " ".join(item for item in value if isinstance(item, str)) if isinstance(value, list) else value
        return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", value).split()) if isinstance(value, str) else ""

    def cite(self, place: Line | Command, word: str = "") -> Evidence:
        line = place.line if isinstance(place, Command) else place
        return cite(self.main, line.number, line.text, word)

    def cite_front(self, key: str, word: str = "") -> Evidence:
        """The frontmatter's line that holds `word`, looking from the line of `key` on."""
        lines = [line.lower() for line in self.front_lines] or [""]
        key_pattern = re.compile(rf"(?:^|[\s{{,])[\"']?{re.escape(key.lower())}[\"']?\s*[:：]")
        start = next((n for n, line in enumerate(lines) if key_pattern.search(line)), 0)
        number = next((n for n in range(start, len(lines)) if word.lower() in lines[n]), start)
        return cite(self.main, number + 1, (self.front_lines or [""])[number], word or key)

    def cite_script(self, script: Script) -> Evidence:
        lines = self.mentions.get(script.path)
        return self.cite(lines[0], script.path) if lines else script.cite(1)

    def cite_head(self, word: str) -> Evidence:
        """The line of the description, or else of the name, that holds this word."""
        if word not in self.description.lower() and "name" in self.front:
            return self.cite_front("name")
        return self.cite_front("description", word) if "description" in self.front else self.description_evidence

    @cached_property
    def head(self) -> str:
        """The name and the description in lower case, without links, and without what the skill is not for."""
        description = re.sub(r"https?://\S+", " ", self.description[:2000].lower())
        return f"{re.sub(r'[-_.]', ' ', self.name[:200].lower())}. {_NOT_FOR.sub('', description)}"

    @cached_property
    def namespaces(self) -> list[dict[str, Any]]:
        """The maps that may hold another product's metadata, whatever the product calls itself."""
        metadata = self.front.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        nested = [value for key, value in (self.front | metadata).items() if key not in ("skillseam", "metadata")]
        spaces = [value for value in nested if isinstance(value, dict) and _DIALECT_KEYS & value.keys()]
        return [*spaces, metadata, self.front]

    @cached_property
    def plain_namespaces(self) -> list[dict[str, Any]]:
        """The same, with each key in one spelling."""
        return [{plain_key(key): value for key, value in space.items()} for space in self.namespaces]

    @cached_property
    def prose(self) -> list[Line]:
        return [line for line in self.lines if line.language is None]

    @cached_property
    def _lower_body(self) -> str:
        return "\n".join([line.lower for line in self.lines])

    @cached_property
    def _line_ends(self) -> list[int]:
        """In `_lower_body`, past each line's break."""
        return list(accumulate([len(line.lower) + 1 for line in self.lines])) or [0]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The body's words, in lower case."""
        return frozenset(re.findall(r"[a-z][a-z0-9]+", self._lower_body))

    @cached_property
    def commands(self) -> list[Command]:
        """The shell commands that the text shows."""
        return commands_in_text(self.lines, self.files, self.own_names)

    @cached_property
    def own_names(self) -> frozenset[str]:
        """What its own program or slash command would be called."""
        names = {name.lower() for name in (self.name, self.folder.name)}
        return frozenset(form for name in names for form in (name, f"/{name}", re.sub(r"-(?:cli|skill)$", "", name)))

    @cached_property
    def scripts(self) -> dict[str, Script]:
        return read_scripts(self.files, self.read)

    @cached_property
    def _scripts_by_name(self) -> dict[str, list[Script]]:
        by_name: dict[str, list[Script]] = {}
        for script in self.scripts.values():
            by_name.setdefault(script.name, []).append(script)
        return by_name

    def script_named(self, word: str) -> Script | None:
        """The script that a path means, however the path spells the skill's folder."""
        candidates = self._scripts_by_name.get(word.rpartition("/")[2])
        if not candidates or len(candidates) == 1:
            return candidates[0] if candidates else None
        exact = [script for script in candidates if f"/{word}".endswith(f"/{script.path}")]
        return max(exact, key=lambda script: len(script.path)) if exact else candidates[0]

    @cached_property
    def runs(self) -> dict[Command, Script]:
        """The commands that run a script, directly or through a launcher."""
        runs = {}
        for command in self.commands if self.scripts else ():
            words = () if command.program in _FILE_COMMANDS else command.words[:5]
            if script := next(filter(None, map(self.script_named, words)), None):
                runs[command] = script
        return runs

    @cached_property
    def mentions(self) -> dict[str, list[Line]]:
        """By script, the lines that name it."""
        found: dict[str, list[Line]] = {}
        for line in self.lines_with(*map(str.lower, self._scripts_by_name)):
            paths = {word.rstrip(".") for word in _PATH.findall(line.text) if "." in word or "/" in word}
            for script in filter(None, map(self.script_named, paths)):
                found.setdefault(script.path, []).append(line)
        return found

    @cached_property
    def installs(self) -> list[tuple[Line, Install]]:
        """What the text tells the reader to install."""
        front = [plain_line(self.front_lines, row) for row in range(len(self.front_lines))]
        return list(installs_in_lines(front + self.lines))

    def lines_with(self, *parts: str) -> list[Line]:
        """The lines that hold any of these lower-case strings: a quick sieve before a pattern."""
        found, find, ends = set(), self._lower_body.find, self._line_ends
        for part in parts:
            position = find(part)
            while 0 <= position < ends[-1]:
                found.add(index := bisect_right(ends, position))
                position = find(part, ends[index])
        return [self.lines[index] for index in sorted(found)]

    def code_blocks(self, *languages: str) -> list[Line]:
        return [line for line in self.lines if line.language in languages]

    def _describe(self) -> tuple[str, Evidence]:
        key = next((key for key in ("description", "summary", "desc") if self.front_text(key)), None)
        if key != "description" and self.front:
            by_key = msg("There is no `description`, so `{key}` stands in for it.", key)
            self.warnings.append(by_key if key else msg("There is no `description`, so the text stands in for it."))
        if key:
            description, evidence = self.front_text(key), self.cite_front(key)
        elif paragraph := first_paragraph(self.lines):
            description, evidence = paragraph[0], self.cite(paragraph[1])
        else:
            description, evidence = re.sub(r"[-_]", " ", self.name), cite(self.main, 1, "")
        return " ".join(filter(None, [description, self.front_text("when_to_use")])), evidence
