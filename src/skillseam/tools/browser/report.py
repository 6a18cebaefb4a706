"""What a browser call found, as a result. Whatever came from the page is marked as data."""

from dataclasses import dataclass, field

from skillseam.net.browser.reading import Words
from skillseam.net.untrusted import disarm, mark, mark_data
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted, one_line

_URL_CHARS = 2_000


@dataclass
class Report:
    url: str = ""
    title: str = ""
    status: int = 0
    words: Words = field(default_factory=lambda: Words("", ""))
    outline: str = ""
    unlisted: int = 0
    digest_outline: str = ""
    tabs: list[JsonObject] = field(default_factory=list)
    trail: list[JsonObject] = field(default_factory=list)
    blocked: list[JsonObject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: list[Artifact] = field(default_factory=list)
    is_file: bool = False
    screenshot: Artifact | None = None
    lack: ErrorInfo | None = None
    """Why there was no browser."""
    fault: SkillseamError | None = None

    def fail_to_open(self, fault: SkillseamError) -> None:
        self.fault = fault
        for entry in self.trail:
            entry["ok"] = False

    def fail_on_status(self) -> None:
        if self.status >= 400:
            message = msg("The site answered with the error status {status}.", self.status)
            fix = msg("Check the address. The page's own text may say more.")
            code = "provider_failed" if self.status >= 500 else "request_refused"
            code = "rate_limited" if self.status == 429 else code
            self.fault = SkillseamError("tool", code, message, fix, retryable=code != "request_refused")

    def result(self) -> ToolResult:
        data = {
            "url": one_line(self.url, _URL_CHARS),
            "title": self.title,
            "status": self.status,
            "mode": "fetch" if self.lack else "browser",
            "trail": self.trail,
            "tabs": self.tabs,
            "downloads": [file.name for file in self.files],
            "blocked": self.blocked,
            "warnings": self.warnings,
            "next": self.words.next_offset and {"offset": self.words.next_offset},
        }
        data = {key: value for key, value in data.items() if value} | {"text": self.words.text, "outline": self.outline}
        error = self.fault.error if self.fault else None
        return ToolResult(
            ok=error is None,
            summary=disarm(joined(" ", self._sentences())),
            structured_data=mark_data(data),
            artifacts=[*self.files, *([self.screenshot] if self.screenshot else [])],
            error=error and error.model_copy(update={"message": disarm(error.message), "fix": disarm(error.fix)}),
            retryable=bool(self.fault and self.fault.retryable),
            digest=self._digest(),
            render_hints=RenderHints(card="browser"),
        )

    def _steps(self) -> list[JsonObject]:
        return [entry for entry in self.trail if entry["action"] not in ("open", "fetch")]

    def _sentences(self) -> list[str]:
        """Ours alone: the page's title and words stay in the marked data."""
        steps, url = self._steps(), one_line(self.url, 150)
        said = [self.fault.error.message] if self.fault and not steps else []
        if steps:
            said.append(msg("Steps done: {n}.", sum(step["ok"] for step in steps)))
            said += [msg("The page is now {url}.", url)] if url else []
        elif not self.fault:
            said.append(msg("Fetched {url}.", url) if self.lack or self.is_file else msg("Opened {url}.", url))
        said += [msg("Saved {name}.", file.name) for file in self.files]
        if self.lack:
            said += [msg("This was a plain fetch with no browser, so no script ran."), self.lack.message, self.lack.fix]
        said.append(self.words.remark)
        if self.words.next_offset:
            said.append(msg("To read on, open it with the offset in `next`."))
        if self.unlisted:
            message = msg("The outline leaves out {elements}; `search` finds them.", counted(self.unlisted, "element"))
            said.append(message)
        if self.blocked:
            said.append(msg("Requests to {hosts} were blocked.", counted(len(self.blocked), "private host")))
        return list(filter(None, said))

    def _digest(self) -> str:
        own = [msg("There is no browser, so the page was only fetched.")] if self.lack else []
        own += [msg("Saved {name}.", file.name) for file in self.files[:3]]
        if done := [f"{step['action']} {step.get('target', '')}".strip() for step in self._steps() if step["ok"]]:
            own.append(disarm(one_line(msg("Done: {done}.", "; ".join(done)), 150)))
        room = 700 if self.digest_outline else 1_200
        page = [one_line(self.title, 80), one_line(joined(" ", self.warnings), 200), self.words.digest[:room]]
        return joined("\n", [*own, mark(joined("\n", filter(None, [*page, self.digest_outline])))])
