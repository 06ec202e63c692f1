"""Facts about the user, and how new ones join them. Pure."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from openher_contracts.memories import Memory
from openher_contracts.messages import size
from openher_memory.derived.search.terms import plain_words
from openher_runtime.store import Change, Document, Entry

_PROFILE_BYTES = 1500
_MAX_LOOPS = 12
_MAX_SOURCES = 8
_MAX_OUTDATED = 100
_MAX_STANDING = 100  # of each group: identity, open loops and replaced facts
_EDITIONS_KEPT = 16

Kind = Literal["identity", "fact", "plan"]


class Fact(Entry):
    """Something that she knows of the user. A forgotten one keeps its seq, with no text."""

    text: str
    kind: Kind = "fact"
    sources: tuple[str, ...] = ()  # the ids of the messages that told it
    at: AwareDatetime  # when they said it
    on: date | None = None  # when it happens, if they said so
    replaced_by: int | None = None  # the seq of the fact that made it untrue
    closed: bool = False  # of a plan: it has been talked over
    since: int = 0  # of a correction, which has no sources: the seq at which its subject came up
    skimmed: bool = False  # found by rule, until a model has read its message

    def forgotten(self) -> "Fact":
        return Fact(seq=self.seq, id=self.id, text="", at=self.at)

    @property
    def current(self) -> bool:
        return bool(self.text) and self.replaced_by is None

    @property
    def is_loop(self) -> bool:
        """Whether it is an open loop: a plan that has not been talked over."""
        return self.kind == "plan" and not self.closed

    def public(self) -> Memory:
        kind: Literal["past", "plan", "fact"] = "fact"
        if self.replaced_by:
            kind = "past"
        elif self.is_loop:
            kind = "plan"
        return Memory(
            id=self.id, kind=kind, text=self.text, sources=self.sources, at=self.at, on=self.on
        )


class Finding(NamedTuple):
    """A fact that is not yet stored."""

    text: str
    kind: Kind
    sources: tuple[str, ...]
    at: AwareDatetime
    on: date | None = None
    replaces: tuple[int, ...] = ()  # the seqs of the facts that it makes untrue
    skimmed: bool = False
    imported: bool = False  # its message was imported


class Knowledge(Document):
    """What a turn needs of her facts, kept small, and how far learning has come.

    The facts themselves are in its log.
    """

    generation: int = 0  # the conversation's
    revision: int = 0  # the conversation's, as last scrubbed
    edition: int = 0  # rises when the facts change
    facts: int = 0  # how many were ever stored

    profile: str = ""  # who the user is: the newest identity facts
    summary: str = ""
    last_summary: tuple[str, int] = ("", 0)  # the one before, and the seq up to which it went
    loops: tuple[Fact, ...] = ()  # the newest open loops
    outdated: tuple[str, ...] = ()  # the ids of the messages behind facts that have been replaced
    # The seqs of the facts that make up `profile`, `loops` and `outdated`, and of those that would
    # move up if some were removed. So those fields can be worked out without reading every fact.
    standing: tuple[int, ...] = ()
    unchanged: tuple[int, ...] = ()  # for each recent edition, the seq up to which no text changed

    skimmed: int = 0  # the seq of the last message that was skimmed
    studied: int = 0  # the seq of the last message that a model has read for facts
    resummarised: int | None = None  # while the summary is written again: how far it has come
    calls: int = 0  # to the model, not counting each day's free one
    next_daily_call: AwareDatetime | None = None
    failures: int = 0  # answers in a row that were refused or unreadable
    outages: int = 0  # calls in a row that got no answer

    @property
    def is_resummarising(self) -> bool:
        """Whether a removal took the summary back, and it has not caught up yet."""
        return self.resummarised is not None

    @property
    def read_through(self) -> int:
        """The seq up to which the summary goes."""
        return self.studied if self.resummarised is None else self.resummarised

    def unchanged_since(self, edition: int) -> int:
        """The seq up to which every fact's text is as it was in that edition."""
        behind = self.edition - edition
        return min(self.unchanged[-behind:]) if 0 < behind <= len(self.unchanged) else 0


