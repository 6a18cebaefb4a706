"""Which variables are secrets, and which are plain settings or say where a service is."""

import re
from urllib.parse import parse_qsl

_PLACE = re.compile(r"(?i).*(URL|URI|HOST(NAME)?|DOMAIN|ENDPOINT)|(.*_)?(SERVER|BASE|REGION|INSTANCE|SITE|PORT|IP)")
_KEY_WORD = r"(?:KEYS?|TOKEN|SECRETS?|PASS(?:WORD|WD|PHRASE|CODE)|(?<![^_])(?:PASS|PW|PWD))\d*"
_HOLDS_A_KEY_WORD = re.compile(rf"{_KEY_WORD}(?![^_])")
_ENDS_AS_A_SECRET = re.compile(
    rf"(?:{_KEY_WORD}|AUTH(?:ORIZATION)?|CRED(?:ENTIAL)?S?|COOKIES?|SESSION(?:_?ID)?|SALT|HOOK(?:_UR[LI])?"
    r"|(?<![^_])(?:PAT|PIN|SIG))$"
)
_ENDS_AS_A_SETTING = re.compile(
    r"(?:.*_)?(?:ENV|LEVEL|MODE|TYPE|ENCODING|TRANSPORT|PATH|FILE|DIR|HOME|USER|(?:USER)?NAME|ID|DB|DATABASE|SCHEMA"
    r"|PROJECT|OWNER|REPO|BUCKET|MODEL|VERSION|ALGORITHM|HEADER|AGENT|ACCEPT|(?:TIME)?ZONE|TZ|LANG|LOCALE)"
    r"|PG(?:USER|DATABASE)|LC_\w+"
)
_NO_VALUE = re.compile(r"(?i)true|false|yes|no|on|off|null|none|\$\{?[A-Z_][A-Z_]*\}?|\$\(.*\)|<.*>|")
_LOGIN = re.compile(r"://([^/@:\s]*):([^/\s]+)@")
_ADDRESS = re.compile(r"(?:[\w+:]+://|~?\.{0,2}/|[\w.+-]+@[\w-]+\.)\S*|(?:[\w-]+\.)+\w{1,10}(?::\d+)?/?|\d[\d.]{0,8}")
# Issued keys are long runs that no person would choose: letters with digits, or with many changes of case.
_RUN = re.compile(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|[A-Za-z\d]{16,}")
_CHANGE_OF_KIND = re.compile(r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])")


def names_a_place(name: str) -> bool:
    return bool(_PLACE.fullmatch(name))


def is_secret(name: str, value: str) -> bool:
    """Of a variable that the user handed to a skill or a server: it is a secret unless it is evidently plain."""
    value = value.strip()
    if looks_secret(name, value):
        return True
    if _is_setting(name) and not _HOLDS_A_KEY_WORD.search(_spelled(name)):
        return False
    words = value.split()
    is_name = all(word.isalpha() and word.istitle() for word in words)
    is_word = value.isalpha() and (value.isupper() or value == value.lower())
    return not (is_name or is_word or _ADDRESS.fullmatch(value) or _NO_VALUE.fullmatch(value))


def looks_secret(name: str, value: str) -> bool:
    """Of any variable, such as one in a project's files: its name or its value says that it is a secret."""
    spelled = _spelled(name)
    if _NO_VALUE.fullmatch(value):
        return False
    if _ENDS_AS_A_SECRET.search(spelled) or logins_in(value):
        return True
    if not _is_setting(name):
        return bool(_HOLDS_A_KEY_WORD.search(spelled) or issued_keys_in(value))
    return bool(("://" in value or _HOLDS_A_KEY_WORD.search(spelled)) and issued_keys_in(value))


def logins_in(value: str) -> list[tuple[str, str]]:
    """Each password or key that an address or a connection string holds, after the name that stands before it."""
    fields = parse_qsl(value.rpartition("?")[2].replace(";", "&")) if re.search("[?;]", value) else []
    named = [(name, given) for name, given in fields if _ENDS_AS_A_SECRET.search(_spelled(name))]
    return [*((user or "/", password) for user, password in _LOGIN.findall(value)), *named]


def issued_keys_in(value: str) -> list[str]:
    return [run for run in _RUN.findall(value) if len(_CHANGE_OF_KIND.findall(run)) >= 4]


def _is_setting(name: str) -> bool:
    return names_a_place(name) or bool(_ENDS_AS_A_SETTING.fullmatch(_spelled(name)))


def _spelled(name: str) -> str:
    """`apiKey`, `x-api-key` and `API_KEY` are named alike."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name.strip()).upper()
