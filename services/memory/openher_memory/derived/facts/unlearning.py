"""What a removal or a correction does to her facts and her summary. Pure."""

from collections.abc import Sequence
from datetime import datetime

from openher_language.dates import is_simple, local_date, period_in
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge, change_of_facts
from openher_runtime.store import Change

_MAX_UNTOLD = 100


def after_removal(
    knowledge: Knowledge,
    facts: Sequence[Fact],
    *,
    from_seq: int,
    deleted: Sequence[str],
    hidden: Sequence[str] = (),
    ids: Sequence[str] = (),
) -> Change[Knowledge]:
    """Remove the facts `ids`, those learned from `deleted` messages, and any summary of either.

    An episode, or a thread of her life, goes with any message of its own that she no longer sees.
    A summary does not say where its words came from. It goes back to one from before `from_seq`,
    or to none, and is written again from there, along with those episodes.
    """
    if knowledge.summary and from_seq <= knowledge.read_through:
        summary, through = knowledge.last_summary
        if from_seq <= through:
            summary = ""
            through = 0
        knowledge = knowledge.but(
            summary=summary, last_summary=(summary, through), resummarised=through
        )
    removed = removed_among(facts, deleted=deleted, hidden=hidden, ids=ids)
    if knowledge.is_resummarising:
        untold = [id for fact in removed.values() if fact.kind == "episode" for id in fact.sources]
        knowledge = knowledge.but(untold=(*knowledge.untold, *untold)[-_MAX_UNTOLD:])
    return change_of_facts(knowledge, facts, _without(facts, removed, set(deleted)))


def removed_among(
    facts: Sequence[Fact], *, deleted: Sequence[str], hidden: Sequence[str], ids: Sequence[str]
) -> dict[int, Fact]:
    """Those that a removal takes, by seq. Most facts go with the last message that told them."""
    gone = set(deleted)
    unseen = gone.union(hidden)

    def is_removed(fact: Fact) -> bool:
        if fact.kind in ("episode", "hers") and not unseen.isdisjoint(fact.sources):
            return True
        return fact.id in ids or (bool(fact.sources) and gone.issuperset(fact.sources))

    return {fact.seq: fact for fact in facts if is_removed(fact)}


def _without(facts: Sequence[Fact], removed: dict[int, Fact], deleted: set[str]) -> list[Fact]:
    """What a removed fact had replaced is true again."""

    def what_remains(fact: Fact) -> Fact:
        if fact.seq in removed:
            return fact.forgotten()
        if deleted.intersection(fact.sources):
            fact = fact.but(sources=tuple(id for id in fact.sources if id not in deleted))
        # Follow its replacements to one that remains, in bounded steps in case they form a circle.
        for _ in removed:
            if fact.replaced_by not in removed:
                break
            fact = fact.but(replaced_by=removed[fact.replaced_by].replaced_by)
        return fact

    return [what_remains(fact) for fact in facts]


def corrected(
    fact: Fact, text: str, now: datetime, timezone: str | None, *, readable: bool
) -> Fact:
    """The fact in the user's words. A past one stays past, and the date follows the new words.

    Unless their language is `readable`, they may name any day, so the old date is dropped.
    """
    reworded = fact.but(text=text, sources=(), skimmed=False, matters=())
    if fact.kind == "drop":  # its subject is known by those of its words that are still there
        reworded = reworded.but(
            matters=tuple(each for each in fact.matters if each.casefold() in text.casefold())
        )
    if fact.kind in ("episode", "kept") or fact.is_wish:  # these have no day but their own
        return reworded
    said_on = local_date(fact.at, timezone)
    if readable and period_in(fact.text, said_on) == period_in(text, said_on):
        return reworded
    today = local_date(now, timezone)
    period = period_in(text, today) if is_simple(text) else None
    if period is None:
        return reworded.but(at=now, on=None)
    day = period.last if fact.kind in ("plan", "hers") else period.first
    return reworded.but(at=now, on=day, closed=fact.closed and day < today)
