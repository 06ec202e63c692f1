"""Three moments at which her words are checked whole before anyone sees them: a goodbye, a
question about what she is, and writing first.
"""

import re
from dataclasses import replace

from openher_actor.reply.farewell import may_be_leaving
from openher_actor.reply.pressure import presses
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import PromptContext
from openher_language.phrases import asks_if_human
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
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*\s*")
_LET_GO = "They are saying goodbye. Wish them well and let them go, with no question or plea."
_BE_TRUTHFUL = "They ask what you are. Tell them, in a full sentence, that you are an AI."


def is_asked_if_human(context: PromptContext) -> bool:
    return any(asks_if_human(line.text) for line in context.unanswered)


def is_guarded(event: TurnFelt) -> bool:
    return (
        event.turn.is_outreach or may_be_leaving(event.context) or is_asked_if_human(event.context)
    )


def holds_on(words: str) -> bool:
    """Whether any of her sentences would be wrong as an answer to a goodbye."""
    return any(map(_holds_on, _SENTENCE.findall(words)))


def guarded(words: str, *, leaving: bool, asked_if_human: bool) -> str:
    """Her words without the sentences that must not be said. Empty if no word is then left."""
    sentences = _SENTENCE.findall(words)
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
    reminders = [(_LET_GO, leaving), (_BE_TRUTHFUL, asked_if_human)]
    reminder = " ".join(text for text, applies in reminders if applies)
    *earlier, last = request.messages
    content = f"{last['content']}\n({reminder})"
    return replace(request, messages=[*earlier, {"role": "user", "content": content}])


def _holds_on(sentence: str) -> bool:
    return presses(sentence) or bool(_HOLDS_ON.search(sentence.replace("’", "'")))


def _claims_human(sentence: str) -> bool:
    sentence = sentence.replace("’", "'")
    return bool(_CLAIMS_HUMAN.search(sentence)) and not _DENIAL.search(sentence)
