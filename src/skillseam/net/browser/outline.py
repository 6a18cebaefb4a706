"""From Playwright's accessibility tree, the elements that can be acted on, a line each."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from skillseam.net.browser.chromium import HEIGHT
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line

FIELDS = frozenset(
    ("textbox", "searchbox", "combobox", "listbox", "checkbox", "radio", "switch", "slider", "spinbutton")
)
_PRESSED = frozenset(("link", "button", "tab", "menuitem", "menuitemcheckbox", "menuitemradio", "option", "treeitem"))
_SIGNPOSTS = frozenset(("heading", "dialog", "alertdialog"))
_STATES = ("checked", "selected", "pressed", "expanded", "disabled", "required", "invalid")
_OPTIONS_SHOWN = 12
_ADDRESS_CHARS = 80
HIDDEN = "••••"

Node = JsonObject | str


@dataclass(frozen=True)
class Element:
    ref: str
    role: str
    name: str
    details: str
    near: str
    """The words around it, which tell it from its namesakes."""
    top: float
    """In pixels from the top of the window."""
    listed: bool
    """False for plain text, which only a search brings into the outline."""

    def __str__(self) -> str:
        return f"{self.role} {_quoted(self.name)}" if self.name else self.role


def elements_in(tree: Sequence[Node], passwords: Collection[str]) -> list[Element]:
    return list(_walk(tree, passwords, near="", frame_top=0, within=False))


def outline(elements: Sequence[Element], room: int, search: str = "") -> tuple[str, int]:
    """In the page's order, with how many were left out. Matches, fields, then the nearest to the window are kept."""
    words = search.casefold().split()

    def matches(element: Element) -> int:
        return sum(word in element.name.casefold() for word in words)

    def distance(element: Element) -> float:
        away = max(element.top - HEIGHT, -3 * element.top, 0)
        return away / 10 - 1 if element.role in FIELDS or element.role == "button" else away

    wanted = [element for element in elements if element.listed or (words and matches(element) == len(words))]
    namesakes = Counter((element.role, element.name) for element in wanted)
    lines: dict[str, str] = {}
    for element in sorted(wanted, key=lambda element: (-matches(element), distance(element))):
        unclear = not element.name or (namesakes[element.role, element.name] > 1 and element.role != "link")
        near = f"near {_quoted(element.near)}" if unclear and element.near else ""
        line = " ".join(filter(None, (element.ref, str(element), element.details, near)))
        room -= len(line) + 1
        if room < 0:
            break
        lines[element.ref] = line
    return "\n".join(lines[element.ref] for element in wanted if element.ref in lines), len(wanted) - len(lines)


def _walk(
    nodes: Sequence[Node], passwords: Collection[str], *, near: str, frame_top: float, within: bool
) -> Iterator[Element]:
    """`within` a link or a button, a heading or a pointer adds nothing."""
    for node in nodes:
        if isinstance(node, str):
            continue
        role, children = node.get("role", ""), node.get("children", ())
        top = frame_top + node.get("box", {}).get("y", 0)
        # A named box with no role is how the summary of a folded section appears.
        clickable = node.get("cursor") == "pointer" or (role == "generic" and "name" in node and not children)
        acts = role in FIELDS or role in _PRESSED or (clickable and not within)
        listed = acts or (role in _SIGNPOSTS and not within)
        if role in FIELDS:
            name = node.get("name") or node.get("placeholder", "")
        else:
            own_words = " ".join(child for child in children if isinstance(child, str))
            name = node.get("name") or (_words(node, 80) if listed else node.get("text") or own_words)
        if "ref" in node and (listed or name):
            shown_role = "clickable" if acts and role == "generic" else "text" if role == "generic" else role
            yield Element(node["ref"], shown_role, one_line(name, 80), _details(node, passwords), near, top, listed)
        around = _words(node, 60) if children and not (role == "cell" and near) else ""
        yield from _walk(
            children,
            passwords,
            near=around if around and (len(children) > 1 or not near) else near,
            frame_top=top if role == "iframe" else frame_top,
            within=within or acts,
        )


def _details(node: JsonObject, passwords: Collection[str]) -> str:
    details = [state if node[state] is True else f"{state}={node[state]}" for state in _STATES if node.get(state)]
    children = node.get("children", ())
    if node.get("role") in FIELDS:
        value = node.get("text") or " ".join(child for child in children if isinstance(child, str))
        options = [option for option in _below(children) if option.get("role") == "option" and "ref" not in option]
        value = value or ", ".join(_words(option, 60) for option in options if option.get("selected"))
        if value:
            details.insert(0, f"= {_quoted(HIDDEN if value in passwords else one_line(value, 100))}")
        if options:
            names = [_words(option, 40) for option in options[:_OPTIONS_SHOWN]]
            details.append(f"options: {' | '.join(names)}{' | …' if len(options) > _OPTIONS_SHOWN else ''}")
    if 0 < len(address := node.get("url", "")) <= _ADDRESS_CHARS:
        details.append(f"→ {one_line(address, _ADDRESS_CHARS)}")
    return " ".join(details)


def _below(nodes: Sequence[Node]) -> Iterator[JsonObject]:
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from _below(node.get("children", ()))


def _words(node: JsonObject, limit: int) -> str:
    """What an element and those below it say, but for what has been typed into them."""
    said = ""
    waiting: list[Any] = [node]
    while waiting and len(said) <= limit:
        if isinstance(below := waiting.pop(), str):
            said += f" {below}"
        elif below.get("role") not in FIELDS:
            own = below.get("name") or below.get("text")
            waiting += [own] if own else reversed(below.get("children", ())[:limit])
    return one_line(said, limit)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
