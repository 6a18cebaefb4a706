"""`skillseam doctor`: what works on this machine, and how to mend the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skillseam.cli import common
from skillseam.cli.common import AsJson

if TYPE_CHECKING:
    from skillseam.runtime import Runtime

_LOOKS = {"ok": ("✓", "green"), "limited": ("!", "yellow"), "broken": ("✗", "red")}


def doctor(as_json: AsJson = False) -> None:
    """Say what works on this machine, and how to mend the rest."""

    async def job(runtime: Runtime) -> int:
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        from skillseam.app.diagnosis import diagnose
        from skillseam.cli.cards import plain

        findings = [finding async for finding in diagnose(runtime.resources)]
        if as_json:
            common.print_json([finding.to_json() for finding in findings])
        else:
            table = Table.grid(padding=(0, 1))
            for no_wrap in (True, True, False):
                table.add_column(no_wrap=no_wrap, overflow="fold")
            for finding in findings:
                fix = plain(f"\nFix: {finding.fix}" if finding.fix else "", "cyan")
                table.add_row(Text(*_LOOKS[finding.state]), Text(finding.area, "bold"), plain(finding.message) + fix)
            Console().print(table)
        return common.EXIT_FAILED if any(finding.state == "broken" for finding in findings) else 0

    common.run(job)
