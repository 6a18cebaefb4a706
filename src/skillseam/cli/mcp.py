"""`skillseam mcp`: skills, the sandbox and the readers, for any MCP host."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from skillseam.cli import common
from skillseam.cli.common import Agent, WorkspaceFolder, Yes
from skillseam.cli.terminal import at_terminal

if TYPE_CHECKING:
    from skillseam.runtime import Runtime


def mcp(workspace: WorkspaceFolder = None, agent: Agent = None, yes: Yes = False) -> None:
    """Serve skills and tools to an MCP host, over standard input and output."""
    if at_terminal():
        print("Waiting for an MCP host. Add `skillseam mcp` to a host's servers; Ctrl-C stops this.", file=sys.stderr)
    # Before any plugin loads: whatever else prints, in this process or a child, then goes to standard error.
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)

    async def job(runtime: Runtime) -> None:
        from skillseam.mcp_server.stdio import serve
        from skillseam.mcp_server.workbench import Workbench

        await serve(Workbench(runtime.calls, runtime.settings.scope_of(agent), workspace, yes), wire)

    common.run(job, project=workspace)
