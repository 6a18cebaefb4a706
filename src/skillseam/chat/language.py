"""Names the language of a message for a small model, which otherwise answers in its prompt's."""

import re

# Kana before Han, since Japanese uses both.
_INSTRUCTION_BY_SCRIPT = (
    (re.compile(r"[\u3040-\u30ff]"), "日本語で答えてください。"),
    (re.compile(r"[\uac00-\ud7af]"), "한국어로 답변해 주세요."),
    (re.compile(r"[\u4e00-\u9fff]"), "请用中文回答。"),
    (re.compile(r"[\u0400-\u04ff]{2,}"), "Ответьте на языке вопроса."),
    (re.compile(r"[\u0600-\u06ff]{2,}"), "أجب بلغة السؤال."),
)
_LATIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_NAMES_A_LANGUAGE = re.compile(
    r"\b(?:in|into|to) (?:English|Chinese|Japanese|French|German|Spanish)\b|[英中日法德][文语]"
)


def language_of(text: str) -> str:
    """The instruction to answer in the text's language, in that language; empty for Latin script."""
    if _NAMES_A_LANGUAGE.search(text):
        return ""
    latin_words = len(_LATIN_WORD.findall(text))
    for script, instruction in _INSTRUCTION_BY_SCRIPT:
        # An English question about a column named 销售额 is still English.
        if len(script.findall(text)) > latin_words:
            return instruction
    return ""
