"""Tells scripts apart."""

import re

# For a character class: Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not
# mark the words that one would search for.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0002ffff"
)
_HAN = re.compile("[\u3400-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")


def is_chinese(text: str) -> bool:
    """Whether it has Chinese characters, and none of Japanese's own."""
    return bool(_HAN.search(text) and not _KANA.search(text))


def chinese_tag(text: str) -> str:
    """Name the script of a Chinese text, by which old character set holds more of it."""
    han = "".join(_HAN.findall(text))
    simplified, traditional = (len(han.encode(each, "ignore")) for each in ("gb2312", "big5"))
    if simplified == traditional:
        return "zh"
    return "zh-Hans" if simplified > traditional else "zh-Hant"
