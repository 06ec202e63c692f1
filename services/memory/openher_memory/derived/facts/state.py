"""Her knowledge: what a turn needs of the facts, and how far note-taking has come. Pure."""

from collections.abc import Sequence

from pydantic import AwareDatetime

from openher_contracts.messages import size
from openher_memory.derived.facts import view as views
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.view import View
from openher_runtime.store import Change, Document

_PROFILE_BYTES = 400
_MAX_LOOPS = 24
_MAX_DROPPED = 24
_MAX_STANDING = 100  # of each group: identity, open loops and wishes
_MAX_RECENT = 20  # of each group: episodes and her own life
_EDITIONS_KEPT = 16
_MAX_LISTED = 100  # facts that one edition changed


class Knowledge(Document):
    """The facts themselves are in its log."""

    generation: int = 0  # the conversation's
    revision: int = 0  # the conversation's, as last scrubbed
    edition: int = 0  # rises when the facts change
    facts: int = 0  # how many were ever stored

    view: View = View()
    has_view: bool = False  # a release that had none stored these facts
    profile: str = ""  # who the user is, for the critic: the newest identity facts
    summary: str = ""
    last_summary: tuple[str, int] = ("", 0)  # the one before, and the seq up to which it went
    loops: tuple[Fact, ...] = ()  # the newest open loops
    dropped: tuple[Fact, ...] = ()  # the wishes that she never raise a subject
    # The seqs of the facts that make up `profile`, `loops`, `dropped` and the view's episodes and
    # threads, and of those that would move up if some were removed. So those fields can be worked
    # out without reading every fact.
    standing: tuple[int, ...] = ()
    # For each recent edition, the seqs of the facts that it changed, unless they were very many.
    changes: tuple[tuple[int, ...] | None, ...] = ()

    skimmed: int = 0  # the seq of the last message that was skimmed
    studied: int = 0  # the seq of the last message that a model has read for facts
    resummarised: int | None = None  # while the summary is written again: how far it has come
    untold: tuple[str, ...] = ()  # the ids of the messages of episodes that a removal took
    calls: int = 0  # to the model, not counting each day's free one
    last_daily_call: AwareDatetime | None = None
    next_daily_call: AwareDatetime | None = None
    failures: int = 0  # answers in a row that were refused or unreadable
    outages: int = 0  # calls in a row that got no answer
    rounds: int = 0  # answers in a row that had more to note than fitted

    @property
    def is_resummarising(self) -> bool:
        """Whether a removal took the summary back, and it has not caught up yet."""
        return self.resummarised is not None

    @property
    def read_through(self) -> int:
        """The seq up to which the summary goes."""
        return self.studied if self.resummarised is None else self.resummarised

    @property
    def lacks_view(self) -> bool:
        return bool(self.facts) and not self.has_view

    def changed_since(self, edition: int) -> set[int] | None:
        """The seqs of the facts that differ from that edition's. `None` if it could be any."""
        behind = self.edition - edition
        if not 0 <= behind <= len(self.changes):
            return None
        changed: set[int] = set()
        for seqs in self.changes[len(self.changes) - behind :]:
            if seqs is None:
                return None
            changed.update(seqs)
        return changed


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
    seqs = tuple(fact.seq for fact in changed)
    listed = seqs if len(seqs) <= _MAX_LISTED else None
    knowledge = knowledge.but(
        edition=knowledge.edition + 1,
        facts=max(knowledge.facts, *seqs),
        changes=(*knowledge.changes, listed)[-_EDITIONS_KEPT:],
    )
    return Change(
        with_view(knowledge, views.updated(knowledge.view, before, after), after), changed
    )


def with_view(knowledge: Knowledge, view: View, facts: Sequence[Fact]) -> Knowledge:
    """The knowledge with that view, and with all else that is worked out from the facts."""
    newest = sorted(
        (fact for fact in facts if fact.current), key=lambda fact: (fact.at, fact.seq), reverse=True
    )
    identity = [fact for fact in newest if fact.kind == "identity"][:_MAX_STANDING]
    loops = [fact for fact in newest if fact.is_loop][:_MAX_STANDING]
    wishes = [fact for fact in newest if fact.is_wish][:_MAX_STANDING]
    episodes = [fact for fact in newest if fact.kind == "episode"][:_MAX_RECENT]
    hers = [fact for fact in newest if fact.kind == "hers"][:_MAX_RECENT]
    return knowledge.but(
        view=view,
        has_view=True,
        profile=_profile(identity),
        loops=tuple(loops[:_MAX_LOOPS]),
        dropped=tuple(fact for fact in wishes if fact.kind == "drop")[:_MAX_DROPPED],
        standing=tuple(fact.seq for fact in (*identity, *loops, *wishes, *episodes, *hers)),
    )


def _profile(newest_first: Sequence[Fact]) -> str:
    """The newest facts that fit, oldest first."""
    profile = ""
    for fact in newest_first:
        if size(profile + fact.text) < _PROFILE_BYTES:
            profile = f"{fact.text.rstrip('.')}. {profile}"
    return profile.strip()
