"""Reads the note-taker's answer, and believes only what checks out against the messages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from openher_contracts.messages import clip
from openher_language.dates import is_simple, local_date, period_in
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.fact import Finding
from openher_memory.derived.facts.note_prompt import Answer, Claim, Episode
from openher_memory.derived.search.terms import content_words
from openher_models.chat.types import json_in

_FACT_BYTES = 400
_OCCASION_BYTES = 80
_MAX_OCCASIONS = 6
_SUMMARY_BYTES = 1000
_MAX_DAYS_BACK = 14
_MAX_DAYS_AHEAD = 5 * 365

Item = TypeVar("Item", bound=BaseModel)

_CLAUSE_END = re.compile(r"[.!?,;。！？，；\n]|\b(?:and|but)\b", re.I)
_OF_ANOTHER = re.compile(
    r"(?:(?:my|our) (?:\w+ )?|我的?)(cousin|sister|brother|m[ou]m|mother|dad|father|parent|grand\w+"
    r"|aunt|uncle|niece|nephew|son\b|daughter|wife|husband|partner|\w*friend|\w+mate|boss|colleague"
    r"|neighbou?r|[表堂]?[哥姐弟妹]|妈|爸|朋友|同事|室友|老[公婆板]|儿子|女儿)",
    re.I,
)
_ONESELF = re.compile(r"\b(?:i|me|we|us)\b|.我", re.I)
_OF_THE_USER = re.compile(r"(?:they|(?:the )?user)\b(?!['’]s)|(?:他们|用户)(?!的)", re.I)


class Extraction(NamedTuple):
    """The part of a model's answer that is believed."""

    findings: Sequence[Finding]
    closed: Sequence[int] = ()  # the seqs of plans whose outcome the user has told
    summary: str = ""
    rejected: int = 0  # how many claims were left out
    is_whole: bool = True  # or else the model had more to note than its answer could hold
    read: frozenset[str] = (
        frozenset()
    )  # the ids of the messages that it can be trusted to have read


NOTHING = Extraction(findings=())


def parse_answer(answer: str, messages: Sequence[StoredMessage]) -> Extraction:
    """Check a model's answer against the messages that it was given.

    An answer that cannot be read is a `ValueError`. A claim with no basis is only left out.
    """
    parsed = Answer.model_validate(json_in(answer))
    findings = [*_facts(parsed.facts, messages), *_episodes(parsed.episodes, messages)]
    return Extraction(
        findings=findings,
        closed=parsed.closed,
        summary=one_line(parsed.summary, _SUMMARY_BYTES),
        # An answer without even a summary may be from a model that cannot do this.
        read=frozenset(each.id for each in messages if parsed.summary),
        rejected=len(parsed.facts) + len(parsed.episodes) - len(findings),
    )


def parse_beginning(answer: str, messages: Sequence[StoredMessage]) -> Extraction:
    """The facts of an answer that the token limit cut short. With none, it is a `ValueError`."""
    parsed = Answer.model_validate(from_json(answer[answer.index("{") :], allow_partial=True))
    findings = list(_facts(parsed.facts[:-1], messages))  # the last may lack its end
    if not findings:
        raise ValueError("the answer was cut short before its first fact")
    return Extraction(findings, is_whole=False)


def _valid(kind: type[Item], unchecked: Sequence[object]) -> Iterator[Item]:
    for each in unchecked:
        with suppress(ValidationError):
            yield kind.model_validate(each)


def _facts(claims: Sequence[object], messages: Sequence[StoredMessage]) -> Iterator[Finding]:
    """A claim's quote decides which message is its source. Its number only says where to look."""
    for claim in _valid(Claim, claims):
        nearest_first = sorted(messages, key=lambda each: abs(each.seq - claim.message))
        if source := next((each for each in nearest_first if _has_basis(claim, each)), None):
            yield _finding(_rightly_attributed(claim, source), source)


def _episodes(episodes: Sequence[object], messages: Sequence[StoredMessage]) -> Iterator[Finding]:
    """An episode's sources are all the messages that it spans, so that it goes with any of them."""
    for episode in _valid(Episode, episodes):
        sources = [each for each in messages if episode.first <= each.seq <= episode.last]
        if sources and episode.text.strip():
            ids = tuple(each.id for each in sources)
            yield Finding(one_line(episode.text, _FACT_BYTES), "episode", ids, sources[0].at)


def _has_basis(claim: Claim, source: StoredMessage) -> bool:
    """Whether it says something, and quotes more than filler from a message of the right one."""
    if source.role != ("being" if claim.kind == "hers" else "user"):
        return False
    if not claim.text.strip() or not content_words(claim.quote):
        return False
    return _occurs_in(claim.quote, source.text)


def _rightly_attributed(claim: Claim, source: StoredMessage) -> Claim:
    """If the model gives the user what they said of someone else, their own words stand instead."""
    if claim.kind in ("hers", "style", "wish", "drop"):
        return claim
    clauses = _CLAUSE_END.split(source.text)
    clause = next((each.strip() for each in clauses if _occurs_in(claim.quote, each)), "")
    other_person = None if _ONESELF.search(clause) else _OF_ANOTHER.match(clause)
    is_misattributed = (
        other_person is not None
        and _OF_THE_USER.match(claim.text)
        and not _occurs_in(other_person[1], claim.text)
    )
    if not is_misattributed:
        return claim
    kind = "fact" if claim.kind == "identity" else claim.kind
    return claim.but(text=f'They said: "{clause}"', kind=kind, replaces=())


def _finding(claim: Claim, source: StoredMessage) -> Finding:
    occasions = [one_line(each, _OCCASION_BYTES) for each in claim.matters or ()]
    on = _date_of(claim, source)
    if claim.kind == "ongoing" and on and on <= local_date(source.at, source.timezone):
        on = None  # that is when it began, and it would soon be taken to be over
    return Finding(
        text=one_line(claim.text, _FACT_BYTES),
        kind="plan" if claim.kind == "ongoing" else claim.kind,
        sources=(source.id,),
        at=source.at,
        on=on,
        weight=min(max(claim.weight or 2, 1), 4),
        matters=tuple(filter(None, occasions))[:_MAX_OCCASIONS],
        ongoing=claim.kind == "ongoing",
        replaces=claim.replaces or (),
        imported=source.imported,
    )


def _date_of(claim: Claim, source: StoredMessage) -> date | None:
    """The day that the claim is about, if the speaker's own words name one.

    Simple words are read by rule. For others the model's date is taken, but in the past only if it
    is recent: "once" and "as a child" name no day.
    """
    if not claim.when or not _occurs_in(claim.when, source.text):
        return None
    today = local_date(source.at, source.timezone)
    is_plan = claim.kind in ("plan", "ongoing")
    # Her own Thursday may be past or to come, which the rule cannot tell from the words alone.
    if claim.kind != "hers" and is_simple(claim.when):
        phrase = claim.when if is_plan else f"it was {claim.when}"
        if period := period_in(phrase, today):
            return period.last if is_plan else period.first
    with suppress(ValueError):
        day = date.fromisoformat(claim.date or "")
        if (0 if is_plan else -_MAX_DAYS_BACK) <= (day - today).days < _MAX_DAYS_AHEAD:
            return day
    return None


def _occurs_in(words: str, text: str) -> bool:
    """Whether the text has those words, whatever the case, spaces and punctuation."""
    wanted = _letters_and_digits(words)
    return bool(wanted) and wanted in _letters_and_digits(text)


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def one_line(text: str, max_bytes: int) -> str:
    return clip(" ".join(text.split()), max_bytes)
