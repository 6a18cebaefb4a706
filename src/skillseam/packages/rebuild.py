"""Changes one skill's packages, an ecosystem at a time.

The skill's record is pointed at another build in one step. So a running command keeps what it has, and an interruption
loses nothing.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from skillseam.packages.build import Unreachable
from skillseam.packages.builds import Builds, locked, save_record
from skillseam.packages.disk import remove_unused_builds, still_retired
from skillseam.packages.ecosystems import ECOSYSTEMS
from skillseam.packages.inside.dialect import Installed, Package
from skillseam.packages.skill_packages import SkillPackages
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import joined, msg


async def install(before: SkillPackages, approved: Sequence[Package], builds: Builds) -> None:
    """Also leaves out what the skill has dropped. Only a package that the skill does not list raises if it fails."""
    failed: dict[Package, str] = {}
    unreached, any_reached = list[Unreachable](), False
    async with locked(Path(f"{before.folder}.lock"), builds.emit):
        # Programs come first, since the others may build on them.
        for name in sorted(ECOSYSTEMS, key=lambda name: not ECOSYSTEMS[name].holds_programs):
            packages = SkillPackages(before.folder, before.skill, before.system_path)
            if new := [one for one in approved if one.ecosystem == name and not packages.has(one)]:
                builds.emit(msg("Installing {value}", ", ".join(package.spec for package in new)))
            elif not approved and (dropped := packages.dropped(name)):
                builds.emit(msg("Removing {dropped}, which the skill no longer lists", ", ".join(dropped)))
            elif not packages.has_another_runtime(name):
                continue
            try:
                failed |= await _rebuild(packages, name, new, builds)
                any_reached = True
            except Unreachable as down:
                unreached.append(down)
    # The command may need only what did come. If not, its next run asks for the rest alone, and gets this error.
    for error in unreached:
        if not any_reached:
            raise error
        builds.emit(error.error.message)
    faults = {one: msg("{spec} could not be installed: {reason}", one.spec, why) for one, why in failed.items()}
    for fault in faults.values():
        builds.emit(fault)
    if fatal := [fault for package, fault in faults.items() if package not in before.listed]:
        fix = msg("Check the name and the version, and that your package index has it.")
        raise SkillseamError("skill" if before.skill else "tool", "dependency_missing", joined(" ", fatal), fix)


async def _rebuild(packages: SkillPackages, name: str, new: Sequence[Package], builds: Builds) -> dict[Package, str]:
    """Add these and leave out what the skill dropped. Gives those that failed, each with the reason."""
    old, ecosystem, runtimes = packages.installed[name], ECOSYSTEMS[name], packages.runtimes(name)
    wanted = list(dict.fromkeys([*new, *packages.retained(name)]))
    await asyncio.to_thread(remove_unused_builds, builds.root, builds.state)
    async with AsyncExitStack() as held:
        built = Installed()
        if wanted or (runtimes and ecosystem.always_there):
            # Alone in its build, a runtime has met no other package's code, and so may see the registry's credentials.
            base = await held.enter_async_context(builds.obtain(ECOSYSTEMS["conda"], runtimes)) if runtimes else None
            if base and base.failed:
                return dict.fromkeys(new, next(iter(base.failed.values())))
            built = await held.enter_async_context(builds.obtain(ecosystem, wanted, Path(base.build) if base else None))
        failed = {package: built.failed[package.spec] for package in new if package.spec in built.failed}
        record = old
        # Tidying alone must never cost the skill a package that it still needs.
        if len(failed) < len(new) or not built.failed:
            listed = {package.spec for package in packages.listed}
            retired = dict.fromkeys(map(str, packages.builds_of(name)), time.time())
            record = replace(
                built,
                additions=[spec for spec in built.specs if spec not in listed],
                resolved=old.resolved | built.resolved,
                runtimes=[package.spec for package in runtimes],
                retired=still_retired(old) | retired,
            )
        kept_failures = {spec: reason for spec, reason in old.failed.items() if spec not in record.specs}
        failures = kept_failures | {package.spec: reason for package, reason in failed.items()}
        hosts = {spec: old.hosts[spec] for spec in old.hosts.keys() - {package.spec for package in new}} | built.hosts
        packages.folder.mkdir(exist_ok=True)
        save_record(packages.folder, name, replace(record, failed=failures, hosts=hosts))
        return failed
