from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from openher_contracts.base import Being
from openher_contracts.bus.events import OutreachRequested, TurnFailed, TurnReceived, TurnReplied
from openher_contracts.vocabulary import BeingState, Drives, Reading, Relationship, Signals
from openher_memory.conversation import turn_taking, verdicts
from openher_memory.conversation.arrival import StoredCopy
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.turn_taking import MAX_WAITING, PATIENCE
from tests.support.system import START

BEING = Being(user="someone", persona="luna")
STATE = BeingState(signals=Signals.of([0.5] * 8), drives=Drives(), relationship=Relationship())


class InMemory:
    """A conversation and its transcript, with no store. `turns` are those that were started."""

    def __init__(self):
        self.state = Conversation()
        self.log = []
        self.now = START
        self.turns = []

    def _take(self, outcome):
        self.state = outcome.conversation
        self.log += outcome.entries
        if outcome.turn and outcome.turn.turn not in self.turns:
            self.turns.append(outcome.turn.turn)
        assert self.state.open is None or self.state.open.turn in self.turns

    def answered(self):
        return [id for entry in self.log for id in entry.reply_to]

    def add_message(self, id):
        event = TurnReceived(being=BEING, at=self.now, id=id, text="hi")
        stored = StoredCopy(next((entry for entry in self.log if entry.id == id), None))
        if id not in self.answered():
            self._take(turn_taking.add_message(self.state, event, stored, self.now))

    def perceive(self, id):
        if id not in self.answered():
            noted = verdicts.note(self.state, id, Reading(), settled=False)
            self._take(turn_taking.proceed(turn_taking.open_turn_if_ready(noted, self.now)))

    def reach_out(self, expires):
        request = OutreachRequested(
            being=BEING,
            at=self.now,
            after=self.state.replies,
            unanswered=0,
            expires=expires,
            timezone=None,
        )
        self._take(turn_taking.reach_out(self.state, request, self.now))

    def speak(self, turn):
        self._take(turn_taking.claim(self.state, turn, self.now, speaking=True))

    def answer(self, turn):
        event = TurnReplied(
            being=BEING, at=self.now, turn=turn, text="hello", monologue="", state=STATE
        )
        self._take(turn_taking.answer(self.state, event, self.now))

    def fail(self, turn):
        event = TurnFailed(being=BEING, at=self.now, turn=turn, code="x", message="x")
        self._take(turn_taking.fail(self.state, event, self.now))


ACTIONS = ["add_message", "perceive", "speak", "answer", "fail", "wait"]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 4)), max_size=60))
def test_in_any_order_of_events_each_message_is_answered_once_and_in_order(steps):
    conversation = InMemory()
    for action, number in steps:
        if action == "wait":
            conversation.now += timedelta(seconds=number)
        elif action in ("add_message", "perceive"):
            getattr(conversation, action)(str(number))
        elif number < len(conversation.turns):
            getattr(conversation, action)(conversation.turns[-1 - number])
    conversation.now += timedelta(seconds=1)
    said = [entry.id for entry in conversation.log if entry.role == "user"]
    for id in said:
        conversation.add_message(id)
        conversation.perceive(id)
    while conversation.state.open:
        conversation.answer(conversation.state.open.turn)

    assert conversation.answered() == said
    assert [entry.seq for entry in conversation.log] == list(range(1, len(conversation.log) + 1))


def test_someone_who_never_stops_typing_still_gets_a_reply():
    conversation = InMemory()
    for second in range(PATIENCE.seconds + 3):
        conversation.add_message(str(second))
        conversation.perceive(str(second - 1))
        conversation.now += timedelta(seconds=1)

    assert len(conversation.turns) == 1
    assert conversation.state.holds(conversation.turns[0])


def test_a_redelivery_is_no_retry_but_a_resend_is():
    conversation = InMemory()
    conversation.add_message("a")
    conversation.perceive("a")
    conversation.fail(conversation.turns[0])
    conversation.add_message("a")
    assert not conversation.state.typing

    conversation.now += timedelta(seconds=1)
    conversation.add_message("a")
    assert [(turn.number, turn.attempt) for turn in conversation.turns] == [(1, 1), (1, 2)]


def test_the_queue_is_bounded_and_what_overflows_is_still_stored():
    conversation = InMemory()
    for number in range(MAX_WAITING + 5):
        conversation.add_message(str(number))

    assert len(conversation.state.waiting) == MAX_WAITING
    assert len(conversation.log) == MAX_WAITING + 5


def test_a_message_behind_an_outreach_that_expires_gets_its_turn():
    conversation = InMemory()
    conversation.add_message("a")
    conversation.perceive("a")
    conversation.answer(conversation.turns[-1])
    conversation.reach_out(expires=START + timedelta(minutes=1))
    outreach = conversation.turns[-1]
    conversation.speak(outreach)
    conversation.add_message("b")
    conversation.perceive("b")

    conversation.now += timedelta(minutes=1)
    conversation.speak(outreach)
    assert conversation.turns[-1].reply_to == ("b",)


def test_a_reply_is_given_up_at_its_deadline_and_not_before():
    conversation = InMemory()
    conversation.add_message("a")
    timeout = timedelta(minutes=2)

    early = turn_taking.time_out(conversation.state, timeout, START + timeout / 2)
    late = turn_taking.time_out(conversation.state, timeout, START + timeout)

    assert early.conversation is conversation.state
    assert not early.frames
    error, typing = late.frames
    assert (error.code, error.id, typing.active) == ("turn_timeout", "a", False)
