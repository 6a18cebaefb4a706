"""One attempt to fill a fresh folder with packages, and the sandboxed commands that it takes."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillseam.net.hosts import PRIVATE
from skillseam.packages.inside.dialect import Package
from skillseam.packages.inside.reports import MARK
from skillseam.packages.registries import HOSTS_VARIABLE, Registry, git_host, hide_credentials
from skillseam.packages.variables import plain_variables, proxy_variables
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.sandbox.limits import LIMIT_NAMES, explain
from skillseam.sandbox.protocol import Access, Command, Sandbox, Stream

TIMEOUT_SECONDS = 1800
_KEPT_OUTPUT_BYTES = 64_000
_MAX_REASON_LENGTH = 500
_MAX_REDIRECTED_HOSTS = 3
_UNREACHABLE = re.compile(
    r"error sending request|dns error|tunnel error|invalid peer certificate|status server error"
    r"|code (ECONN\w+|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|E50\d|\w*CERT\w*|UNABLE_TO_\w+)"
    r"|Failed to fetch \S+ +(?:Could not|Unable to|Connection|Temporary|Invalid response|50\d)|Request failed after"
)
_NOISE = re.compile(
    rf"{MARK}|Using |Resolved |Downloading |Downloaded |Prepared |Building |npm warn|.*complete log of this run"
)


class Unreachable(SkillseamError):
    """A registry is down, which is no package's fault."""


