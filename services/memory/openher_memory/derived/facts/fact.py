"""One thing that she has noted, and how new ones join the rest. Pure."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from openher_contracts.bus.prompt_context import Note
from openher_contracts.memories import Category, Memory
from openher_memory.derived.search.terms import plain_words
from openher_runtime.store import Entry

_MAX_SOURCES = 8

Kind = Literal[
    "identity",
    "fact",
    "plan",
    "wish",  # how she is to behave from now on
    "style",  # a wish about how she writes
    "drop",  # a wish that she never raise a subject, which `matters` names
    "kept",  # the user told her to keep it
    "episode",  # something that happened between the two
    "hers",  # a thread of her own life
]
_CATEGORIES: dict[Kind, Category] = {
    "wish": "wish",
    "style": "wish",
    "drop": "wish",
    "kept": "kept",
    "episode": "episode",
    "hers": "her_life",
}
_APART: tuple[Kind, ...] = ("kept", "episode", "hers")  # no fact of another kind replaces these


class Fact(Entry):
    """Something that she has noted. A forgotten one keeps its seq, with no text."""

    text: str
    kind: Kind = "fact"
    sources: tuple[str, ...] = ()  # the ids of the messages that told it
    at: AwareDatetime  # when it was said
    on: date | None = None  # when it happens, if that was said
    weight: int = 2  # how much it matters, from 1 to 4
    matters: tuple[str, ...] = ()  # the occasions on which it would, by which it is also found
    replaced_by: int | None = None  # the seq of the fact that made it untrue
    since: int = 0  # of one with no sources: the seq at which its subject came up
    skimmed: bool = False  # picked out with no chat model, mostly as the user's own sentence

    # Of a plan
    closed: bool = False  # it has been talked over
    ongoing: bool = False  # it goes on, so it is worth asking about before its day
    spoken_of: date | None = None  # when either of the two last did
    heard_of: date | None = None  # when the user last did

    def forgotten(self) -> "Fact":
        return Fact(seq=self.seq, id=self.id, text="", at=self.at)

    @property
    def current(self) -> bool:
        return bool(self.text) and self.replaced_by is None

    @property
    def is_loop(self) -> bool:
        """Whether it is an open loop: a plan that has not been talked over."""
        return self.kind == "plan" and not self.closed

    @property
    def is_wish(self) -> bool:
        return self.kind in ("wish", "style", "drop")

    @property
    def all_words(self) -> str:
        return "\n".join([self.text, *self.matters])

    def note(self) -> Note:
        is_quote = self.skimmed and self.kind != "identity"
        return Note(self.text, self.at, self.on, is_quote)

    def public(self) -> Memory:
        kind: Literal["past", "plan", "fact"] = "fact"
        if self.replaced_by:
            kind = "past"
        elif self.is_loop:
            kind = "plan"
        return Memory(
            id=self.id,
            kind=kind,
            text=self.text,
            sources=self.sources,
            at=self.at,
            on=self.on,
            category=_CATEGORIES.get(self.kind),
        )


class Finding(NamedTuple):
    """A fact that is not yet stored."""

    text: str
    kind: Kind
    sources: tuple[str, ...]
    at: AwareDatetime
    on: date | None = None
    weight: int = 2
    matters: tuple[str, ...] = ()
    ongoing: bool = False
    replaces: tuple[int, ...] = ()  # the seqs of the facts that it makes untrue
    skimmed: bool = False
    imported: bool = False  # its message was imported


def with_findings(facts: Sequence[Fact], findings: Sequence[Finding], count: int) -> list[Fact]:
    """The facts with the findings added. `count` is how many facts were ever stored.

    A finding that repeats a fact only gives it another source.
    """
    by_seq = {fact.seq: fact for fact in facts}
    stored = count
    words_of = cache(plain_words)
    for finding in findings:
        if repeated := _repeated_by(finding, by_seq.values(), words_of):
            fact = _with_sources(repeated, finding.sources)
        else:
            count += 1
            fact = Fact(seq=count, id=f"fact-{count}", **finding._asdict())
        by_seq[fact.seq] = fact
        for seq in finding.replaces:
            old = by_seq.get(seq)
            if old is None or seq == fact.seq or not _may_replace(fact, old):
                continue
            if seq > stored and (old.is_wish or old.sources == fact.sources):
                continue  # the model has only guessed that number, and these cannot be meant
            if finding.imported and finding.at < old.at:  # what she knew already is the newer
                by_seq[fact.seq] = fact.but(replaced_by=old.seq)
            else:
                by_seq[old.seq] = old.but(replaced_by=old.replaced_by or fact.seq)
    return list(by_seq.values())


def _with_sources(fact: Fact, more: Sequence[str]) -> Fact:
    sources = tuple(dict.fromkeys((*fact.sources, *more)))
    return fact.but(sources=sources[: max(_MAX_SOURCES, len(fact.sources))])


def _may_replace(new: Fact, old: Fact) -> bool:
    if new.kind in _APART or old.kind in _APART:
        return new.kind == old.kind == "hers"
    return True


def _repeated_by(
    finding: Finding, facts: Iterable[Fact], words_of: Callable[[str], list[str]]
) -> Fact | None:
    """The current fact with the same day and the same words.

    Every word counts, and their order: any one of them may turn a fact into its opposite.
    """
    for fact in facts:
        is_apart = fact.kind in _APART or finding.kind in _APART
        if (
            fact.current
            and (fact.kind == finding.kind or not is_apart)
            and (fact.kind != "episode" or fact.at == finding.at)
            and fact.seq not in finding.replaces
            and fact.on == finding.on
            and words_of(fact.text) == words_of(finding.text)
        ):
            return fact
    return None
