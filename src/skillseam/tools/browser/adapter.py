"""The browser adapter: opens the address that a browser skill was given."""

from skillseam.net.browser.addresses import addresses_in, whole_address
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import latest_message
from skillseam.protocol.messages import msg
from skillseam.protocol.preflight import Problem
from skillseam.protocol.result import ToolResult
from skillseam.seams.adapters import as_problem, bad_input
from skillseam.seams.context import CallContext, SkillRequest
from skillseam.tools.shell.adapter import CommandAdapter

TOOL = "browser_open_url"


class BrowserAdapter:
    id = "skillseam:browser"

    def takes(self, request: SkillRequest) -> bool:
        """Unless the request is for one of the skill's own scripts."""
        return request.capability.skill_type == "browser" and not CommandAdapter().takes(request)

    def check(self, context: CallContext, request: SkillRequest) -> list[Problem]:
        given = request.input.get("url")
        if given is None:
            return []
        if not isinstance(given, str):
            message = msg("`url` must be one web address.")
            return [bad_input(message, msg("Give it as text, such as https://example.com."))]
        try:
            whole_address(given)
        except SkillseamError as fault:
            return [as_problem(fault)]
        return []

    async def run(self, context: CallContext, request: SkillRequest) -> ToolResult | None:
        url = request.input.get("url") or _mentioned(context, request)
        if not url or not context.tools.get(TOOL):
            return None
        return await context.call_tool(TOOL, {"url": url, "search": request.input.get("search")})


def _mentioned(context: CallContext, request: SkillRequest) -> str | None:
    """The first address in the skill's arguments, or else in the user's message."""
    message = latest_message(context.events)
    return next(iter(addresses_in(f"{request.input.get('arguments', '')}\n{message.text if message else ''}")), None)
