from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from openher_contracts.base import Being
from openher_contracts.bus.events import TurnReceived, TurnReplied
from openher_contracts.frames import Error
from openher_contracts.vocabulary import BeingState, Drives, Reading, Relationship, Signals
from openher_memory.conversation import turn_taking
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.turn_taking import MAX_WAITING, PATIENCE
from tests.support.system import START

BEING = Being(user="someone", persona="luna")
STATE = BeingState(signals=Signals.of([0.5] * 8), drives=Drives(), relationship=Relationship())


class Talk:
    """A conversation and its transcript, with no store."""

    def __init__(self):
        self.state, self.log, self.now, self.turns = Conversation(), [], START, []

    def _take(self, state, entries=(), _clear=False):
        self.state = state
        self.log += entries
        if state.open and state.open.turn not in self.turns:
            self.turns.append(state.open.turn)

    def answered(self):
        return [id for entry in self.log for id in entry.reply_to]

    def add_message(self, id):
        event = TurnReceived(being=BEING, at=self.now, id=id, text="hi")
        stored = next((entry for entry in self.log if entry.id == id), None)
        if id not in self.answered():
            self._take(*turn_taking.add_message(self.state, event, stored, self.now))

    def perceive(self, id):
        if id not in self.answered():
            self._take(turn_taking.perceive(self.state, id, Reading(), self.now))

    def speak(self, turn):
        self._take(turn_taking.hold(self.state, turn, self.now, speaking=True))

    def answer(self, turn):
        fields = {"text": "hello", "monologue": "", "state": STATE}
        event = TurnReplied(being=BEING, at=self.now, turn=turn, **fields)
        self._take(*turn_taking.answer(self.state, event, self.now))

    def fail(self, turn):
        if self.state.holds(turn):
            self._take(turn_taking.mark_failed(self.state, Error(code="x", message="x")))


ACTIONS = ["add_message", "perceive", "speak", "answer", "fail", "wait"]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 4)), max_size=60))
def test_in_any_order_of_events_each_message_is_answered_once_and_in_order(steps):
    conversation = Talk()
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
    conversation = Talk()
    for second in range(PATIENCE.seconds + 3):
        conversation.add_message(str(second))
        conversation.perceive(str(second - 1))
        conversation.now += timedelta(seconds=1)

    assert len(conversation.turns) == 1
    assert conversation.state.holds(conversation.turns[0])


def test_a_redelivery_is_no_retry_but_a_resend_is():
    conversation = Talk()
    conversation.add_message("a")
    conversation.perceive("a")
    conversation.fail(conversation.turns[0])
    conversation.add_message("a")
    assert not conversation.state.typing

    conversation.now += timedelta(seconds=1)
    conversation.add_message("a")
    assert [(turn.number, turn.attempt) for turn in conversation.turns] == [(1, 1), (1, 2)]


def test_the_queue_is_bounded_and_what_overflows_is_still_stored():
    conversation = Talk()
    for number in range(MAX_WAITING + 5):
        conversation.add_message(str(number))

    assert (len(conversation.state.waiting), len(conversation.log)) == (
        MAX_WAITING,
        MAX_WAITING + 5,
    )
