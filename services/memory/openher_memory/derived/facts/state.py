"""Facts about the user, and how new ones join them. Pure."""

from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from openher_contracts.memories import Memory
from openher_contracts.messages import size
from openher_memory.derived.search.terms import plain_words
from openher_runtime.store import Change, Document, Entry

_PROFILE_BYTES = 1500
_MAX_LOOPS, _MAX_SOURCES, _MAX_OUTDATED = 12, 8, 100
_MAX_STANDING, _EDITIONS = 100, 16

Kind = Literal["identity", "fact", "plan"]


class Fact(Entry):
    """A forgotten fact keeps its place in the log, with no text."""

    text: str
    kind: Kind = "fact"
    sources: tuple[str, ...] = ()
    at: AwareDatetime  # when they said it
    on: date | None = None  # when it happens, if they said so
    replaced_by: int | None = None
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
        return self.kind == "plan" and not self.closed

    def public(self) -> Memory:
        kind = "past" if self.replaced_by else "plan" if self.is_loop else "fact"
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
    replaces: tuple[int, ...] = ()
    skimmed: bool = False
    imported: bool = False


class Knowledge(Document):
    """What a turn needs, kept small. The facts themselves are in its log."""

    generation: int = 0
    revision: int = 0  # the conversation's, as last scrubbed
    edition: int = 0  # rises when the facts change
    facts: int = 0

    profile: str = ""
    summary: str = ""
    last_summary: tuple[str, int] = ("", 0)  # the one before, and how far it went
    loops: tuple[Fact, ...] = ()
    outdated: tuple[str, ...] = ()  # the messages behind facts that have been replaced
    standing: tuple[int, ...] = ()  # the facts behind those digests, and the next in line
    unchanged: tuple[int, ...] = ()  # for each recent edition, the seq up to which no text changed

    skimmed: int = 0
    studied: int = 0
    resummarised: int | None = None  # while the summary is written again: how far it has come
    calls: int = 0  # those that turns have paid for
    next_daily_call: AwareDatetime | None = None
    failures: int = 0  # answers in a row that were refused or unreadable
    outages: int = 0  # calls in a row that got no answer

    @property
    def read_through(self) -> int:
        """The seq up to which the summary goes."""
        return self.studied if self.resummarised is None else self.resummarised

    def unchanged_since(self, edition: int) -> int:
        """The seq up to which every fact's text is as it was in that edition."""
        behind = self.edition - edition
        return min(self.unchanged[-behind:]) if 0 < behind <= len(self.unchanged) else 0


def with_findings(facts: Sequence[Fact], findings: Sequence[Finding], count: int) -> list[Fact]:
    """Said again in the same words, a fact gains a source. `count` is how many were ever stored.

    Every word counts, and their order: any one of them may turn a fact into its opposite.
    """
    by_seq, words = {fact.seq: fact for fact in facts}, cache(plain_words)
    for finding in findings:
        same = next(
            (
                fact
                for fact in by_seq.values()
                if fact.current
                and fact.seq not in finding.replaces
                and fact.on == finding.on
                and words(fact.text) == words(finding.text)
            ),
            None,
        )
        if same:
            sources = tuple(dict.fromkeys((*same.sources, *finding.sources)))[:_MAX_SOURCES]
            fact = same.but(sources=sources)
        else:
            count += 1
            fact = Fact(seq=count, id=f"fact-{count}", **finding._asdict())
        by_seq[fact.seq] = fact
        for old in (by_seq[seq] for seq in finding.replaces if seq in by_seq and seq != fact.seq):
            if not finding.imported or old.at <= finding.at:
                by_seq[old.seq] = old.but(replaced_by=old.replaced_by or fact.seq)
            else:  # imported talk can be older than what she already knows
                by_seq[fact.seq] = fact.but(replaced_by=old.seq)
    return list(by_seq.values())


def saved(knowledge: Knowledge, before: Sequence[Fact], after: Sequence[Fact]) -> Change[Knowledge]:
    """The facts that changed, and the knowledge with its digests brought up to date.

    The lists may leave facts out, but none that is standing.
    """
    old = {fact.seq: fact for fact in before}
    changed = [fact for fact in after if (was := old.get(fact.seq)) is not fact and was != fact]
    if not changed:
        return Change(knowledge)
    reworded = [f.seq - 1 for f in changed if f.seq not in old or old[f.seq].text != f.text]
    newest = sorted((fact for fact in after if fact.text), key=lambda fact: fact.at, reverse=True)
    identity = [fact for fact in newest if fact.kind == "identity" and fact.current]
    loops = [fact for fact in newest if fact.is_loop and fact.current]
    replaced = [fact for fact in newest if fact.replaced_by and fact.sources]
    knowledge = knowledge.but(
        edition=knowledge.edition + 1,
        facts=max(knowledge.facts, *(fact.seq for fact in changed)),
        profile=_profile(identity),
        loops=tuple(loops[:_MAX_LOOPS]),
        outdated=tuple(id for fact in replaced for id in fact.sources)[:_MAX_OUTDATED],
        standing=tuple(f.seq for each in (identity, loops, replaced) for f in each[:_MAX_STANDING]),
        unchanged=(*knowledge.unchanged, min([*reworded, knowledge.facts]))[-_EDITIONS:],
    )
    return Change(knowledge, changed)


def _profile(identity: Sequence[Fact]) -> str:
    """Who they are. The rest is recalled when it is relevant."""
    profile = ""
    for fact in identity:
        if size(profile + fact.text) < _PROFILE_BYTES:
            profile = f"{fact.text.rstrip('.')}. {profile}"
    return profile.strip()
