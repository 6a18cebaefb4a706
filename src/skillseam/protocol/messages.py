"""What the product says to a person: English text that remembers its template, so that a page can translate it."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from string import Formatter
from typing import Any, Self, SupportsIndex

ON_PAGE = "{on_page}"
"""The template of a message that a page words in another way."""

_FORMATTER = Formatter()


class Msg(str):
    """It is its English. `+`, `str`, `strip`, `replace` and `format` keep the template; an f-string does not."""

    template: str
    values: Mapping[str, str]
    """By placeholder, each already formatted. Only those that are messages are ever translated."""
    number: int | None
    """What chooses the plural form, if it has one."""

    def __new__(cls, english: str, template: str, values: Mapping[str, str], number: int | None = None) -> Self:
        made = super().__new__(cls, english)
        made.template, made.values, made.number = template, values, number
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Msg, (str.__str__(self), self.template, self.values, self.number)

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> str:
        return joined("", (self, other)) if type(other) in (str, Msg) else NotImplemented

    def __radd__(self, other: str) -> str:
        return joined("", (other, self)) if type(other) is str else NotImplemented

    def strip(self, chars: str | None = None, /) -> str:
        english = super().strip(chars)
        return Msg(english, self.template, self.values, self.number) if chars is None else english

    def replace(self, old: str, new: str, count: SupportsIndex = -1, /) -> str:
        return rewritten(self, lambda text: text.replace(old, new, count))

    def format(self, *values: object, **named: object) -> str:
        """Fill in a message that was made without its values."""
        return _made(self.template, dict(zip(placeholders(self.template), values, strict=False)) | named)


def msg(template: str, /, *values: object) -> str:
    """`msg("{name!r} has {n:,} rows.", path.name, len(rows))`: the values go in the order of their placeholders."""
    names = placeholders(template)
    if names and not values:
        return Msg(template, template, {name: f"{{{name}}}" for name in names})
    return _made(template, dict(zip(names, values, strict=True)))


def plural(one: str, many: str, number: int, /, *values: object) -> str:
    """`{n}` is the number. The other values go in the order of their placeholders in `many`."""
    names = [name for name in placeholders(many) if name != "n"]
    made = _made(one if number == 1 else many, dict(zip(names, values, strict=True), n=number))
    return Msg(made, one, {"n": f"{number:,}", **made.values}, number)


def joined(separator: str, items: Iterable[object]) -> str:
    """As `separator.join`, but messages stay messages."""
    texts = [str(item) for item in items]
    english = separator.join(texts)
    if not any(isinstance(text, Msg) for text in (separator, *texts)):
        return english
    if len(texts) < 2:
        return texts[0] if texts else ""
    values = {str(index): text for index, text in enumerate(texts)}
    fields = [f"{{{name}}}" for name in values]
    if isinstance(separator, Msg) or separator.strip(" \n,;:."):
        return Msg(english, "{between}".join(fields), values | {"between": separator})
    return Msg(english, separator.join(fields), values)


def on_page(elsewhere: str, page: str = "") -> str:
    """A fix that names a flag, a variable or a command, and what a page says instead: nothing, if a button says it."""
    return Msg(elsewhere, ON_PAGE, {"on_page": page, "elsewhere": elsewhere})


def rewritten(text: str, change: Callable[[str], str]) -> str:
    """Change a text, and a message's values with it. If they would still hold what the English lost, they go."""
    if not isinstance(text, Msg):
        return change(text)
    english = change(str.__str__(text))
    values = {name: rewritten(value, change) for name, value in text.values.items()}
    if english != text and english != filled(text.template, values):
        return english
    return Msg(english, text.template, values, text.number)


def recognised(text: str, templates: Iterable[str]) -> str:
    """As the first of these messages that it spells. For words of ours that had to travel as plain text."""
    for template in templates:
        pattern = "".join(re.escape(literal) + ("(.+?)" if name else "") for literal, name, _, _ in pieces(template))
        if found := re.fullmatch(pattern, text, re.S):
            return _made(template, dict(zip(placeholders(template), found.groups(), strict=True)))
    return text


def filled(template: str, values: Mapping[str, str]) -> str:
    return "".join(literal + values.get(name, "") for literal, name, _, _ in pieces(template))


@lru_cache(maxsize=4096)
def pieces(template: str) -> tuple[tuple[str, str, str, str | None], ...]:
    """Each run of literal text, with the name, format and conversion of the placeholder after it."""
    return tuple((literal, name or "", spec or "", how) for literal, name, spec, how in _FORMATTER.parse(template))


@lru_cache(maxsize=4096)
def placeholders(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for _, name, _, _ in pieces(template) if name))


def has_words(template: str) -> bool:
    """One that has none only puts its values together, and needs no translation."""
    return any(sign.isalpha() for literal, *_ in pieces(template) for sign in literal)


def _made(template: str, given: Mapping[str, object]) -> Msg:
    values = {}
    for _, name, spec, how in pieces(template):
        if name:
            value = _FORMATTER.convert_field(given[name], how)
            values[name] = format(value, spec) if spec else str(value)
    return Msg(filled(template, values), template, values)
