import pytest

from openher_contracts.base import Being
from openher_contracts.bus.broadcasts import Redacted
from openher_contracts.bus.events import EVENTS, Turn, TurnFelt, TurnRecalled
from openher_contracts.bus.queries import ReadStatus
from openher_contracts.services import SERVICES
from openher_runtime.bus import Router, middleware
from openher_runtime.errors import Declined, Unavailable, UnreadableState
from tests.support.system import START

BEING = Being(user="someone", persona="luna")


def test_every_kind_of_event_is_heard_by_some_service():
    assert {kind for service in SERVICES.values() for kind in service.hears} == set(EVENTS)


def test_a_handler_that_would_have_no_consumer_is_refused():
    async def handle(event: TurnFelt):
        pass

    with pytest.raises(ValueError, match=r"genome hears turn\.felt"):
        Router("genome").on_event(handle)


@pytest.mark.parametrize(
    ("raised", "seen", "text"),
    [
        (Declined("conflict", "Not now."), Declined, "Not now."),
        (
            UnreadableState("damaged"),
            UnreadableState,
            "the memory service could not read its state",
        ),
        (KeyError("private"), Unavailable, "the memory service could not read or save its state"),
    ],
)
async def test_a_handlers_error_reaches_the_sender_with_only_our_own_words(
    runtime, raised, seen, text
):
    async def handle(query: ReadStatus):
        raise raised

    await runtime.bus.stand_in("memory", handle)
    with pytest.raises(seen) as caught:
        await runtime.bus.request(ReadStatus(being=BEING))
    assert (caught.type, str(caught.value)) == (seen, text)


async def test_a_broadcast_reaches_every_replica(runtime):
    heard = []

    async def handle(broadcast: Redacted):
        heard.append(broadcast)

    for _ in range(2):
        router = Router("memory")
        router.on_broadcast(handle)
        await runtime.bus.serve(router)
    await runtime.bus.broadcast(Redacted(key=BEING.key))
    assert heard == [Redacted(key=BEING.key)] * 2


def test_an_outage_is_waited_out_for_an_hour_and_a_fault_for_seconds():
    def patience(error):
        delays = (middleware.retry_delay(error, tries) for tries in range(1, 10_000))
        return sum(filter(None, delays))

    assert patience(Unavailable()) == pytest.approx(3600, abs=10)
    assert patience(ValueError()) == patience(UnreadableState()) == pytest.approx(12.2)


@pytest.mark.parametrize(("reply_to", "cause"), [(["m"], "message"), ([], "outreach")])
def test_a_turn_that_was_stored_with_no_cause_gets_the_one_that_it_had(reply_to, cause):
    stored = {"number": 1, "attempt": 1, "opened_at": START, "reply_to": reply_to}
    assert Turn.model_validate(stored) == Turn.model_validate(stored | {"cause": cause})


def test_a_renamed_field_keeps_its_name_on_the_bus():
    turn = Turn(number=1, attempt=1, opened_at=START, reply_to=["m"])
    event = TurnRecalled(being=BEING, at=START, turn=turn, reading={}, relationship={}, context={})
    assert "user_profile" in event.model_dump()["scene"]["context"]
