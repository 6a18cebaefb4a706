"""A skill's keys in an HTTP request: put in by name, and only for the places that they may go to."""

import base64
import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from skillseam.net.fetch import same_site, target_of
from skillseam.net.hosts import PRIVATE, is_granted
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import Remedy, SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.permission import Permission
from skillseam.protocol.variables import is_secret, names_a_place
from skillseam.seams.context import CallContext
from skillseam.seams.masking import Masker
from skillseam.seams.ports import Secrets

_REFERENCE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
_UP_TO_THE_PATH = re.compile(r"(?:[^/?#]*://)?[^/?#]*")
_LOOKS_LIKE_A_KEY = re.compile(r"[A-Z0-9_]*(KEY|TOKEN|SECRET|PASSWORD)[A-Z0-9_]*")


def variables_of(context: CallContext, skill: Capability | None, secrets: Secrets) -> dict[str, str]:
    """Those saved for the skill, and those of the user's own that it is allowed."""
    return granted_variables(context, skill, secrets) | dict(secrets.for_skill(context.user, skill)) if skill else {}


def granted_variables(context: CallContext, skill: Capability | None, secrets: Secrets) -> dict[str, str]:
    """The user's own. From now on the secrets among them are masked."""
    allowed = {name: os.environ[name] for name in context.grants.targets(skill, "env") if _is_on_offer(name)}
    for name, value in allowed.items():
        if is_secret(name, value):
            secrets.also_mask(value, context.user, name)
    return allowed


class Keys:
    """Fills in `$NAME` and `${NAME}` for one request, and notes which were used."""

    def __init__(self, context: CallContext, secrets: Secrets) -> None:
        self._context, self._secrets = context, secrets
        self._values = variables_of(context, context.skill, secrets)
        needs = context.skill.needs_of("env") if context.skill else []
        self._needed = {name for need in needs for name in need.names}
        self.used: set[str] = set()
        self.unallowed: set[str] = set()
        """Needed by the skill and in the user's environment, but not yet allowed."""
        self._sent = Masker()

    def in_url(self, url: str) -> str:
        end = len(found[0]) if (found := _UP_TO_THE_PATH.match(url)) else 0
        for name in (match[1] or match[2] for match in _REFERENCE.finditer(url[:end])):
            if not names_a_place(name):  # A host's name is shown in questions, and told to name servers.
                message = msg("${name} cannot be part of a host's name.", name)
                raise SkillseamError("tool", "invalid_input", message, msg("Put a key in a header, or in the query."))
        start = self._filled(url[:end], lambda value: value.rstrip("/") if url[end:] else value)
        return start + self._filled(url[end:], lambda value: quote(value, safe=":"))

    def in_header(self, text: str) -> str:
        """`Basic user:password` is encoded here, since the model cannot encode what it does not see."""
        filled = self._filled(text, str)
        if not (filled.startswith("Basic ") and ":" in filled):
            return filled
        login = base64.b64encode(filled.removeprefix("Basic ").encode()).decode()
        return f"Basic {self._hidden(login) if filled != text else login}"

    def in_body(self, body: Any, media_type: str) -> Any:
        if isinstance(body, dict):
            return {key: self.in_body(value, "") for key, value in body.items()}
        if isinstance(body, list):
            return [self.in_body(item, "") for item in body]
        if not isinstance(body, str):
            return body
        if "json" in media_type:
            return self._filled(body, lambda value: json.dumps(value)[1:-1], in_prose=True)
        return self._filled(body, (lambda v: quote(v, safe="")) if "urlencoded" in media_type else str, in_prose=True)

    def are_in(self, data: bytes) -> bool:
        return bool(self._sent.masks_for(data.decode(errors="replace")))

    def approval_for(self, url: str) -> Permission | None:
        """What the user must still allow before the keys go there. A host's grant alone may be for mere reading."""
        if not self.used or is_own_address(self._context.skill, self._values, url):
            return None
        place = f"{urlsplit(url).scheme}://{target_of(url).grant.removeprefix(PRIVATE)}"
        permission = Permission(kind="env", target=f"{', '.join(sorted(self.used))} and send it to {place}")
        return None if self._context.grants.allows(self._context.skill, permission) else permission

    def _filled(self, text: str, encode: Callable[[str], str], *, in_prose: bool = False) -> str:
        def value_of(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            if name in self._values:
                if not is_secret(name, value := self._values[name].strip()):
                    return encode(value)
                self.used.add(name)
                return encode(self._hidden(value))
            if name in self._needed and may_ask_for(self._context, self._context.skill, name):
                self.unallowed.add(name)
            elif name in self._needed or (not in_prose and (match[1] or _LOOKS_LIKE_A_KEY.fullmatch(name))):
                raise self._missing(name)
            return match[0]  # Such as OData's $filter.

        return _REFERENCE.sub(value_of, text)

    def _hidden(self, form: str) -> str:
        self._secrets.also_mask(form, self._context.user)
        self._sent.add(form)
        return form

    def _missing(self, name: str) -> SkillseamError:
        if not (skill := self._context.skill):
            message = msg("This call acts as no skill, so it has no variable {name}.", name)
            fix = msg("Give `skill`: the one that the key is saved for.")
            return SkillseamError("tool", "env_missing", message, fix)
        fix = on_page(msg("Run `{command}`.", save_command(skill.skill_key, name)))
        remedy = Remedy(action="save_key", skill_key=skill.skill_key, names=(name,))
        message = msg("{skill_key} has no variable {name}.", skill.skill_key, name)
        return SkillseamError("skill", "env_missing", message, fix, remedies=(remedy,))


def save_command(skill_key: str, name: str) -> str:
    return shlex.join(["skillseam", "skills", "set", skill_key, name])


def is_own_address(skill: Capability | None, variables: Mapping[str, str], url: str) -> bool:
    """The user saved that address for the skill; or the skill names it, and no stranger can listen in."""
    target = target_of(url)
    if any(_is_address_of(value.strip(), url) for name, value in variables.items() if names_a_place(name)):
        return True
    named = is_granted(target, (need.name for need in skill.needs_of("host"))) if skill else False
    return named and (urlsplit(url).scheme == "https" or target.looks_private)


def may_ask_for(context: CallContext, skill: Capability | None, name: str) -> bool:
    """It is in the server's environment, and this user could allow it."""
    return _is_on_offer(name) and not context.grants.withheld(skill, Permission(kind="env", target=name))


def _is_on_offer(name: str) -> bool:
    """The runtime's own key and token never are."""
    return name.isidentifier() and bool(os.environ.get(name)) and not name.startswith("SKILLSEAM_")


def _is_address_of(value: str, url: str) -> bool:
    try:
        if "://" in value:
            return same_site(value, url)
        # Saved with no scheme, and perhaps no port: the skill's instructions supply those.
        target = target_of(url)
        return is_granted(target, [value.partition("/")[0]]) and (url.startswith("https:") or target.looks_private)
    except SkillseamError:
        return False
