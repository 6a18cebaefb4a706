"""The terms by which skills, passages and MCP tools are found, and what BM25 makes each worth."""

import math
import re
import unicodedata
from functools import lru_cache

import Stemmer

# Kana, Han and Hangul. Words in these are not set off by spaces, so pairs of characters stand for them.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+")
_BRITISH_S = re.compile(r"(?<=\w{4}[iy])s(?=e[sdr]?$|ing$|ation)")
_ENGLISH_STOP_WORDS = """
    a about above after again against all already also am an and another any anything are aren as at be because been
    before being below between both but by can cannot could couldn did didn do does doesn doing don done down during
    each else etc even ever every few for from further get gets give go going got had has have having he hello help her
    here hers hey hi him his how i if in into is isn it its itself just let like ll many may me might mine more most
    much must my myself need needs no nor not now of off ok okay on once one only onto or other our ours out over own
    please pls re really same she should so some something such tell than thank thanks that the their theirs them then
    there these they thing things this those through to too under until up us use used uses using ve very via want
    wants was wasn we were what when where whether which while who whom whose why will with within without won would
    yes yet you your yours"""
_STOP_WORDS = frozenset(_ENGLISH_STOP_WORDS.split())
_CHINESE_STOP_WORDS = re.compile(
    "帮我|帮忙|给我|请问|麻烦|谢谢|你好|一下|一个|一份|一些|这个|那个|这些|那些|这份|这张|这篇|这段|这里|什么|怎么样|怎么|如何|哪个|哪些"
    "|多少|有没有|能不能|是不是|可以|需要|想要|我们|你们|他们|看看|使用|进行|以及|或者|然后|已经|[的了吗呢啊把我你她它这那是]"
)


def words(text: str) -> list[str]:
    """The words that carry meaning, in lower case and in order."""
    plain = _CHINESE_STOP_WORDS.sub(" ", unicodedata.normalize("NFKC", text).casefold())
    found: list[str] = []
    for word in _WORD.findall(plain):
        if is_unspaced(word):
            found += [word[start : start + 2] for start in range(len(word) - 1)]
        elif 1 < len(word) <= 30 and word not in _STOP_WORDS and not word.isdigit():
            found.append(word)
    return found


def is_unspaced(word: str) -> bool:
    return "\u3040" <= word[0] <= "\ud7af"


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """What a word's forms have in common. A stemmer serves one thread, so each call makes its own."""
    return str(Stemmer.Stemmer("english", 0).stemWord(_BRITISH_S.sub("z", word)))


def rarity(holders: int, among: int) -> float:
    """What a term is worth when `holders` of the texts have it."""
    return math.log((among + 1) / (holders + 0.5))


def frequency(count: float, relative_length: float, length_effect: float) -> float:
    """A count in a text that is `relative_length` times as long as the usual one."""
    return count / (1 - length_effect + length_effect * relative_length)


def saturated(times: float, half_at: float) -> float:
    """From 0 to 1: each further use of a term tells less."""
    return times / (times + half_at)
