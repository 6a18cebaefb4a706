"""Finds the passages that answer a loosely worded question, in English or Chinese, by BM25."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from skillseam.readers.documents.document import Document, pieces
from skillseam.readers.terms import UNSPACED, frequency, rarity, saturated, stem

PASSAGE_CHARS = 500
_MAX_TERMS = 60
_TOKEN = re.compile(rf"(?P<cjk>[{UNSPACED}]+)|\d+(?:\.\d+)+|[^\W_{UNSPACED}]+")
_FILLER = re.compile(
    r"\b(an?|the|of|to|in|on|at|by|for|from|with|about|and|or|is|are|was|were|be|do|does|did|has|have|can|could|will|"
    r"would|should|what|which|who|when|where|why|how|much|many|it|its|this|that|there|i|me|my|we|our|you|s|please|"
    r"tell|find|show|says?|mention(s|ed)?|any|document|file|pdf)\b"
    r"|请问|帮我|告诉我|一下|什么|怎么样|怎么|怎样|如何|多少|多久|哪些|哪里|哪个|是否|有没有|关于|这[个份篇]|文档|文件|[吗呢吧]"
)
_PARTICLES = set("的了是在和与有里中我你他这那")
_IGNORED = re.compile(rf"(?<=[{UNSPACED}])\s+(?=[{UNSPACED}])|(?<=\d),(?=\d{{3}})|[\u0300-\u036f\xad\u200b]")


@dataclass(frozen=True)
class Passage:
    page: int
    offset: int
    text: str


def _folded(text: str) -> str:
    """Without case, accents, width, thousands marks, or the line ends that fall inside Chinese words."""
    return unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()))


def _terms(query: str) -> dict[str, float]:
    """With their weights. Chinese has no spaces, so pairs of characters stand for its words."""
    terms: dict[str, float] = {}
    for token in list(_TOKEN.finditer(_FILLER.sub(" ", query))) or _TOKEN.finditer(query):
        if run := token["cjk"]:
            terms |= {char: 0.25 if len(run) > 1 else 1 for char in run if char not in _PARTICLES}
            pairs = (run[at : at + 2] for at in range(len(run) - 1))
            terms |= {pair: 1 if _PARTICLES.isdisjoint(pair) else 0.4 for pair in pairs}
        else:
            terms[stem(token[0])] = 1
    return dict(list(terms.items())[:_MAX_TERMS])


def _counts(term: str, texts: Sequence[str]) -> dict[int, float]:
    """How often a term is in each text that has it. A longer word that begins with it counts for less."""
    if re.match(f"[{UNSPACED}]", term):
        return {at: text.count(term) for at, text in enumerate(texts) if term in text}
    opening = term[:-1] if len(term) > 3 and term.isalpha() else term  # The stem of "policy" is "polici".
    pattern = re.compile(rf"(?<![^\W_{UNSPACED}]){re.escape(opening)}[^\W_{UNSPACED}]*")
    counts: dict[int, float] = {}
    for at, text in enumerate(texts):
        for word in pattern.findall(text) if opening in text else ():
            akin = len(term) > 3 and term.isalpha() and word.startswith(term)
            if share := 1 if stem(word) == term else 0.4 if akin else 0:
                counts[at] = counts.get(at, 0) + share
    return counts


def search(document: Document, query: str, pages: Sequence[int]) -> list[Passage]:
    """Best first, and only those that come near the best."""
    passages = _passages(document, pages)
    texts = [_folded(passage.text) for passage in passages]
    query = _folded(query)
    scores: dict[int, float] = defaultdict(float)
    weights: dict[int, float] = defaultdict(float)
    for term, weight in _terms(query).items():
        counts = _counts(term, texts)
        worth = 2.2 * weight * rarity(len(counts), len(texts))
        for at, count in counts.items():
            scores[at] += worth * saturated(frequency(count, len(texts[at]) / PASSAGE_CHARS, 0.25), 1.2)
            weights[at] += weight
    phrase = " ".join(query.strip("\"'“”「」?？ ").split())
    ranked = {at: score for at, score in scores.items() if weights[at] >= 0.5}
    for at, text in enumerate(texts):
        if phrase and (at in ranked or not phrase.isalnum()) and phrase in " ".join(text.split()):
            ranked[at] = 2 * ranked.get(at, 1)
    best = max(ranked.values(), default=0)
    return [passages[at] for at in sorted(ranked, key=lambda at: (-ranked[at], at)) if ranked[at] >= 0.35 * best]


def _passages(document: Document, pages: Sequence[int]) -> list[Passage]:
    """A heading begins a passage, so that it is found with the text under it."""
    cuts: dict[int, set[int]] = {page: set(document.span(page)) for page in pages}
    for heading in document.outline:
        cuts.get(document.page_at(heading.offset), set()).add(heading.offset)
    passages = []
    for page, offsets in cuts.items():
        start, *ends = sorted(offsets)
        for end in ends:
            if end - start > 40 or end == ends[-1]:
                for first, last in pieces(document.text, start, end, PASSAGE_CHARS):
                    text = document.text[first:last].removeprefix(f"[{document.unit.title()} {page}]")
                    passages.append(Passage(page, first, text.strip()))
                start = end
    return [passage for passage in passages if passage.text]
