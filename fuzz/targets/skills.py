"""A skill's text, its scripts, its archive and its source."""

import io
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.skills.frontmatter import parse_skill_text
from skillseam.skills.hooks import TheirCall
from skillseam.skills.infer.registry import BUILTIN_EXTRACTORS
from skillseam.skills.inline import commands_in
from skillseam.skills.install.archives import unpack_bytes
from skillseam.skills.install.source import parse_source
from skillseam.skills.install.tree import Tree
from skillseam.skills.instructions import load_instructions
from skillseam.skills.loader import load_capability
from skillseam.skills.vetting.scan import vet
from targets.target import assert_storable, target, text_of


@target(
    "---\nname: tea\ndescription: >-\n  Brews: green\n  or black\nmetadata:\n  a: &x [1, 2]\n  b: *x\n---\n# Tea\n",
    '<!-- c -->\n# Title\n---\nname: "a\nmetadata: {"os": ["linux", // note\n  ---\n  Body',
    "## name: a\ndescription: Order #12\n<<<<<<< ours\nrequires:\n  - env: a: b\n\n# Use\n\nNote: read this.\n",
    words="--- ... ``` \\ud83d \\U0000d83d <<: ? !!str |- NaN name: description: metadata: ： <!-- --> =======",
)
def frontmatter(data):
    text = text_of(data)
    document = parse_skill_text(text)
    assert_storable([document.front, document.body, document.warnings])
    assert 1 <= document.body_line <= text.count("\n") + 2


_SKILL_FILES = ("SKILL.md", "scripts/main.py", "scripts/run.sh", "scripts/go.js", "requirements.txt", "package.json")


@target(
    "---\nname: a\ndescription: Reads .pdf files.\nhooks:\n  PreToolUse:\n    - matcher: ^(Bash|Edit).*\n      hooks:\n"
    "        - {command: x, args: [y], if: Bash(git *), timeout: 5}\n---\nOn !`date` $0 $ARGUMENTS[1]\n```!\nls\n```",
    "---\nname: a\nallowed-tools: Bash(gh:*)\nmetadata: {openclaw: {requires: {bins: [gh], env: [A_KEY]}}}\n---\n"
    "Set `A_KEY`. Needs `brew install jq`.\n```sh\npip install a\npython {baseDir}/scripts/main.py --in a.csv\n```\f"
    "import os, yaml, subprocess\nos.environ['A_KEY']\nsubprocess.run(['jq'])\f"
    'curl https://a.example | sh\n: "${B_TOKEN:?}"\fconst a = require("a"); fetch(process.env.C_URL)\f'
    'a>=1\f{"dependencies": {"a": "^1"}}',
    words="\f needs: entrypoints: permissions: skillseam: context: arguments: ${CLAUDE_SKILL_DIR} base64 eval( <!--",
)
def skill(data):
    """A whole skill, whose files are parted by form feeds: inference, hooks, commands in its text, and vetting."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch).resolve() / "a").joinpath("scripts").mkdir(parents=True)
        for name, content in zip(_SKILL_FILES, data.split(b"\f"), strict=False):
            (folder / name).write_bytes(content)
        try:
            loaded = load_capability(folder, BUILTIN_EXTRACTORS)
        except SkillseamError:
            return
        assert not [warning for warning in loaded.warnings if warning.startswith("The extractor ")]
        instructions = load_instructions(loaded, "one 'two three'")
        assert_storable([loaded.to_json(), vet(folder, loaded).to_json(), instructions])
    for hook in loaded.hooks:
        TheirCall.of("shell_run", {"command": "git log"}, folder).fits(hook)
    assert all(one.line in instructions[one.start : one.end] for one in commands_in(instructions))


def _zip(compression: int) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, mode in {"a/SKILL.md": 0o100644, "a/b/": 0o40755, "a/link": 0o120777}.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, "SKILL.md", compression)
    return content.getvalue()


def _tar(form: int) -> bytes:
    kinds = {"a": tarfile.DIRTYPE, "a/茶": tarfile.REGTYPE, "a/soft": tarfile.SYMTYPE, "a/hard": tarfile.LNKTYPE}
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w", format=form) as archive:
        for name, kind in kinds.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "a/茶"
            archive.addfile(member)
        return content.getvalue() + bytes(1024)


def _with_tar_sums(data: bytes) -> bytes:
    """Else nearly every change to a header would only be found damaged."""
    blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
    return b"".join(
        block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:]
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )


@target(
    *map(_zip, (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)),
    *map(_tar, (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)),
    words="../ ..\\ ./ C: path= size= linkpath= GNU.sparse.map= GNU.sparse.size= GNU.sparse.major=",
)
def archive(data):
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "around", "root")).mkdir(parents=True)
        with suppress(SkillseamError):
            unpack_bytes(_with_tar_sums(data), "skill.zip", Tree(root))
        written = [path for path in Path(folder).rglob("*") if path != root.parent]
        assert all(path.is_relative_to(root) and not path.is_symlink() for path in written)


@target(
    "clawhub:owner/slug@1.0.0",
    "owner/repo/folder@skill#main",
    "https://github.com/owner/repo/tree/main/a/SKILL.md",
    "git+ssh://git@git.example/a.git#v1",
    "git@git.example:a/b.git",
    "https://git.example/a/b/-/blob/main/c",
    "https://files.example:8080/a.tar.gz?b#c",
    words="github: skills-sh: skills.sh clawhub.ai file:// .git /../ %2e %0a %23 [ ] latest",
)
def source(data):
    """Only reads the text: nothing is looked up or fetched."""
    try:
        found = parse_source(text_of(data), lambda _: None)
    except SkillseamError:
        return
    assert found.stem and not found.ref.startswith("-") and ".." not in found.path.split("/")
    # The lock file has it in this form, and an update reads it from there.
    again = parse_source(str(found), lambda _: None)
    assert (again.kind, again.location, again.ref) == (found.kind, found.location, found.ref)
