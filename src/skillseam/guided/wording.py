"""What code can tell from wording, so that a small model need not: the language, the kind of request, stray figures."""

import re
from collections.abc import Iterable

# Kana before Han, since Japanese uses both.
_SCRIPTS = {
    "ja": re.compile(r"[\u3040-\u30ff]"),
    "ko": re.compile(r"[\uac00-\ud7af]"),
    "zh": re.compile(r"[\u4e00-\u9fff]"),
    "ru": re.compile(r"[\u0400-\u04ff]{2,}"),
    "ar": re.compile(r"[\u0600-\u06ff]{2,}"),
}
_LATIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_NAMES_A_LANGUAGE = re.compile(
    r"\b(?:in|into|to) (?:English|Chinese|Japanese|French|German|Spanish)\b|[英中日法德][文语]"
)

_PINPOINTS = re.compile(
    r"\b(?:how (?:many|much|long|often)|which|who|when|total|sum|average|mean|median|count|highest|lowest|most|least"
    r"|top \d+|largest|smallest|each|per|chart|plot)\b"
    r"|多少|多久|几|哪|谁|合计|总[计和额数]|平均|最[高低多少大小好差]|每个|排名|前\s*\d|[画作]个?.{0,4}图",
    re.IGNORECASE | re.ASCII,
)
_ASKS = re.compile(
    r"[?？]|\b(?:what|where|list|find|show|give|compare)\b|什么|是否|吗|列出|查|统计|比较|对比", re.I | re.A
)
_OPEN_ENDED = re.compile(
    r"\b(?:analy[sz]|summar|overview|describ|insight|explain|review|(?:stands?|jumps?) out|look at|tell me about"
    r"|(?:is|it|file|document|this) about|what(?:'s| is) (?:in )?(?:this|it)\b)"
    r"|分析|总结|概括|概述|摘要|介绍|解读|看看|讲了|讲的|是什么(?:内容|文件|表)",
    re.IGNORECASE | re.ASCII,
)
_FIGURE = re.compile(r"(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)\s?(万|亿|k\b|thousand|million|billion)?", re.I)
_SCALES = {"万": 1e4, "亿": 1e8, "k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}


def language_of(text: str) -> str:
    """The language to answer in, by the text's script. Empty for Latin script, or if the text names a language."""
    if _NAMES_A_LANGUAGE.search(text):
        return ""
    latin_words = len(_LATIN_WORD.findall(text))
    for language, script in _SCRIPTS.items():
        # An English question about a column named 销售额 is still English.
        if len(script.findall(text)) > latin_words:
            return language
    return ""


def is_specific(text: str) -> bool:
    """Whether the message asks for a particular fact, and not for an overview or for nothing at all."""
    if _PINPOINTS.search(text):
        return True
    return bool(_ASKS.search(text)) and not _OPEN_ENDED.search(text)


def figures_in(text: str) -> list[str]:
    return [match[0].strip() for match in _FIGURE.finditer(text)]


def unsupported_figures(answer: str, sources: Iterable[str]) -> list[str]:
    """The answer's figures that no source holds, even after rounding. Small whole numbers are left alone."""
    known = {abs(_value(match)[0]) for source in sources for match in _FIGURE.finditer(source)}
    known |= {100 * number for number in known if number < 10}
    doubtful = []
    for match in _FIGURE.finditer(answer):
        number, precision = _value(match)
        if (number > 31 or precision < 1) and not any(abs(number - source) <= precision * 0.5001 for source in known):
            doubtful.append(match[0].strip())
    return list(dict.fromkeys(doubtful))


def _value(figure: re.Match[str]) -> tuple[float, float]:
    """A figure's value, and that of its last digit."""
    digits, scale = figure[1].replace(",", ""), _SCALES.get((figure[2] or "").lower(), 1)
    return float(digits) * scale, scale / 10 ** len(digits.partition(".")[2])
