"""Tries each part on this machine. It downloads nothing, and sends a model nothing but one short greeting."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from typing import Literal

from skillseam.chat.shortlist import all_fit, offer_budget
from skillseam.llm.embedded.location import is_downloaded
from skillseam.net.browser.chromium import is_root, start_chromium
from skillseam.net.browser.locate import find_browser
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import Message, ModelRequest, ModelTraits, Recovered
from skillseam.protocol.shape import Shape
from skillseam.protocol.text import counted
from skillseam.runtime import Runtime
from skillseam.settings import DEFAULT_SCOPE

GREETING_SECONDS = 20
LOW_DISK_BYTES = 2 * 10**9
BLOCKED_SHOWN = 10
_PROGRAMS = {
    ("bash",): ("Skills' commands cannot run.", "Install bash."),
    ("git",): ("Skills that use git cannot run.", "Install git."),
    ("node",): ("Skills with Node scripts cannot run.", "Install Node.js."),
    ("npm",): ("Skills' Node packages cannot be installed.", "Install npm."),
    ("soffice", "libreoffice"): ("Formulas with no stored value are reported, not computed.", "Install LibreOffice."),
}


class Finding(Shape):
    area: str
    state: Literal["ok", "limited", "broken"]
    message: str
    fix: str = ""


async def diagnose(runtime: Runtime) -> AsyncIterator[Finding]:
    home = runtime.settings.home
    free = shutil.disk_usage(home).free
    low = free < LOW_DISK_BYTES
    message = f"{home}, with {free / 1e9:.0f} GB free."
    yield Finding(area="Home", state="limited" if low else "ok", message=message, fix="Free some space." if low else "")
    yield await _model(runtime)

    report = await runtime.sandbox.report()
    if report.enforced:
        tmp = "a private /tmp" if report.private_tmp else "TMPDIR and rewritten commands for /tmp (the weaker mode)"
        yield Finding(
            area="Sandbox", state="ok" if report.private_tmp else "limited", message=f"{report.backend}, with {tmp}."
        )
    else:
        yield Finding(area="Sandbox", state="limited", message="None holds here, so every command is asked for first.")
    for weakness in report.weaknesses:
        yield Finding(area="Sandbox", state="limited", message=weakness.message, fix=weakness.fix)

    environments = runtime.environments
    found = {names: any(environments.which(None, name) for name in names) for names in _PROGRAMS}
    if present := [names[0] for names in _PROGRAMS if found[names]]:
        yield Finding(area="Programs", state="ok", message=f"Commands can use {', '.join(present)}.")
    for names, (effect, fix) in _PROGRAMS.items():
        if not found[names]:
            yield Finding(area="Programs", state="limited", message=f"There is no {names[0]}. {effect}", fix=fix)

    yield await _browser(runtime)
    for fault in await runtime.seams.prepare_tools(DEFAULT_SCOPE):
        yield Finding(area="Tools", state="limited", message=fault.message, fix=fault.fix)

    async for finding in _skills(runtime):
        yield finding
    for fault in runtime.plugin_faults:
        yield Finding(area="Plugins", state="broken", message=fault.message, fix=fault.fix)


async def _model(runtime: Runtime) -> Finding:
    model = runtime.settings.model_of(None)
    try:
        service = runtime.seams.get_llm_service(DEFAULT_SCOPE, model)
        await service.traits(model)
        if model.startswith("local:"):
            if is_downloaded(model):
                return Finding(area="Model", state="ok", message=f"{model} is on this machine.")
            fix = "The first `skillseam ask` downloads it, and says its size first."
            return Finding(area="Model", state="limited", message=f"{model} is not on this machine yet.", fix=fix)
        async with asyncio.timeout(GREETING_SECONDS):
            async for chunk in service.stream(ModelRequest(model, [Message("user", "Reply with one word: OK")])):
                if isinstance(chunk, Recovered):
                    raise SkillseamError(**dict(chunk.error))
    except SkillseamError as fault:
        return Finding(area="Model", state="broken", message=f"{model}: {fault.error.message}", fix=fault.error.fix)
    except TimeoutError:
        message = f"{model} did not answer in {GREETING_SECONDS} s."
        return Finding(area="Model", state="broken", message=message, fix="Check its server and your network.")
    return Finding(area="Model", state="ok", message=f"{model} answers.")


async def _browser(runtime: Runtime) -> Finding:
    try:
        program = find_browser(runtime.settings.browser_path)
        async with start_chromium(program, None) as chromium:
            version, sandboxed = chromium.version, chromium.sandboxed
    except SkillseamError as fault:
        message = f"{fault.error.message} Pages are only fetched: no script runs, and nothing can be clicked."
        return Finding(area="Browser", state="limited", message=message, fix=fault.error.fix)
    if sandboxed:
        return Finding(area="Browser", state="ok", message=f"{program} {version} starts, with its own sandbox.")
    if is_root():
        fix = "Run skillseam as a user other than root."
    else:
        fix = "Allow it user namespaces, or install Google Chrome or your system's chromium-sandbox package."
    message = f"{program} {version} starts, but only without its own sandbox."
    return Finding(area="Browser", state="limited", message=message, fix=fix)


async def _skills(runtime: Runtime) -> AsyncIterator[Finding]:
    statuses = [status for status in await runtime.skill_admin().statuses() if status.enabled]
    blocked = [status for status in statuses if status.preflight.blockers]
    yield Finding(area="Skills", state="ok", message=f"{len(statuses) - len(blocked)} of {len(statuses)} are ready.")
    for status in blocked[:BLOCKED_SHOWN]:
        problem = status.preflight.blockers[0]
        yield Finding(area="Skills", state="limited", message=problem.message, fix=status.fix_for(problem))
    if len(blocked) > BLOCKED_SHOWN:
        message = f"Also blocked: {counted(len(blocked) - BLOCKED_SHOWN, 'other skill')}."
        yield Finding(area="Skills", state="limited", message=message, fix="`skillseam skills list` shows them all.")
    for failure in (await asyncio.to_thread(runtime.library.scan)).failures:
        yield Finding(
            area="Skills", state="limited", message=f"{failure.path}: {failure.error.message}", fix=failure.error.fix
        )
    offered = [status.capability for status in statuses if status.capability.model_invocable]
    if not all_fit(offered, offer_budget(await _traits(runtime))):
        yield _routing_model()


async def _traits(runtime: Runtime) -> ModelTraits | None:
    model = runtime.settings.model_of(None)
    try:
        return await runtime.seams.get_llm_service(DEFAULT_SCOPE, model).traits(model)
    except SkillseamError:
        return None


def _routing_model() -> Finding:
    from huggingface_hub import try_to_load_from_cache

    from skillseam.skills.ranking.encoder import MODEL, MODEL_FILES

    if all(isinstance(try_to_load_from_cache(MODEL, name), str) for name in MODEL_FILES):
        return Finding(area="Routing", state="ok", message=f"{MODEL} is on this machine, so skills match by meaning.")
    message = f"There are too many skills to offer all. Without {MODEL}, they match by words alone."
    fix = "The next turn starts to download it. `skillseam skills route hello` does so now, and waits."
    return Finding(area="Routing", state="limited", message=message, fix=fix)
