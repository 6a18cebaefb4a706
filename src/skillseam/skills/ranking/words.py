"""Text to the terms that a request and a skill are matched on."""

import re
import unicodedata

_WORD = re.compile(r"[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+")
_STOP = frozenset(
    re.findall(
        r"\w+",
        """a about all also am an and any are as at be but by can could do does for from get give has have help how i
        if in into is it its me my need no not of on or our please should so some that the their them then there these
        they this to up us use want was we what when where which who why will with would you your""",
    )
)


def terms(text: str) -> list[str]:
    found: list[str] = []
    for word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        if "\u3400" <= word[0] <= "\u9fff":
            found += [word[n : n + 2] for n in range(len(word) - 1)]
        elif len(word) > 1 and word not in _STOP:
            found.append(word.removesuffix("s") if len(word) > 3 else word)
    return found
