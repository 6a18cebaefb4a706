"""Runs one search at one service."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from skillseam.net.fetch import Request, fetch, same_site, target_of
from skillseam.net.hosts import PRIVATE, Rule
from skillseam.net.search.shapes import Busy, Found, Hit, Query, Service
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

MAX_WAIT_SECONDS = 10
_ATTEMPTS = 3
_LONGEST_URL = 2000


async def search(service: Service, query: Query, emit: Callable[[str], None]) -> Found:
    backend, request = service.backend, service.backend.request(service, query)
    # The user chose this address, so it needs no grant, and may be on their own network.
    target = target_of(request.url)
    rule, waited = Rule([PRIVATE + target.authority, PRIVATE + replace(target, port=443).authority]), 0.0
    if service.public_only:
        rule = Rule(any_public=True)
    for attempts_left in reversed(range(_ATTEMPTS)):
        response = await fetch(request, rule, redirect=_within_site)
        body = response.json()
        try:
            found = backend.read(service, query, response, body if isinstance(body, dict) else {})
        except Busy as busy:
            wait = busy.seconds
            if wait is None or not attempts_left or not (waited := waited + wait) <= MAX_WAIT_SECONDS:
                break
            emit(msg("{title} asks for a wait of {n:.0f} s.", backend.title, wait))
            await asyncio.sleep(wait)
        else:
            hits = {hit.url: hit for hit in found.hits if _is_wanted(hit, query)}
            return replace(found, hits=list(hits.values())[: query.count])
    fix = msg("Try again in {n:.0f} seconds.", wait) if wait else msg("Try again later.")
    message = msg("{title} gets too many searches just now.", backend.title)
    raise SkillseamError("provider", "rate_limited", message, fix, True)


def _within_site(request: Request, url: str) -> Request | None:
    return replace(request, url=url) if same_site(request.url, url) else None


def _is_wanted(hit: Hit, query: Query) -> bool:
    """Only plain web addresses become links. Domains are checked again, as some engines ignore `site:`."""
    try:
        host = target_of(hit.url).host
    except SkillseamError:
        return False
    if len(hit.url) > _LONGEST_URL or not hit.url.isprintable():
        return False
    return (not query.domains or _is_under(host, query.domains)) and not _is_under(host, query.exclude_domains)


def _is_under(host: str, domains: Sequence[str]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)
