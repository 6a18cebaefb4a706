"""matplotlib's fallback for Chinese, against a stand-in for the one module that it touches."""

import pytest
from tools.shell_bench import bench, sandboxes  # noqa: F401

FONT_MANAGER = """
from types import SimpleNamespace

class FontProperties:
    def __init__(self, family): self.family = family
    def copy(self): return FontProperties(self.family)
    def set_family(self, family): self.family = family
    def set_file(self, file): pass
    _from_any = staticmethod(lambda prop: FontProperties(prop))

class FontManager:
    ttflist = [SimpleNamespace(name=name) for name in %r]
    def findfont(self, prop): return prop.family
    def _find_fonts_by_props(self, prop, fontext="ttf"): return [prop]

fontManager = FontManager()
"""


@pytest.mark.parametrize(
    ("present", "used"),
    [
        (["DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Micro Hei"], ["Arial", "WenQuanYi Micro Hei"]),
        (["DejaVu Sans"], ["Arial"]),
    ],
)
async def test_a_chinese_font_of_the_machines_follows_whichever_a_script_sets(bench, present, used):  # noqa: F811
    show = "import importlib\nfonts = importlib.import_module('matplotlib.font_manager').fontManager\n"
    show += "print(fonts._find_fonts_by_props('Arial'))"
    bench.bind({"matplotlib/__init__.py": "", "matplotlib/font_manager.py": FONT_MANAGER % present, "show.py": show})
    assert await bench.stdout("python3 show.py") == f"{used}\n"
