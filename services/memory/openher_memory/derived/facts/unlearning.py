"""What a removal or a correction does to her facts and her summary. Pure."""

from collections.abc import Sequence
from datetime import datetime

from openher_language.dates import is_simple, local_date, period_in
from openher_memory.derived.facts.state import Fact, Knowledge, saved
from openher_runtime.store import Change


def unlearned(
    knowledge: Knowledge,
    facts: Sequence[Fact],
    *,
    from_seq: int,
    deleted: Sequence[str],
    ids: Sequence[str] = (),
) -> Change[Knowledge]:
    """Without the facts `ids`, those learned from `deleted` messages, and a summary of either.

    A summary does not say where its words came from. It goes back to one from before `from_seq`,
    or to none, and is written again from there.
    """
    if knowledge.summary and from_seq <= knowledge.read_through:
        summary, through = knowledge.last_summary
        if from_seq <= through:
            summary, through = "", 0
        knowledge = knowledge.but(
            summary=summary, last_summary=(summary, through), resummarised=through
        )
    return saved(knowledge, facts, _without(facts, set(deleted), ids))


def _without(facts: Sequence[Fact], deleted: set[str], ids: Sequence[str]) -> list[Fact]:
    """A fact goes with the last message that told it, and what it replaced is true again."""
    gone = {f.seq: f for f in facts if f.id in ids or (f.sources and deleted >= {*f.sources})}

    def left_of(fact: Fact) -> Fact:
        if fact.seq in gone:
            return fact.forgotten()
        if deleted.intersection(fact.sources):
            fact = fact.but(sources=tuple(id for id in fact.sources if id not in deleted))
        for _ in gone:
            if fact.replaced_by not in gone:
                break
            fact = fact.but(replaced_by=gone[fact.replaced_by].replaced_by)
        return fact

    return [*map(left_of, facts)]


def corrected(
    fact: Fact, text: str, now: datetime, timezone: str | None, *, readable: bool
) -> Fact:
    """The fact in the user's words. A past one stays past, and the date follows the new words.

    Unless their language is `readable`, they may name any day, so the old date is dropped.
    """
    right = fact.but(text=text, sources=(), skimmed=False)
    said_on = local_date(fact.at, timezone)
    before, after = period_in(fact.text, said_on), period_in(text, said_on)
    if readable and before == after:
        return right
    period = period_in(text, local_date(now, timezone)) if is_simple(text) else None
    on = period and (period.last if fact.kind == "plan" else period.first)
    reopened = on is not None and on >= local_date(now, timezone)
    return right.but(at=now, on=on, closed=fact.closed and not reopened)
