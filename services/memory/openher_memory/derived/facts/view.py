"""Which of her notes every prompt shows: all of them while they fit, and then the weightiest. Pure.

The view is kept in the knowledge and changed along with the facts, so that a turn reads no fact.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from openher_contracts.base import Contract
from openher_contracts.bus.prompt_context import Note, Notebook
from openher_contracts.messages import size
from openher_memory.derived.facts.fact import Fact, Kind

_VIEW_BYTES = 10_000
KEPT_BYTES = 6000  # of those, the most that the user can tell her to keep
# Once the facts do not all fit the view is smaller, which leaves room to recall others. It is cut
# well below its limit, so that new facts seldom push out old ones and spoil a cached prompt.
_CROWDED_BYTES = 8500
_MOST_CROWDED_BYTES = 9500
_EPISODES_BYTES = 800
_HER_LIFE_BYTES = 800
_LINE_BYTES = 3
_DATE_BYTES = 30
_ROOM_WORTH_FILLING = 1500
_FACTS_BETWEEN_MERGES = 30
_LEAST_FOR_A_PLAN = 6
# Other facts rank from 2 to 9, by weight.
_RANKS: dict[Kind, int] = {"kept": 12, "wish": 11, "style": 11, "drop": 11}


class Line(NamedTuple):
    """A fact in view. A theme stands for the facts that it `merges`, under the first's seq."""

    seq: int
    kind: Kind | Literal["theme"]
    rank: int
    note: Note
    merges: tuple[int, ...] = ()
    borrows: tuple[int, ...] = ()  # other facts whose words a theme has, and with which it goes too

    @property
    def bytes(self) -> int:
        return size(self.note.text) + _LINE_BYTES + (_DATE_BYTES if self.note.on else 0)

    @property
    def seqs(self) -> tuple[int, ...]:
        return self.merges or (self.seq,)


class View(Contract):
    """Each list of lines has the oldest first, so that a new one leaves a cached prompt alone."""

    of_them: tuple[Line, ...] = ()
    episodes: tuple[Line, ...] = ()
    her_life: tuple[Line, ...] = ()
    total: int = 0  # how many current facts there are of the user, in view or not
    merged_at: int = 0  # that total when themes were last made
    is_fresh: bool = False  # chosen from every fact, and unchanged since

    @property
    def left_out(self) -> int:
        return self.total - sum(len(line.seqs) for line in self.of_them)

    @property
    def is_crowded(self) -> bool:
        """Whether some facts are shown only in a theme, or not at all."""
        return self.total > sum(not line.merges for line in self.of_them)

    @property
    def has_room_to_fill(self) -> bool:
        has_room = _CROWDED_BYTES - self.bytes() >= _ROOM_WORTH_FILLING
        return has_room and self.left_out > 0 and not self.is_fresh

    @property
    def needs_merging(self) -> bool:
        return self.left_out > 0 and self.total >= self.merged_at + _FACTS_BETWEEN_MERGES

    @property
    def themes(self) -> list[Line]:
        return [line for line in self.of_them if line.merges]

    def shown(self) -> set[int]:
        """The seqs of the facts that are in view in their own words."""
        lines = (*self.of_them, *self.episodes, *self.her_life)
        return {line.seq for line in lines if not line.merges}

    def bytes(self) -> int:
        return sum(line.bytes for line in (*self.of_them, *self.episodes, *self.her_life))

    def has_room_to_keep(self, text: str, instead_of: int = 0) -> bool:
        kept = [line for line in self.of_them if line.kind == "kept" and line.seq != instead_of]
        return sum(line.bytes for line in kept) + size(text) + _LINE_BYTES <= KEPT_BYTES

    def notebook(self) -> Notebook:
        def notes(*kinds: str) -> tuple[Note, ...]:
            return tuple(line.note for line in self.of_them if line.kind in kinds)

        return Notebook.model_construct(
            wishes=notes("wish", "style", "drop"),
            has_style_wish=bool(notes("style")),
            kept=notes("kept"),
            facts=notes("identity", "fact", "plan", "theme"),
            episodes=tuple(line.note for line in self.episodes),
            her_life=tuple(line.note for line in self.her_life),
        )


