"""Tells a small model what kind of answer is wanted, and checks the figures in the one that it gives."""

from skillseam.chat.streaming import Reply
from skillseam.chat.turn import Turn
from skillseam.guided.wording import figures_in, is_specific, language_of, unsupported_figures
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line

# Wholly in Chinese for Chinese: after one English sentence, the model goes on in English.
_HOW_TO_ANSWER = {
    "en": {
        "any": "",
        "failure": "In two sentences, say that it did not work and why, and give the fix as it is written.",
        "fact": "From that, answer briefly: {question}",
        "overview": "Give the main points in a short list. Say which is highest and which lowest. "
        "Add nothing of your own.",
    },
    "zh": {
        "any": "请用中文回答。",
        "failure": "请用中文告诉用户：这件事没有办成，原因是什么，该怎么解决。两句话即可。",
        "fact": "请根据以上结果，用中文简短回答：{question}",
        "overview": "请用中文写出分析：先写行数和总计，再分类写出最高和最低的各是哪个。"
        "引号里的名称照抄，不要翻译。不要添加别的内容。",
    },
}
_IN_LANGUAGE = {
    "ja": "日本語で答えてください。",
    "ko": "한국어로 답변해 주세요.",
    "ru": "Ответьте на языке вопроса.",
    "ar": "أجب بلغة السؤال.",
}


def how_to_answer(turn: Turn, *, may_call: bool) -> str:
    """The last words that it reads, which weigh most: what kind of answer is wanted, and in which language."""
    last = turn.calls[-1].finished if turn.calls else None
    kind = "any"
    if last and not may_call:
        if last.status != "ok":
            kind = "failure"
        elif is_specific(turn.user.text) or turn.model_steps:
            kind = "fact"
        elif last.result.render_hints.card == "table":
            kind = "overview"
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
