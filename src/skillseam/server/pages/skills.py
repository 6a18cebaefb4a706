"""The Skills page: the list, and one skill. With `part`, a route draws only what a script puts in place."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from skillseam.protocol.capability import Need
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.preflight import Problem
from skillseam.server.api.skills import Key, TheSearch, list_skills, setup_job
from skillseam.server.api.skills_shapes import SkillDetail, detail_of
from skillseam.server.dependencies import TheRuntime, Viewer
from skillseam.server.rendering.templates import page

PAGE_LENGTH = 40

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Trouble:
    problem: Problem
    need: Need | None
    """The one that it is about, so that the page can offer a field or a button."""


@router.get("/skills")
async def skills_page(
    request: Request,
    *,
    runtime: TheRuntime,
    user: Viewer,
    search: TheSearch,
    offset: Annotated[int, Query(ge=0)] = 0,
    part: Literal["list", "states", "find"] | None = None,
) -> Response:
    context: dict[str, Any] = {"search": search, "q": search.words.strip(), "admin": runtime.stores.is_admin(user)}
    if part == "states":
        counts = await runtime.skill_index.counts(user, replace(search, state=None))
        return page(request, "skills/states.html", counts=counts, **context)
    if part == "find":
        return page(request, "skills/elsewhere.html", **context)
    found = await list_skills(runtime, user, search, PAGE_LENGTH, offset)
    if offset and not found.skills:  # The list has shrunk.
        offset = max(found.total - 1, 0) // PAGE_LENGTH * PAGE_LENGTH
        found = await list_skills(runtime, user, search, PAGE_LENGTH, offset)
    context |= {"found": found, "offset": offset, "step": PAGE_LENGTH, "at": partial(_list_address, request)}
    return page(request, "skills/list.html" if part else "skills/index.html", counts=None, **context)


@router.get("/skills/{key}")
async def skill_page(
    request: Request, *, runtime: TheRuntime, user: Viewer, key: Key, part: Literal["skill"] | None = None
) -> Response:
    template, admin = "skills/skill.html" if part else "skills/detail.html", runtime.stores.is_admin(user)
    try:
        skill = await detail_of(runtime, user, key)
    except SkillseamError as fault:
        if fault.error.code != "skill_not_visible":
            raise
        return page(request, template, status=200 if part else 404, skill=None, key=key)
    troubles = [Trouble(problem, _need_of(problem, skill)) for problem in skill.preflight.problems]
    setup = runtime.jobs.report(setup_job(user, skill.skill_key))
    return page(request, template, skill=skill, key=skill.skill_key, admin=admin, troubles=troubles, setup=setup)


def _need_of(problem: Problem, skill: SkillDetail) -> Need | None:
    """One line may be the evidence of several needs. The problem's is the one that its message names first."""
    said = problem.message.removeprefix(skill.skill_key)
    named = [need for need in skill.needs if need.evidence == problem.evidence and need.name in said]
    return min(named, key=lambda need: (said.index(need.name), -len(need.name)), default=None)


def _list_address(request: Request, offset: int) -> str:
    kept = {name: value for name, value in request.query_params.items() if name != "part"}
    return f"/skills?{urlencode(kept | {'offset': offset})}"
