"""Imported by every command's Python, so that matplotlib draws Chinese with a font that the machine has.

A setting would not do: scripts and seaborn's themes replace the list of fonts, often with one that is not here.
"""

import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # Importing `typing` would slow the start of every script.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_CHINESE = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei", "Hiragino Sans GB"),
    *("WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Noto Sans CJK JP", "Droid Sans Fallback", "Arial Unicode MS"),
)


def _add_fallback(fonts: "Any") -> None:
    manager, present = fonts.fontManager, {font.name for font in fonts.fontManager.ttflist}
    family = next((name for name in _CHINESE if name in present), None)
    if not (family and (find := getattr(manager, "_find_fonts_by_props", None))):  # It came with matplotlib 3.6.
        return

    def with_fallback(prop: "Any", fontext: str = "ttf", *args: "Any", **options: "Any") -> "Any":
        found = find(prop, fontext, *args, **options)
        if fontext != "ttf":
            return found
        chinese = fonts.FontProperties._from_any(prop).copy()
        chinese.set_family(family)
        chinese.set_file(None)
        return [*found, manager.findfont(chinese)]

    manager._find_fonts_by_props = with_fallback


class _AfterImport:
    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        spec: Any = PathFinder.find_spec(name, path) if name == "matplotlib.font_manager" else None
        if spec is None:
            return None
        load = spec.loader.exec_module

        def load_and_add(module: "Any") -> None:
            load(module)
            _add_fallback(module)

        spec.loader.exec_module = load_and_add
        return spec  # type: ignore[no-any-return]


def install() -> None:
    sys.meta_path.insert(0, _AfterImport)