@dataclass
class Build:
    """Steps that run no package's code get the shared cache and the registries' credentials. No other step does."""

    sandbox: Sandbox
    folder: Path
    scratch: Path
    """Private to this build, and deleted after it."""
    shared_cache: Path
    state: Path
    """All of our state, which stays hidden."""
    emit: Callable[[str], None]
    confined: bool
    base: Path | None = None
    """A build with its runtime, where that is not the machine's."""
    granted: Sequence[str] = ()
    """The hosts that the packages' own code may download from."""
    kept: list[Package] = field(default_factory=list)
    failed: dict[Package, str] = field(default_factory=dict)
    hosts: dict[Package, list[str]] = field(default_factory=dict)
    """Those that each was built with, or failed for want of."""
    versions: dict[str, str] = field(default_factory=dict)
    import_errors: dict[str, str] = field(default_factory=dict)
    is_whole: bool = True
    """If not, it serves the skill that asked for it and no other."""
    output: str = ""
    """The end of what the last step printed."""
    refused_hosts: Sequence[str] = ()
    """Those of the last step."""
    reported: dict[str, Any] = field(default_factory=dict)
    """What our own steps told of themselves."""
    _tenths_told: int = -1
    _redirected_to: list[str] = field(default_factory=list)

    @property
    def search_path(self) -> str:
        return os.pathsep.join(
            map(str, [*([self.base / "programs"] if self.base else []), *self.sandbox.system_path()])
        )

    def side(self, trusted: bool) -> Path:
        """The home, /tmp and cache of one kind of step, which the other kind never sees."""
        folder = self.scratch / ("trusted" if trusted else "packages")
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        return folder

    def cache(self, trusted: bool) -> Path:
        return self.shared_cache if trusted else self.side(trusted) / "cache"

    async def keep_what_goes_together(
        self, wanted: Sequence[Package], fault_of: Callable[[Sequence[Package]], Awaitable[str | None]]
    ) -> None:
        """Of two that conflict, the earlier one stays."""
        if (fault := await fault_of(wanted)) is None:
            self.kept += wanted
            return
        for package in wanted:
            if reason := fault if len(wanted) == 1 else await fault_of([*self.kept, package]):
                self.failed[package] = reason
            else:
                self.kept.append(package)

    def give_up(self, reason: str) -> None:
        self.failed |= dict.fromkeys(self.kept, reason)
        self.kept.clear()

    async def run(
        self,
        argv: Sequence[object],
        registry: Registry | None,
        *,
        trusted: bool,
        read: Sequence[Path] = (),
        may_follow: Callable[[str], bool] = lambda host: False,
        from_git: Sequence[Package] = (),
        seconds: float = TIMEOUT_SECONDS,
    ) -> str | None:
        """Give the reason for a failure, or None. `may_follow` admits hosts that a mirror redirects to."""
        side, output = self.side(trusted), bytearray()
        self.cache(trusted).mkdir(parents=True, exist_ok=True)

        def collect(_: Stream, data: bytes) -> None:
            unread = output.rfind(b"\n") + 1
            output.extend(data)
            for line in re.findall(rf"(?m)^{MARK}(.*)\n", output[unread:].decode(errors="replace")) if trusted else ():
                self._take_report(json.loads(line))
            del output[:-_KEPT_OUTPUT_BYTES]
            for line in re.findall(r"(?m)^\s*((?:Downloading|Building) .*)$", data.decode(errors="replace")):
                self.emit(hide_credentials(line))

        variables = plain_variables(side) | {"PATH": self.search_path, "NO_COLOR": "1", "PUPPETEER_SKIP_DOWNLOAD": "1"}
        granted = [*self._redirected_to, *(git_host(package) for package in from_git if package.site)]
        granted += () if trusted else self.granted
        access = Access(
            read=[*read, *([self.base] if self.base else ()), *(registry.read if registry else ())],
            write=[self.folder, side, self.cache(trusted)],
            hidden=[self.state],
            tmp=side / "tmp",
            # The user chose the registry, and a mirror is often on their own network.
            hosts=[*(PRIVATE + host for host in registry.hosts), *granted] if registry else (),
            proxies=registry.proxies if registry else {},
        )
        variables |= registry.variables if registry else {}
        variables |= {} if self.confined else proxy_variables(access.proxies)
        words = [str(word) for word in argv]
        command = Command(words, self.folder, variables, access, seconds, unconfined=not self.confined)
        outcome = await self.sandbox.run(command, collect)
        self.refused_hosts = outcome.refused_hosts
        self.output = text = hide_credentials(output.decode(errors="replace"))
        if outcome.exit_code == 0 and not outcome.stopped_by:
            return None
        if outcome.shortage:  # No package's fault, so it is not recorded against one.
            error = explain(outcome.shortage)
            message = msg("The install was stopped. {message}", error.message)
            fix = msg("Free some space on that disk, and try again.")
            raise SkillseamError("skill", error.code, message, fix, retryable=True)
        refused = [host for host in outcome.refused_hosts if host not in self._redirected_to]
        further = [host for host in refused if may_follow(host.removeprefix(PRIVATE))]
        if further and len(self._redirected_to) < _MAX_REDIRECTED_HOSTS:
            self._redirected_to += further
            return await self.run(argv, registry, trusted=trusted, read=read, may_follow=may_follow, from_git=from_git)
        if outcome.refused_hosts:
            hosts = ", ".join(host.removeprefix(PRIVATE) for host in outcome.refused_hosts)
            said = msg("It downloads from {hosts}, which is not your registry. Set {variable} to allow that.")
            return said.format(hosts, HOSTS_VARIABLE)
        if outcome.stopped_by:
            return msg("The install was stopped at the sandbox's {stopped_by} limit.", LIMIT_NAMES[outcome.stopped_by])
        if trusted and registry and _UNREACHABLE.search(text):
            message = msg("The package registry {address} cannot be reached: {reason}", registry.address, _reason(text))
            fix = msg(
                "Check the network, and the mirror, proxy and certificates in your pip, uv, npm, conda or apt settings."
            )
            raise Unreachable("skill", "dependency_missing", message, fix, retryable=True)
        return _reason(text) or msg("The installer ended with code {exit_code}.", outcome.exit_code)

    def _take_report(self, fields: dict[str, Any]) -> None:
        self.reported |= fields
        if (
            "done" in fields
            and fields["size"]
            and (tenths := fields["done"] * 10 // fields["size"]) > self._tenths_told
        ):
            self._tenths_told = tenths
            self.emit(msg("Downloaded {done} of {size} MB", megabytes(fields["done"]), megabytes(fields["size"])))


def megabytes(size: int) -> int:
    return -(-size // 1_000_000)


def _reason(output: str) -> str:
    lines = (re.sub(r"^(npm (error|ERR!)|error:|[\s×│├╰─▶]+)\s*", "", line) for line in output.splitlines())
    text = " ".join(" ".join(line for line in lines if not _NOISE.match(line)).split())
    half = _MAX_REASON_LENGTH // 2
    return text if len(text) <= _MAX_REASON_LENGTH else f"{text[:half]} … {text[-half:]}"
