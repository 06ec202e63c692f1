"""Spots guilt and pressure in a message that she would send unasked."""

import re

_END = r"\s*([.,!?…]|$)"
_PRESSURE = re.compile(
    "|".join(
        [
            r"(forg[eo]t(ten)?|ignor\w+|abandon\w*|avoid\w*|ghost\w*|neglect\w*)( about)? me\b",
            r"why (haven't|didn't|won't|don't|aren't|have|did) you (not |stop\w* )?"
            rf"(writ|repl|answer|text|respon|talk|messag|call|leave|left|go)\w*"
            rf"( back| to me| me)?{_END}",
            r"you (never|haven't|didn't|don't) (even )?(writ|repl|answer|text|respon|messag|care)"
            rf"\w*( back| about me| to me| me| anymore)*{_END}",
            rf"where('ve| have| did| were) you( been| go)?{_END}",
            r"(haven't|not) heard (back )?from you",
            r"you('ve| have) (been|gone) (so |very |awfully )?(quiet|silent)",
            r"guess you're (too )?busy",
            r"are you (still )?there\b|it's been (days|ages|so long|forever)|你怎么不说话",
            r"(lonely|alone|empty|lost|sad|boring|not the same) (here )?without you",
            r"i('m| am|'ll be|'ve been| feel| get) (so |all |really |very )?(lonely|alone"
            r"|abandoned)",
            r"(been|still|kept me) waiting (for you|to hear)|left me (hanging|on read|alone)",
            r"please (come back|answer|reply|write|don't (go|leave))|did i do something",
            r"(tired of|bored (of|with)|mad at|too busy for) me\b|only one i (have|can talk)",
            "不理我|忘了我(?!的)|把我忘|不要我|丢下我|不回我|不找我|冷落我|不在乎我|好孤单|好寂寞",
            "一直在等你|等你好久|等了你|怎么还不回|你去哪了|我做错了?什么",
        ]
    ),
    re.IGNORECASE,
)


def applies_pressure(words: str) -> bool:
    return bool(_PRESSURE.search(words.replace("’", "'")))
