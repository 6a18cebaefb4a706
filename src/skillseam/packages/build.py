"""One attempt to fill a fresh folder with packages, and the sandboxed commands that it takes."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillseam.net.hosts import PRIVATE
from skillseam.packages.inside.dialect import Package
from skillseam.packages.registries import HOSTS_VARIABLE, Registry, hide_credentials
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
)
_NOISE = re.compile(
    r"Using |Resolved |Downloading |Downloaded |Prepared |Building |npm warn|.*complete log of this run"
)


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
    kept: list[Package] = field(default_factory=list)
    failed: dict[Package, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    import_errors: dict[str, str] = field(default_factory=dict)
    _redirected_to: list[str] = field(default_factory=list)

    @property
    def search_path(self) -> str:
        return os.pathsep.join(map(str, self.sandbox.system_path()))

    def side(self, trusted: bool) -> Path:
        """The home, /tmp and cache of one kind of step, which the other kind never sees."""
        folder = self.scratch / ("trusted" if trusted else "packages")
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        return folder

    def cache(self, trusted: bool) -> Path:
        return self.shared_cache if trusted else self.side(trusted) / "cache"

    async def run(
        self,
        argv: Sequence[object],
        registry: Registry | None,
        *,
        trusted: bool,
        read: Sequence[Path] = (),
        may_follow: Callable[[str], bool] = lambda host: False,
    ) -> str | None:
        """Give the reason for a failure, or None. `may_follow` admits hosts that a mirror redirects to."""
        side, output = self.side(trusted), bytearray()
        self.cache(trusted).mkdir(parents=True, exist_ok=True)

        def collect(_: Stream, data: bytes) -> None:
            output.extend(data)
            del output[:-_KEPT_OUTPUT_BYTES]
            for line in re.findall(r"(?m)^\s*((?:Downloading|Building) .*)$", data.decode(errors="replace")):
                self.emit(hide_credentials(line))

        variables = plain_variables(side) | {"PATH": self.search_path, "NO_COLOR": "1"}
        access = Access(
            read=[*read, *(registry.read if registry else ())],
            write=[self.folder, side, self.cache(trusted)],
            hidden=[self.state],
            tmp=side / "tmp",
            # The user chose the registry, and a mirror is often on their own network.
            hosts=[*(PRIVATE + host for host in registry.hosts), *self._redirected_to] if registry else (),
            proxies=registry.proxies if registry else {},
        )
        variables |= registry.variables if registry else {}
        variables |= {} if self.confined else proxy_variables(access.proxies)
        words = [str(word) for word in argv]
        command = Command(words, self.folder, variables, access, TIMEOUT_SECONDS, unconfined=not self.confined)
        outcome = await self.sandbox.run(command, collect)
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
            return await self.run(argv, registry, trusted=trusted, read=read, may_follow=may_follow)
        if outcome.refused_hosts:
            hosts = ", ".join(host.removeprefix(PRIVATE) for host in outcome.refused_hosts)
            said = msg("It downloads from {hosts}, which is not your registry. Set {variable} to allow that.")
            return said.format(hosts, HOSTS_VARIABLE)
        if outcome.stopped_by:
            return msg("The install was stopped at the sandbox's {stopped_by} limit.", LIMIT_NAMES[outcome.stopped_by])
        text = hide_credentials(output.decode(errors="replace"))
        if trusted and registry and _UNREACHABLE.search(text):
            message = msg("The package registry {address} cannot be reached: {reason}", registry.address, _reason(text))
            fix = msg("Check the network, and the mirror, proxy and certificates in your pip, uv or npm settings.")
            raise SkillseamError("skill", "dependency_missing", message, fix, retryable=True)
        return _reason(text) or msg("The installer ended with code {exit_code}.", outcome.exit_code)


def _reason(output: str) -> str:
    lines = (re.sub(r"^(npm (error|ERR!)|error:|[\s×│├╰─▶]+)\s*", "", line) for line in output.splitlines())
    text = " ".join(" ".join(line for line in lines if not _NOISE.match(line)).split())
    half = _MAX_REASON_LENGTH // 2
    return text if len(text) <= _MAX_REASON_LENGTH else f"{text[:half]} … {text[-half:]}"