def is_of_them(fact: Fact) -> bool:
    """Whether it is true of the user today. A plan that is over is left to recall."""
    return fact.current and fact.kind not in ("episode", "hers") and not fact.closed


def line_of(fact: Fact) -> Line:
    by_weight = 2 * fact.weight + (1 if fact.kind in ("identity", "plan") else 0)
    if fact.kind == "plan":
        by_weight = max(by_weight, _LEAST_FOR_A_PLAN)
    return Line(fact.seq, fact.kind, _RANKS.get(fact.kind, by_weight), fact.note())


def is_a_trifle(line: Line) -> bool:
    return line.rank < 4


def updated(view: View, before: Sequence[Fact], after: Sequence[Fact]) -> View:
    """The view once some facts have changed. One that was left out stays out, unless a theme goes.

    A theme goes as soon as one of its facts is untrue, reworded or forgotten.
    """
    old = {fact.seq: fact for fact in before}
    gone = {
        fact.seq
        for fact in after
        if fact.seq in old and not (is_of_them(fact) and fact.text == old[fact.seq].text)
    }
    listed = {fact.seq for fact in after}
    total = view.total + sum(map(is_of_them, after))
    total -= sum(is_of_them(fact) for fact in before if fact.seq in listed)
    themes = [line for line in view.themes if gone.isdisjoint(line.merges + line.borrows)]
    others = [line for line in view.of_them if not line.merges and line.seq not in listed]
    shown = view.shown()
    is_steady = view.left_out > 0 and themes == view.themes
    passed_over = {fact.seq for fact in after if is_steady and fact == old.get(fact.seq)} - shown
    joining = [fact for fact in after if fact.seq not in passed_over or not is_of_them(fact)]
    return _filled(view.but(total=total, is_fresh=False), joining, themes, others)


def rebuilt(view: View, every_fact: Sequence[Fact], new_themes: Sequence[Line] = ()) -> View:
    total = sum(map(is_of_them, every_fact))
    return _filled(
        view.but(total=total, is_fresh=True), every_fact, [*view.themes, *new_themes], []
    )


def _filled(view: View, facts: Sequence[Fact], themes: list[Line], others: list[Line]) -> View:
    merged = {seq for theme in themes for seq in theme.merges}
    singles = [line_of(fact) for fact in facts if is_of_them(fact) and fact.seq not in merged]
    lines = [*themes, *others, *singles]
    view = view.but(
        of_them=tuple(lines),
        episodes=_newest(facts, "episode", _EPISODES_BYTES),
        her_life=_newest(facts, "hers", _HER_LIFE_BYTES),
    )
    if view.bytes() > (_MOST_CROWDED_BYTES if view.left_out > 0 else _VIEW_BYTES):
        lines = weightiest(lines, _CROWDED_BYTES - view.but(of_them=()).bytes())
    return view.but(of_them=tuple(sorted(lines, key=lambda line: (line.note.at, line.seq))))


def weightiest(lines: Iterable[Line], room: int) -> list[Line]:
    """Those that fit, by rank. Within a rank a theme goes first, and then the newest."""
    ranked = sorted(lines, key=lambda line: (line.rank, bool(line.merges), line.note.at, line.seq))
    fitting = []
    for line in reversed(ranked):
        if line.bytes <= room:
            room -= line.bytes
            fitting.append(line)
    return fitting


def _newest(facts: Sequence[Fact], kind: Kind, room: int) -> tuple[Line, ...]:
    lines = [line_of(fact)._replace(rank=0) for fact in facts if fact.kind == kind and fact.current]
    return tuple(reversed(weightiest(lines, room)))
