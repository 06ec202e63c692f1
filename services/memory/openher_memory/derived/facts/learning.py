"""What skimming and extraction do to her facts and her summary. Pure."""

from collections.abc import Collection, Sequence
from datetime import date

from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts import foresight
from openher_memory.derived.facts.extraction import Extraction
from openher_memory.derived.facts.fact import Fact, Finding, with_findings
from openher_memory.derived.facts.skimming import NAME_FACT
from openher_memory.derived.facts.state import Knowledge, change_of_facts
from openher_runtime.store import Change


def after_skimming(
    knowledge: Knowledge,
    facts: Sequence[Fact],
    findings: Sequence[Finding],
    messages: Sequence[StoredMessage],
    *,
    today: date,
    timezone: str | None,
) -> Change[Knowledge]:
    """Add what was skimmed from `messages`, and bring the loops up to date."""
    updated = _with_one_name(with_findings(facts, findings, knowledge.facts))
    kept = [message for message in messages if message.kept]
    updated = [
        foresight.as_of(fact, kept, today, timezone) if fact.is_loop and fact.current else fact
        for fact in updated
    ]
    return change_of_facts(knowledge.but(skimmed=messages[-1].seq), facts, updated)


def after_extraction(
    knowledge: Knowledge, facts: Sequence[Fact], extracted: Extraction, *, through: int
) -> Change[Knowledge]:
    """Take in what the model made of the messages up to seq `through`.

    Its facts take the place of those skimmed from the same messages. Messages that are read a
    second time give only the summary and the episodes that a removal cut into, so that no
    forgotten fact comes back.
    """
    knowledge = knowledge.but(
        failures=0,
        outages=0,
        rounds=0,
        summary=extracted.summary or knowledge.summary,
        last_summary=(knowledge.summary, knowledge.read_through),
    )
    if knowledge.is_resummarising:
        untold = set(knowledge.untold)
        retold = [
            each
            for each in extracted.findings
            if each.kind == "episode" and not untold.isdisjoint(each.sources)
        ]
        if through >= knowledge.studied:
            knowledge = knowledge.but(resummarised=None, untold=())
        else:
            knowledge = knowledge.but(resummarised=through)
        return with_extracted(knowledge, facts, Extraction(retold))
    return with_extracted(knowledge.but(studied=through), facts, extracted)


def with_extracted(
    knowledge: Knowledge, facts: Sequence[Fact], extracted: Extraction
) -> Change[Knowledge]:
    """Add its facts, and close the plans that it names."""
    covered = {(each.sources[0], each.kind) for each in extracted.findings if not each.skimmed}
    covered.update((id, "plan") for id in extracted.read)  # where it saw no plan, there was none
    superseded = [
        fact for fact in facts if fact.skimmed and (fact.sources[0], fact.kind) in covered
    ]
    remaining = [fact for fact in facts if fact not in superseded]
    updated = with_findings(remaining, extracted.findings, knowledge.facts)

    # A plan that was closed while only skimmed stays closed in the model's words.
    closed_sources = {fact.sources[0] for fact in superseded if fact.closed}
    still_closed = [
        fact.seq for fact in updated if fact.sources and fact.sources[0] in closed_sources
    ]
    updated = _with_closed(updated, [*extracted.closed, *still_closed])
    forgotten = [fact.forgotten() for fact in superseded]
    return change_of_facts(knowledge, facts, [*updated, *forgotten])


def _with_one_name(facts: Sequence[Fact]) -> list[Fact]:
    """Of the names that were skimmed, the last replaces the others."""
    names = [
        fact.seq
        for fact in facts
        if fact.current and fact.skimmed and fact.text.startswith(NAME_FACT)
    ]
    earlier = names[:-1]
    return [fact.but(replaced_by=names[-1]) if fact.seq in earlier else fact for fact in facts]


def _with_closed(facts: Sequence[Fact], seqs: Collection[int]) -> list[Fact]:
    return [
        fact.but(closed=True) if fact.seq in seqs and fact.kind == "plan" else fact
        for fact in facts
    ]
