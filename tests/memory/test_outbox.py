from datetime import timedelta

import httpx
import pytest

from openher_contracts.base import Being
from openher_memory.conversation.state import Conversation, Redaction, StoredMessage
from openher_memory.derived.everos import client
from openher_memory.derived.everos.client import EverOS, EverOSError
from openher_memory.derived.everos.outbox import (
    Mark,
    Outbox,
    after_episode,
    after_redaction,
    with_timestamps,
)
from openher_memory.derived.everos.sender import EverOSSender
from openher_memory.derived.everos.store import OutboxStore
from tests.support.stored_past import StoredPast
from tests.support.system import START

BEING = Being(user="0" * 32, persona="luna")
# Episodes cover the first four messages, and the session holds the next four.
OUTBOX = Outbox(extracted=4, flushed=Mark(seq=4), added=Mark(seq=8), offered=8, ever_offered=8)
SCOPE = OUTBOX.scope(BEING)


def redacted(from_seq, **more):
    redaction = Redaction(from_seq=from_seq, through_seq=10, attempt=0)
    return Conversation(seq=10, revision=1, redaction=redaction, **more)


def test_removing_what_was_never_sent_abandons_nothing():
    outbox = after_redaction(OUTBOX, BEING, redacted(9))

    assert outbox == OUTBOX.but(revision=1)
    assert outbox.outcome == "erased"


def test_removing_what_no_episode_holds_abandons_only_the_session():
    outbox = after_redaction(OUTBOX, BEING, redacted(5))

    assert outbox.abandoned == (SCOPE,)
    assert outbox.added == OUTBOX.flushed
    assert outbox.scope(BEING).user == SCOPE.user
    assert outbox.outcome == "pending"


@pytest.mark.parametrize("conversation", [redacted(4), redacted(0, generation=1)])
def test_removing_what_an_episode_holds_abandons_the_user_and_all_that_was_fetched(conversation):
    outbox = after_redaction(OUTBOX.but(profile="Has a cat"), BEING, conversation)

    assert outbox.abandoned == (SCOPE, SCOPE._replace(session=""))
    assert outbox.added == Mark()
    assert outbox.scope(BEING).user != SCOPE.user
    assert outbox.profile == ""


def test_a_redaction_is_followed_once():
    once = after_redaction(OUTBOX, BEING, redacted(5))

    assert after_redaction(once, BEING, redacted(5)) is once


@pytest.mark.parametrize(("from_seq", "verdict"), [(3, "unreachable, not erased"), (4, "erased")])
def test_what_an_undeletable_copy_holds_is_never_called_erased(from_seq, verdict):
    assert after_redaction(Outbox(undeletable=3), BEING, redacted(from_seq)).outcome == verdict


def test_an_episode_from_an_abandoned_session_abandons_the_user():
    meanwhile = after_redaction(OUTBOX, BEING, redacted(5))

    assert after_episode(OUTBOX, BEING, SCOPE, 8).extracted == 8
    assert after_episode(meanwhile, BEING, SCOPE, 8).scope(BEING).user != SCOPE.user


def test_timestamps_rise_strictly_and_only_what_she_can_see_is_sent():
    messages = [
        StoredMessage(seq=1, id="1", role="user", text="first", at=START),
        StoredMessage(seq=2, id="2", role="being", text="earlier", at=START - timedelta(days=1)),
        StoredMessage(seq=3, id="3", role="user", text="hidden", at=START, status="hidden"),
        StoredMessage(seq=4, id="4", role="notice", text="a notice", at=START),
    ]
    (first, second), mark = with_timestamps(messages, Mark())

    assert second.milliseconds == first.milliseconds + 1
    assert mark == Mark(seq=4, milliseconds=second.milliseconds)


class PickyEverOS:
    """Refuses any batch with the text "refused" in it."""

    def __init__(self):
        self.taken = []

    async def add(self, scope, messages):
        texts = [message.text for message in messages]
        if "refused" in texts:
            raise EverOSError("refused", 422)
        self.taken += texts
        return False


async def test_a_message_that_everos_refuses_holds_up_no_other(runtime):
    past = StoredPast(runtime.store, runtime.clock)
    everos = PickyEverOS()
    outboxes = OutboxStore(runtime.store)
    await past.add_messages("one", "two", "refused", "three", "four")
    await EverOSSender(everos, outboxes, past.transcript, runtime.clock).step(past.being)

    assert everos.taken == ["one", "two", "three", "four"]
    assert (await outboxes.get(past.being)).added.seq == 5


@pytest.mark.parametrize(("status", "tries"), [(None, 2), (503, 1)])
async def test_a_read_is_tried_once_more_only_if_no_answer_came(monkeypatch, status, tries):
    requests = []

    def respond(request):
        requests.append(request)
        if status is None:
            raise httpx.ReadError("dropped")
        return httpx.Response(status)

    def in_process(base_url, headers):
        return httpx.AsyncClient(base_url=base_url, transport=httpx.MockTransport(respond))

    monkeypatch.setattr(client, "http_client", in_process)
    everos = EverOS("http://everos.test", "")
    with pytest.raises(EverOSError):
        await everos.is_buffering(SCOPE)
    await everos.aclose()

    assert len(requests) == tries
