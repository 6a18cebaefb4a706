"""Wording for a small model's turn: the language to answer in, stray figures, and saying that an answer is unsure."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from skillseam.chat.guide import Step
from skillseam.chat.streaming import Reply
from skillseam.chat.turn import Turn
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message
from skillseam.protocol.text import one_line
from skillseam.system.translation import translate

Say = Callable[[str], str]
"""Gives a message in the user's language."""

# Kana before Han, since Japanese uses both.
_SCRIPTS = {
    "ja": re.compile(r"[\u3040-\u30ff]"),
    "ko": re.compile(r"[\uac00-\ud7af]"),
    "zh": re.compile(r"[\u4e00-\u9fff]"),
    "ru": re.compile(r"[\u0400-\u04ff]{2,}"),
    "ar": re.compile(r"[\u0600-\u06ff]{2,}"),
}
_LATIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_ASKS_FOR_A_LANGUAGE = re.compile(
    r"\b(?:in|into|to) (?:English|Chinese|Japanese|French|German|Spanish)\b"
    r"|[译成][英中日法德][文语]|[用以][英中日法德][文语](?:\w{0,4}[答复写说讲总概介解分]|\W*$)"
)

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<!\w)_|_(?!\w)")
_FIGURE = re.compile(r"(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)\s?(万|亿|k\b|thousand|million|billion)?", re.I)
_SCALES = {"万": 1e4, "亿": 1e8, "k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}
# Wholly in Chinese for Chinese: after one English sentence, the model goes on in English.
_HOW_TO_ANSWER = {
    "en": {
        "any": "",
        "failure": "In two sentences, say that it did not work and why, and give the fix as it is written.",
        "fact": "From that, answer briefly: {question}",
    },
    "zh": {
        "any": "请用中文回答。",
        "failure": "请用中文告诉用户：这件事没有办成，原因是什么，该怎么解决。两句话即可。",
        "fact": "请根据以上结果，用中文简短回答：{question}",
    },
}
_IN_LANGUAGE = {
    "ja": "日本語で答えてください。",
    "ko": "한국어로 답변해 주세요.",
    "ru": "Ответьте на языке вопроса.",
    "ar": "أجب بلغة السؤال.",
}


def taught(rules: str, examples: Sequence[tuple[str, str]]) -> list[Message]:
    """A request's opening: the rules, and then each example as an exchange."""
    pairs = ((Message("user", asked), Message("assistant", said)) for asked, said in examples)
    return [Message("system", rules), *(message for pair in pairs for message in pair)]


def language_of(text: str) -> str:
    """The language to answer in, by the text's script. Empty for Latin script, or if the text asks for one."""
    if _ASKS_FOR_A_LANGUAGE.search(text):
        return ""
    latin_words = len(_LATIN_WORD.findall(text))
    for language, script in _SCRIPTS.items():
        # An English question about a column named 销售额 is still English.
        if len(script.findall(text)) > latin_words:
            return language
    return ""


def in_language(text: str) -> str:
    language = language_of(text)
    return _HOW_TO_ANSWER["zh"]["any"] if language == "zh" else _IN_LANGUAGE.get(language, "")


def saying(text: str) -> Say:
    """For an answer to this text. Code has words in Chinese and in English."""
    return partial(translate, language="zh" if language_of(text) == "zh" else "en", page=False)


def as_text(value: str) -> str:
    """A file's words must not become Markdown."""
    return _MARKUP.sub(r"\\\g<0>", one_line(value))


def unsure(say: Say, reasons: Sequence[str], *parts: str) -> Step:
    """An answer that opens with why it may be wrong. Its notice is for a program, which cannot read that."""
    admission = say(msg("I am not sure."))
    opening = " ".join([f"**{admission}**", *(as_text(say(reason)) for reason in reasons)])
    fix = msg("Check what it rests on, ask in other words, or choose a larger model.")
    doubt = ErrorInfo(kind="provider", code="answer_unsure", message=msg("This answer may be wrong."), fix=fix)
    return Step(answer="\n\n".join([opening, *parts]), doubt=doubt)


def figure_values(text: str) -> list[float]:
    return [_value(match)[0] for match in _FIGURE.finditer(text)]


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


def how_to_answer(turn: Turn, *, may_call: bool) -> str:
    """The last words that it reads, which weigh most: what kind of answer is wanted, and in which language."""
    last = turn.calls[-1].finished if turn.calls else None
    kind = "any"
    if last and not may_call:
        kind = "fact" if last.status == "ok" else "failure"
    language = language_of(turn.user.text)
    wording = _HOW_TO_ANSWER.get(language, _HOW_TO_ANSWER["en"])[kind]
    return f"{wording.format(question=one_line(turn.user.text, 200))}\n{_IN_LANGUAGE.get(language, '')}".strip()


def checked(reply: Reply) -> tuple[str, ErrorInfo | None]:
    """Without the lines whose figures no result holds, unless that would leave no figure at all."""
    shown = [message.text for message in reply.request.messages if message.role != "assistant"]
    if not (figures := unsupported_figures(reply.text, shown)):
        return reply.text, None
    lines = [line for line in reply.text.split("\n") if not set(figures) & set(figures_in(line))]
    kept = "\n".join(lines).strip() if any(map(figures_in, lines)) else reply.text
    stated = ", ".join(figures[:5])
    message = msg("The model stated {figures}, which no result holds, so that is left out of the answer.", stated)
    if kept == reply.text:
        message = msg("The model stated {figures}, which no result holds, so it may be made up.", stated)
    fix = msg("Ask for such a figure on its own, and it is computed.")
    return kept, ErrorInfo(kind="provider", code="figure_unsupported", message=message, fix=fix)
