"""The `skillseam skills` commands that record a decision: on or off, keys, grants and waivers."""

import sys
from getpass import getpass
from typing import Annotated

import typer

from skillseam.cli import common
from skillseam.cli.common import AsJson, Runtime, SkillKey, User, print_table
from skillseam.cli.terminal import blocking_read, print_json
from skillseam.protocol.text import counted

Holder = Annotated[str, typer.Argument(metavar="KEY", help="A skill's key, or - for commands that act as no skill.")]
Variable = Annotated[str, typer.Argument(metavar="NAME", help="The variable, such as MAIL_TOKEN.")]
_PERMISSIONS = typer.Argument(
    metavar="KIND:TARGET...", help="Such as network:api.example.com, folder:~/data, env:TOKEN."
)


async def enable(runtime: Runtime, key: SkillKey, user: User = None) -> None:
    """Offer a skill again."""
    skill = await common.skill_admin(runtime, user).set_enabled(key, True)
    print(f"{skill.skill_key} is enabled from the next turn.")


async def disable(runtime: Runtime, key: SkillKey, user: User = None) -> None:
    """Neither offer a skill nor run it."""
    skill = await common.skill_admin(runtime, user).set_enabled(key, False)
    print(f"{skill.skill_key} is disabled from the next turn.")


async def set_variable(runtime: Runtime, key: SkillKey, name: Variable, user: User = None) -> None:
    """Save a variable for one skill. The value comes from a hidden prompt or standard input."""
    from skillseam.manage.skills.admin import MAX_VALUE_CHARACTERS, check_variable_name
    from skillseam.system.encoding import decode_text

    admin = common.skill_admin(runtime, user)
    skill = await admin.find(key)
    check_variable_name(name)
    with blocking_read():
        if sys.stdin and not sys.stdin.isatty():
            value = decode_text(sys.stdin.buffer.read(4 * MAX_VALUE_CHARACTERS + 8))[0]
        else:
            try:
                value = getpass(f"{name} for {skill.skill_key} (hidden): ") if sys.stdin else ""
            except EOFError:
                value = ""
    await admin.set_variable(key, name, value)
    print(f"Saved {name} for {skill.skill_key}.")


async def unset_variable(runtime: Runtime, key: SkillKey, name: Variable, user: User = None) -> None:
    """Remove a saved variable."""
    admin = common.skill_admin(runtime, user)
    was_saved = name in admin.variables(await admin.find(key))
    await admin.set_variable(key, name, None)
    print(f"Removed {name}." if was_saved else f"{name} was not saved for {key}.")


async def waive(
    runtime: Runtime,
    key: SkillKey,
    need: Annotated[str, typer.Argument(metavar="NEED", help="As `skills show` names it.")],
    user: User = None,
) -> None:
    """Let a skill run without something that it was thought to need."""
    from skillseam.protocol.errors import SkillseamError
    from skillseam.protocol.permission import Permission
    from skillseam.skills.preflight import all_needs

    admin = common.skill_admin(runtime, user)
    names = list(dict.fromkeys(known.name for known in all_needs(await admin.find(key))))
    if need not in names:
        fix = f"Name one of: {', '.join(names)}." if names else "It has no needs to waive."
        raise SkillseamError("skill", "invalid_input", f"{key} is not thought to need {need}.", fix)
    await admin.grant(key, [Permission(kind="waiver", target=need)])
    print(f"{key} runs without {need}. `skillseam skills revoke {key} waiver:{need}` takes that back.")


async def grant(
    runtime: Runtime, key: Holder, permissions: Annotated[list[str], _PERMISSIONS], user: User = None
) -> None:
    """Allow a skill something. That holds until it is revoked, or the skill's code changes."""
    from skillseam.protocol.permission import parse_permission

    parsed = [parse_permission(text) for text in permissions]
    await common.skill_admin(runtime, user).grant(key, parsed)
    print(f"{'Commands that act as no skill' if key == '-' else key} may now {'; '.join(map(str, parsed))}.")


async def revoke(
    runtime: Runtime, key: Holder, permissions: Annotated[list[str] | None, _PERMISSIONS] = None, user: User = None
) -> None:
    """Take back some of a skill's grants, or all of them."""
    from skillseam.protocol.permission import parse_permission

    admin = common.skill_admin(runtime, user)
    print(f"Revoked {counted(await admin.revoke(key, [parse_permission(t) for t in permissions or ()]), 'grant')}.")
    if any(configured for held in (await admin.grants(key)).values() for _, configured in held):
        print("Those under [grants] in config.toml still hold; remove them there.")


async def grants(
    runtime: Runtime,
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="Only this skill's.")] = None,
    as_json: AsJson = False,
    user: User = None,
) -> None:
    """List what each skill is allowed."""
    rows = [
        (holder, permission, "config.toml" if configured else "approved")
        for holder, held in (await common.skill_admin(runtime, user).grants(key)).items()
        for permission, configured in held
    ]
    if as_json:
        return print_json([{"skillKey": holder, **one.to_json(), "source": source} for holder, one, source in rows])
    table = [[holder, one.written, source] for holder, one, source in rows]
    return print_table(["Skill", "Permission", "From"], table, if_empty="Nothing is granted.")
