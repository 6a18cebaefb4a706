"""How likely a piece of text is in each language that has encodings of its own.

The figures are rough shares of ordinary text. They need only rank one reading of some bytes above another.
"""

import math
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Literal

Language = Literal["simplified", "traditional", "japanese", "korean", "western", "central", "cyrillic", "any"]

# The commonest characters of prose, tables and names. The national standards rank the rest.
_HAN = (
    "的一是不了在人有我他中大上到地也子道出而要就下得可你年生自那能事其里所去行家十用天如然作方成者多日都三小二同"
    "起好看定法面本公主已文全情明性知工正外高分月第心前意想使部相重理手因由西被平信金名姓期量目品商客市省京北南海"
    "山州江河王李林周吳黃何郭四五六七八九百千元合计入收支利率款存格序值成交序位司水民力加度表新安化老男女世界字"
    "内容果件代物通政教育科技程管服器店址话注备态售价费料建保特原解回常先口少白美花石田木川"
)
_SIMPLIFIED = (
    "这个们来为国说时会着过对学么发当没还进样开从实现经长关点与动两问间号数额单总类别产业务员门区县东华广张刘陈杨"
    "赵黄吴孙马销订库户称编码龄绩级职资账余税运电机车网统报记录项结应条种设质负责联系供货银据于后无万体"
)
_TRADITIONAL = (
    "這個們來為國說時會著過對學麼發當沒還進樣開從實現經長關點與動兩問間號數額單總類別產業務員門區縣東華廣張劉陳楊"
    "趙孫馬銷訂庫戶稱編碼齡績級職資帳餘稅運電機車網統報記錄項結應條種設質負責聯供貨銀據於後無萬體計價費話備態台臺灣雄"
)
_JAPANESE = (
    "国会時長間見東円社業員発対場開問動実数番号売単価額計氏住齢性別都道府県区町村阪佐藤鈴橋伊渡辺野井島付品顧様担当"
    "電話在庫個備考営総務経費税込抜請求注社株式種類点語古屋福岡横浜"
)
_KOREAN = (
    "이다의는에을하가한고지로기서사은도를대정리자수시인어일있부구아나적전들것상해제국으보주과원라장만소성그여스동위"
    "화계경공신우연요학명번호름액금날짜품량단격매출월년김박최영민철희합역울산점객업무비용안녕세니습"
)
_CJK_MARKS = "，。、：；！？（）「」『』《》【】“”‘’—…·・～％￥　ー々０１２３４５６７８９－／"
_MARKS = "€£°–—‘’“”„…«»§©®·•×²³½µºª¿¡¥\xa0"
_ALPHABETS = {
    "western": ("éèàçüöäßñáíóúãê", "âôîûëïùõòìåæøœšžðýþ"),
    "central": ("áéíóúýčěřšžůłąężśćńőöüăş", "ďňťźľűţâîäôđ"),
    "cyrillic": ("оеаинтсрвлкмдпуяыьгзбчй", "хжшюцщэфъёіїєґ"),
}
_UNLIKELY = 1e-8

# Which script follows which: an ASCII letter, other ASCII, or anything else.
_OWN_SCRIPT = ((0.8, 0.195, 0.005), (0.2, 0.6, 0.2), (0.01, 0.29, 0.7))
_ACCENTED = ((0.75, 0.19, 0.06), (0.35, 0.63, 0.02), (0.7, 0.26, 0.04))


def _between(char: str, codec: str, first: int, last: int) -> bool:
    return first <= int.from_bytes(char.encode(codec, "ignore")) <= last


def _han(char: str, language: Language) -> float:
    if char in _CJK_MARKS:
        return 3e-3
    if "ぁ" <= char <= "ヶ":
        return 3e-3 if language == "japanese" else 2e-6
    if "ｦ" <= char <= "ﾟ":
        return 3e-4 if language == "japanese" else _UNLIKELY
    if not "一" <= char <= "鿿":
        return 2e-6 if unicodedata.category(char)[0] in "PSN" or "！" <= char <= "～" else _UNLIKELY
    frequent, codec, first, last, end = {
        "simplified": (_SIMPLIFIED, "gb2312", 0xB0A1, 0xD7F9, 0xF7FE),
        "traditional": (_TRADITIONAL, "big5", 0xA440, 0xC67E, 0xF9D5),
        "japanese": (_JAPANESE, "shift_jis", 0x889F, 0x9872, 0xEAA4),
    }[language]
    if char in _HAN or char in frequent:
        return 2e-3
    if _between(char, codec, first, last):
        return 1e-4
    if language == "simplified" and char in _TRADITIONAL:  # GBK holds traditional text too.
        return 1e-4
    return 3e-6 if _between(char, codec, first, end) or _between(char, "big5", 0xA440, 0xC67E) else 1e-7


def _hangul(char: str, _: Language) -> float:
    if "가" <= char <= "힣":
        return 6e-3 if char in _KOREAN else 1e-4 if len(char.encode("euc_kr")) == 2 else _UNLIKELY
    return 1e-4 if char in _CJK_MARKS else 5e-7


def _alphabet(char: str, language: Language) -> float:
    common, rare = _ALPHABETS[language]
    share = 0.04 if char.lower() in common else 0.01 if char.lower() in rare else 0
    return share / (6 if char.isupper() else 1) or (0.01 if char in _MARKS else 1e-4)


_MODELS: dict[Language, Callable[[str, Language], float]] = {
    "simplified": _han,
    "traditional": _han,
    "japanese": _han,
    "korean": _hangul,
    "western": _alphabet,
    "central": _alphabet,
    "cyrillic": _alphabet,
}


@cache
def _share(char: str, language: Language) -> float:
    if char.isascii():
        return 0.04 if char.isalnum() or char in " ,.;\t\r\n" else 0.004 if char.isprintable() else _UNLIKELY
    if char == "\ufffd" or unicodedata.category(char) in ("Cc", "Cn", "Co", "Cs"):
        return _UNLIKELY / 10
    if language != "any":
        return _MODELS[language](char, language)
    if char < "\u1000":
        return 2e-3
    return max(_share(char, known) for known in ("simplified", "traditional", "japanese", "korean"))


def log_likelihood(text: str, language: Language) -> float:
    follows = _ACCENTED if language in ("western", "central") else _OWN_SCRIPT
    total, before, previous = 0.0, 1, " "
    for char, following in pairwise(text + " "):
        script = 2 if not char.isascii() else 0 if char.isalpha() else 1
        chance = follows[before][script] * _share(char, language)
        if 2 in (script, before):
            if follows is _ACCENTED and (char in _MARKS or previous in _MARKS) and script != before:
                chance = 0.2 * _share(char, language)  # Signs stand beside digits and spaces as well as letters.
                if previous.isalpha() and following.isalpha():
                    chance /= 10 if char in "’–—\xa0" else 1000
            if previous.islower() and char.isupper():
                chance /= 30
        total += math.log(chance)
        before, previous = script, char
    return total
