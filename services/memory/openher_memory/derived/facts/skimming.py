"""What can be learned with no model: their name, and what they say is coming up."""

import re
from collections.abc import Iterator

from openher_language.dates import is_simple, local_date, period_in, without_times
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.state import Finding
from openher_memory.derived.search.terms import content_words

NAME_FACT = "Their name is "
_FIRST_WORDS = 6
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")
_NAME = re.compile(
    r"(?i:\bmy name(?: is|'s)) ([A-Z]\w+)"
    r"|(?i:^(?:hi|hey|hello)\b[^.?]{0,12}?\bi'?m) ([A-Z][a-z]+)(?:[.,!]|$)"
    r"|(?:^|[，,。！!\s])(?:我叫|我的名字[是叫])(?![你他她了个]|外卖|车)(\w{1,4})(?:[，,。！!\s]|$)"
)
_OWN = re.compile(r"\b(i|my|we|our)\b|我", re.I)
_NO_PLAN = re.compile(r"\b(you|if|maybe|wish|bed|sleep)\b|[?？你]|如果|睡", re.I)
_UNDER_WAY = re.compile(
    r"\bi'?m (working on|building|writing|training for|preparing for)\b|我在(做|写|准备)", re.I
)
_AHEAD = re.compile(r"\b(tonight|this evening|later)\b|今晚", re.I)


def may_tell_something(text: str) -> bool:
    """One word is filler, unless it is about themselves: "I'm pregnant"."""
    return len(content_words(text)) > (0 if _OWN.search(text) else 1)


def skim(message: StoredMessage) -> Iterator[Finding]:
    text, source = message.text[:2000].replace("’", "'"), (message.id,)
    # "Hi, I'm Canadian" is as likely as "Hi, I'm Alex", except among their first words.
    introducing = message.seq <= _FIRST_WORDS or "name" in text or "名字" in text
    if introducing and (named := _NAME.search(text)):
        name = next(filter(None, named.groups()))
        yield Finding(f"{NAME_FACT}{name}", "identity", source, message.at, skimmed=True)
    today = local_date(message.at, message.timezone)
    for sentence in map(str.strip, _SENTENCE.findall(text)):
        if len(sentence) > 200 or not _OWN.search(sentence) or _NO_PLAN.search(sentence):
            continue
        period = period_in(sentence, today) if is_simple(sentence) else None
        ahead = period and (period.first > today or _AHEAD.search(sentence))
        if period and ahead and content_words(without_times(sentence)):
            yield Finding(sentence, "plan", source, message.at, period.last, skimmed=True)
        elif _UNDER_WAY.search(sentence):
            yield Finding(sentence, "plan", source, message.at, skimmed=True)
