"""Whether a `curl` command does no more with a key than `http_request` would, so that it need not be asked about."""

import re
from collections.abc import Callable, Collection

from skillseam.protocol.errors import SkillseamError
from skillseam.sandbox.bash.exact import ExactCommand

# Not `-L`, `-v`, `-w`, `-K` or `-x`: they take a key to another host, print it, or read further orders.
_SWITCH = re.compile(r"-[sSfGiI]+|--(silent|show-error|fail|fail-with-body|get|include|head|compressed)")
_SENT = re.compile(r"-[sSfGiI]*[Hdu]|--(header|data|data-raw|data-binary|data-urlencode|json|user)")
_SETTING = re.compile(r"-[sSfGiI]*[XAmo]|--(request|user-agent|max-time|connect-timeout|retry|output)")
# curl expands brackets into several addresses, and reads a backslash in its own way.
_PLAIN_URL = re.compile(r"https?://[^\s\[\]{}\\]+")


def is_plain_request(step: ExactCommand, is_own: Callable[[str], bool], keys: Collection[str]) -> bool:
    """`step` has the keys' values filled in, and `is_own` judges an address."""
    program, *words = [word.value or "" for word in step.words] or [""]
    if program != "curl" or step.assigned or any(word.is_pattern for word in step.words):
        return False
    urls, rest = [], iter(words)
    for word in rest:
        if _SENT.fullmatch(word):
            if _reaches_further(word, next(rest, "@")):
                return False
        elif _SETTING.fullmatch(word):
            value = next(rest, "")
            if not value.isprintable() or any(key in value for key in keys):
                return False
        elif word != "--url" and not _SWITCH.fullmatch(word):
            urls.append(word)
    try:
        return bool(urls) and all(_PLAIN_URL.fullmatch(url) and is_own(url) for url in urls)
    except SkillseamError:
        return False


def _reaches_further(option: str, value: str) -> bool:
    """It names a file to read, or another site behind the same address."""
    if option.endswith(("H", "header")):
        return bool(re.match(r"(?i)@|\s*host\s*[:;]", value)) or not value.isprintable()
    return value.startswith("@") or (option == "--data-urlencode" and "@" in value.partition("=")[0])
