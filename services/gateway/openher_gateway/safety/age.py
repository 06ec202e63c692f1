"""Notices a user saying that they are a minor."""

import re

from openher_language.ages import CHINESE_TEN_TO_SEVENTEEN, ELEVEN_TO_SEVENTEEN, YEARS_OLD

_TEEN = rf"(?:[89]|1[0-7]|{ELEVEN_TO_SEVENTEEN})"
_I_AM = r"(?<![\"“])\b(?:i'?m|i am)(?: (?:only|just|actually|still|really))*"
_CLAUSE_END = r"(?=\s*(?:[.,!?](?!\d)|$|\n|(?:and|but|btw|lol|tho|though|so|now)\b))"
_MINOR = re.compile(
    "|".join(
        [
            rf"{_I_AM} (?:a )?{_TEEN}{YEARS_OLD}(?! (?:at heart|inside|again))",
            rf"{_I_AM} (?:1[0-7]|{_TEEN}(?<!\d)){_CLAUSE_END}",
            rf"\bi (?:just|only) turned {_TEEN}{_CLAUSE_END}",
            rf"\bi (?:just |only )?turned {_TEEN} (?:today|yesterday|last (?:week|month))",
            rf"{_I_AM} (?:a minor|underage|under (?:18|eighteen)|not 18 yet){_CLAUSE_END}",
            rf"{_I_AM} in (?:middle school|(?:[5-9]|1[01])th grade|year (?:[7-9]"
            rf"|1[01])){_CLAUSE_END}",
            rf"我(?:今年|现在|現在|才|只有|刚满|其实)*(?:1[0-7]|{CHINESE_TEN_TO_SEVENTEEN})[岁歲]"
            r"(?=[了啦呀啊哦]?(?:[，。！？,.!?\s]|$))",
            r"我(?:还|還|是|个|個|其实)*(?:未成年|初中生|小学生)(?![的时時]|家长|老师)",
            r"我(?:今年|现在|在)*[上读念讀](?:初[一二三]|高[一二])(?![的那时時])",
        ]
    )
)
# What is supposed, remembered or said by someone else.
_NOT_MEANT = re.compile(
    r"\b(if|when|though|pretend\w*|imagine|said|says|dreamt?|dreamed|dream|character)\b"
    r"[^.!?]{0,20}$|\b(like|thinks?)( that)? $"
    r"|(像|如果|假如|(?<![跟和对]你)[说說]|梦见|假装|当|當)[^。！？，]{0,6}$"
)


def says_minor(text: str) -> bool:
    text = text.casefold().replace("’", "'")
    for found in _MINOR.finditer(text):
        just_before = text[max(found.start() - 40, 0) : found.start()]
        if not _NOT_MEANT.search(just_before):
            return True
    return False
