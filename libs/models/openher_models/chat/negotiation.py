"""Finds the parameters that a server takes, and that stop its model from thinking."""

import re
from collections import Counter
from functools import reduce

from openher_models.chat.parameters import Option, Parameters
from openher_models.chat.wires import Json, merged

# Thinking spends the token limit, and some models cannot be stopped from thinking.
THINKING_ROOM = 2048
_MOST_ROOM = 4 * THINKING_ROOM
_LEAST_ROOM = 256
_DOUBTS = 2  # answers with thinking in a row that a switch outlives, once it has worked


class Terms:
    """Which way of each option to use, and how many tokens to allow for thinking.

    A call works on a copy, and what it has given up is kept only once the server has accepted it.
    """

    def __init__(self, room: int, given_up: Counter[str] | None = None) -> None:
        self.room = room
        self._given_up = Counter(given_up)  # by option: how many of its ways have failed
        self._doubts_left = 0

    def copy(self) -> "Terms":
        terms = Terms(self.room, self._given_up)
        terms._doubts_left = self._doubts_left
        return terms

    def adopt(self, other: "Terms") -> None:
        self.room = max(self.room, other.room)
        self._doubts_left = other._doubts_left
        self._given_up |= other._given_up

    def chosen(self, parameters: Parameters) -> Json:
        ways = [
            option.ways[min(self._given_up[option.about], len(option.ways) - 1)]
            for option in parameters.options
        ]
        return reduce(merged, ways, parameters.fixed)

    def concede(self, parameters: Parameters, complaint: str) -> bool:
        """Give up the way that the server complains of. Returns whether there was one.

        If it names none, a switch for thinking that was only a guess is the likeliest cause.
        """
        left = [each for each in parameters.options if self._has_way_left(each, len(each.ways))]
        named = [each for each in left if re.search(each.about, complaint, re.IGNORECASE)]
        guessed = [each for each in left if each.switches and self._given_up[each.about]]
        for option in (*named, *guessed):
            self._given_up[option.about] += 1
            return True
        return False

    def give_up_room(self) -> bool:
        """Ask for fewer tokens, which a small server may not have. Returns whether there were."""
        had_room = self.room > 0
        self.room = self.room // 2 if self.room > _LEAST_ROOM else 0
        return had_room

    def trust_switch(self) -> None:
        """The model has answered without thinking."""
        self._doubts_left = _DOUBTS

    def allow_for_thinking(self, parameters: Parameters, *, ran_out: bool) -> bool:
        """The model has thought: take the next switch, and add room. Returns whether either could.

        `ran_out` says that the thinking used up the token limit.
        """
        before = self.room
        self.room = min(max(self.room * (2 if ran_out else 1), THINKING_ROOM), _MOST_ROOM)
        if self._doubts_left and not ran_out:
            self._doubts_left -= 1
            return False
        left = [each for each in parameters.options if self._has_way_left(each, each.switches)]
        self._given_up.update(each.about for each in left)
        return bool(left) or self.room > before

    def _has_way_left(self, option: Option, ways: int) -> bool:
        return self._given_up[option.about] + 1 < ways
