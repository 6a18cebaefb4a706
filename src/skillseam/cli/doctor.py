"""`skillseam doctor`: what works on this machine, and how to mend the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skillseam.cli import common
from skillseam.cli.common import AsJson
from skillseam.cli.terminal import print_json

if TYPE_CHECKING:
    from skillseam.runtime import Runtime

_INDENT = 11
_LOOKS = {"ok": ("✓", "green"), "limited": ("!", "yellow"), "broken": ("✗", "red")}


async def doctor(runtime: Runtime, as_json: AsJson = False) -> int:
    """Say what works on this machine, and how to mend the rest."""
    from rich.text import Text

    from skillseam.cli.cards import Fix, Hanging, page_console, plain
    from skillseam.cli.diagnosis import diagnose

    findings = [finding async for finding in diagnose(runtime)]
    if as_json:
        print_json([finding.to_json() for finding in findings])
    else:
        console = page_console()
        for finding in findings:
            label = Text.assemble(_LOOKS[finding.state], (f" {finding.area:{_INDENT - 2}}", "bold"))
            console.print(Hanging(label, plain(finding.message)))
            if finding.fix:
                console.print(Fix(finding.fix, _INDENT), crop=False)
    return common.EXIT_FAILED if any(finding.state == "broken" for finding in findings) else 0
