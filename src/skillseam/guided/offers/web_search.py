"""`web_search` for a small model: it writes a few words, once."""

from skillseam.guided.offers.situation import TEXT, Situation, needed
from skillseam.net.search.setup import BUNDLED_ORIGIN, is_served
from skillseam.protocol.model import ToolSchema
from skillseam.seams.definitions import function_schema
from skillseam.tools.search.adapter import SEARCH_TOOL

_SCHEMA = function_schema(SEARCH_TOOL, "Search the web for a few key words.", {"query": TEXT}, ["query"])


def offer(situation: Situation) -> list[ToolSchema]:
    if any(not result.ok or result.render_hints.card == "search" for result in situation.results):
        return []
    if situation.skill and is_served(situation.skill):
        just_loaded = any(result.skill_type == "search" for result in situation.results)
        return [needed(_SCHEMA) if just_loaded else _SCHEMA]
    fits_best = any(skill.origin == BUNDLED_ORIGIN for skill in situation.candidates[:1])
    return [_SCHEMA] if fits_best and not situation.attachments else []
