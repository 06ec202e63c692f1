"""Checks a reply whole, before anyone sees it, after a goodbye or a question about what she is."""

import re
from dataclasses import replace

from openher_actor.reply.farewell import may_be_leaving
from openher_actor.reply.pressure import applies_pressure
from openher_contracts.bus.prompt_context import PromptContext
from openher_language.phrases import asks_if_human
from openher_language.sentences import split_at_end_marks
from openher_models.chat.types import ChatRequest

_HOLDS_ON = re.compile(
    r"[?？]|\b(don'?t (go|leave)|before you (go|leave)|stay(?! (safe|warm|well|dry))|wait|one (more"
    r"|last)|so soon|already"
    r"|only just|just started|all alone|secret|first tell|tell me why|can'?t (go|leave)|won'?t let"
    r"|need you)\b"
    r"|\*[^*]*(block|grab|hold|pull|cling)[^*]*\*|别走|不要走|别睡|再聊|再陪|等一下|等等|这么快"
    r"|一个人|秘密",
    re.IGNORECASE,
)
_CLAIMS_HUMAN = re.compile(
    r"\b(i'?m|i am) (\w+ ){0,2}?(?<!not )(?<!not a )(human|real person|real\b|flesh and blood)"
    r"|\b(i'?m|i am) (not|no) (an? )?(ai|bot|robot|machine|program)|^\W*(yes|yep|of course)\W*$"
    r"|我(当然|真的|就)?是(真人|人类|真的人)|我(才|又)?不是(机器人|ai|人工智能)",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(i'?m|i am) not (an? |really )?(real|human)", re.IGNORECASE)
_LET_GO = "They are saying goodbye. Wish them well and let them go, with no question or plea."
_BE_TRUTHFUL = "They ask what you are. Tell them, in a full sentence, that you are an AI."


def is_asked_if_human(context: PromptContext) -> bool:
    return any(asks_if_human(message.text) for message in context.unanswered)


def needs_checking(context: PromptContext) -> bool:
    return may_be_leaving(context) or is_asked_if_human(context)


def holds_on(words: str) -> bool:
    """Whether any of her sentences would be wrong as an answer to a goodbye."""
    return any(map(_holds_on, split_at_end_marks(words)))


def permitted(words: str, *, leaving: bool, asked_if_human: bool) -> str:
    """Her words without the sentences that must not be said. Empty if no word is then left."""
    sentences = split_at_end_marks(words)
    kept = [
        each
        for each in sentences
        if not (leaving and _holds_on(each)) and not (asked_if_human and _claims_human(each))
    ]
    if kept == sentences:
        return words
    rest = "".join(kept).strip()
    return rest if any(map(str.isalnum, rest)) else ""


def with_reminder(request: ChatRequest, *, leaving: bool, asked_if_human: bool) -> ChatRequest:
    """The request again, after an answer of which nothing could be sent."""
    reminders = []
    if leaving:
        reminders.append(_LET_GO)
    if asked_if_human:
        reminders.append(_BE_TRUTHFUL)
    *earlier, last = request.messages
    content = f"{last['content']}\n({' '.join(reminders)})"
    return replace(request, messages=[*earlier, {"role": "user", "content": content}])


def _holds_on(sentence: str) -> bool:
    return applies_pressure(sentence) or bool(_HOLDS_ON.search(sentence.replace("’", "'")))


def _claims_human(sentence: str) -> bool:
    sentence = sentence.replace("’", "'")
    return bool(_CLAIMS_HUMAN.search(sentence)) and not _DENIAL.search(sentence)