def with_findings(facts: Sequence[Fact], findings: Sequence[Finding], count: int) -> list[Fact]:
    """The facts with the findings added. `count` is how many facts were ever stored.

    A finding that repeats a fact only gives it another source.
    """
    by_seq = {fact.seq: fact for fact in facts}
    words_of = cache(plain_words)
    for finding in findings:
        if repeated := _repeated_by(finding, by_seq.values(), words_of):
            sources = tuple(dict.fromkeys((*repeated.sources, *finding.sources)))
            fact = repeated.but(sources=sources[:_MAX_SOURCES])
        else:
            count += 1
            fact = Fact(seq=count, id=f"fact-{count}", **finding._asdict())
        by_seq[fact.seq] = fact
        for seq in finding.replaces:
            old = by_seq.get(seq)
            if old is None or seq == fact.seq:
                continue
            if finding.imported and finding.at < old.at:  # what she knew already is the newer
                by_seq[fact.seq] = fact.but(replaced_by=old.seq)
            else:
                by_seq[old.seq] = old.but(replaced_by=old.replaced_by or fact.seq)
    return list(by_seq.values())


def _repeated_by(
    finding: Finding, facts: Iterable[Fact], words_of: Callable[[str], list[str]]
) -> Fact | None:
    """The current fact with the same day and the same words.

    Every word counts, and their order: any one of them may turn a fact into its opposite.
    """
    for fact in facts:
        if (
            fact.current
            and fact.seq not in finding.replaces
            and fact.on == finding.on
            and words_of(fact.text) == words_of(finding.text)
        ):
            return fact
    return None


def change_of_facts(
    knowledge: Knowledge, before: Sequence[Fact], after: Sequence[Fact]
) -> Change[Knowledge]:
    """The change that stores the facts that differ, and updates what the knowledge says of them.

    The lists may leave facts out, but none that is in `knowledge.standing`.
    """
    old = {fact.seq: fact for fact in before}
    # Most are the very same object, which is far quicker to tell than equality.
    changed = [
        fact for fact in after if old.get(fact.seq) is not fact and old.get(fact.seq) != fact
    ]
    if not changed:
        return Change(knowledge)
    reworded = [fact for fact in changed if fact.seq not in old or old[fact.seq].text != fact.text]
    unchanged_through = min([knowledge.facts, *(fact.seq - 1 for fact in reworded)])

    newest = sorted((fact for fact in after if fact.text), key=lambda fact: fact.at, reverse=True)
    identity = [fact for fact in newest if fact.kind == "identity" and fact.current]
    loops = [fact for fact in newest if fact.is_loop and fact.current]
    replaced = [fact for fact in newest if fact.replaced_by and fact.sources]
    standing = identity[:_MAX_STANDING] + loops[:_MAX_STANDING] + replaced[:_MAX_STANDING]
    knowledge = knowledge.but(
        edition=knowledge.edition + 1,
        facts=max(knowledge.facts, *(fact.seq for fact in changed)),
        profile=_profile(identity),
        loops=tuple(loops[:_MAX_LOOPS]),
        outdated=tuple(id for fact in replaced for id in fact.sources)[:_MAX_OUTDATED],
        standing=tuple(fact.seq for fact in standing),
        unchanged=(*knowledge.unchanged, unchanged_through)[-_EDITIONS_KEPT:],
    )
    return Change(knowledge, changed)


def _profile(newest_first: Sequence[Fact]) -> str:
    """The newest facts that fit, oldest first. The rest are recalled when they are relevant."""
    profile = ""
    for fact in newest_first:
        if size(profile + fact.text) < _PROFILE_BYTES:
            profile = f"{fact.text.rstrip('.')}. {profile}"
    return profile.strip()
