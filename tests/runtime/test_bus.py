import asyncio
import time
from functools import partial

import pytest
from nats.aio.msg import Msg
from nats.js.api import StreamSource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from structlog.testing import capture_logs

from openher_contracts.base import Being
from openher_contracts.being_events import Erased
from openher_contracts.bus.commands import StoreUpload
from openher_contracts.bus.events import ProfileChanged, TurnPerceived, TurnReceived
from openher_contracts.bus.queries import ReadStatus
from openher_contracts.bus.requests import Done
from openher_contracts.media import File
from openher_runtime import tracing
from openher_runtime.bus import Router, connect_bus, heartbeat, middleware, retention, topology
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.settings import Settings
from openher_runtime.tasks import Watchdog
from tests.support.servers import free_port, nats_server
from tests.support.system import START, eventually

BEING = Being(user="someone", persona="luna")


def received(id):
    return TurnReceived(being=BEING, at=START, id=id, text="private words")


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(middleware, "RETRY_DELAYS", (0.05, 0.1))
    monkeypatch.setattr(retention, "SWEEP_SECONDS", 0.05)
    with nats_server(tmp_path) as server:
        yield server.url


@pytest.fixture
async def bus(url):
    async with connect_bus(url, Settings()) as bus:
        yield bus


async def on_event(bus, service, handler, **options):
    router = Router(service)
    router.on_event(handler, **options)
    await bus.serve(router)


async def on_request(bus, handler):
    router = Router("memory")
    router.on_request(handler)
    await bus.serve(router)


def into(seen, kind=TurnReceived):
    async def handle(event: kind):
        seen.append(event.id)

    return handle


async def is_swept(bus):
    return not (await bus.streams.jetstream.stream_info(topology.TURNS)).state.messages


async def dead_letter(bus):
    async def count():
        return (await bus.streams.jetstream.stream_info(topology.DEAD)).state.messages

    await eventually(count)
    return await bus.streams.jetstream.get_msg(topology.DEAD, 1)


async def test_an_event_waits_for_a_service_that_starts_later_and_then_leaves(url, bus):
    await bus.publish(received("a"), once="x")
    await bus.publish(received("copy"), once="x")
    await asyncio.sleep(5 * retention.SWEEP_SECONDS)
    seen = []
    async with connect_bus(url, Settings()) as later:
        await on_event(later, "memory", into(seen))
        await on_event(later, "critic", into(seen))
        await eventually(partial(is_swept, bus))
    assert seen == ["a", "a"]


async def test_sweeping_spares_what_waits_for_a_service_that_is_away(bus):
    seen, kept = [], TurnPerceived(being=BEING, at=START, id="kept", reading={})
    await on_event(bus, "memory", into(seen))
    await on_event(bus, "critic", into(seen))
    await bus.publish(ProfileChanged(being=BEING, at=START))
    await bus.publish(received("swept"))
    await eventually(partial(is_swept, bus))
    await bus.publish(kept)
    for number in range(30):
        await bus.publish(received(str(number)))
        await asyncio.sleep(retention.SWEEP_SECONDS)

    await on_event(bus, "memory", into(seen, TurnPerceived))
    assert await eventually(lambda: "kept" in seen)


async def test_handlers_run_concurrently(bus):
    everyone, passed = asyncio.Barrier(50), []

    async def handle(event: TurnReceived):
        passed.append(await everyone.wait())

    await on_event(bus, "critic", handle)
    for number in range(50):
        await bus.publish(received(str(number)))
    assert await eventually(lambda: len(passed) == 50)


async def test_a_failing_handler_is_retried_a_few_times_then_dead_lettered(bus):
    tries, given_up = [], []

    async def handle(event: TurnReceived):
        tries.append(event.id)
        raise ValueError(event.text)

    await on_event(bus, "critic", handle, give_up=into(given_up))
    await bus.publish(received("a"))
    letter = await dead_letter(bus)

    assert await eventually(lambda: given_up) == ["a"]
    assert tries == ["a"] * 3
    assert letter.subject == f"dead.critic.turn.received.{BEING.key}"
    assert TurnReceived.model_validate_json(letter.data) == received("a")
    assert "ValueError" in letter.headers["Error"]
    assert "private" not in letter.headers["Error"]


@pytest.mark.parametrize("poison", [b"\xff", b"{}", b'{"version":2}'])
async def test_a_poisonous_event_is_a_dead_letter_at_once_and_blocks_nothing(bus, poison):
    seen = []
    await bus.streams.jetstream.publish(received("a").subject, poison)
    await bus.publish(received("a"))
    await on_event(bus, "memory", into(seen), ordered=True)

    assert (await dead_letter(bus)).data == poison
    assert await eventually(lambda: seen) == ["a"]


async def test_order_holds_when_another_replica_took_an_earlier_event_and_died(bus):
    for id in "abc":
        await bus.publish(received(id))
    name, seen = topology.Consumer("memory", TurnReceived.kind).name, []
    doomed = await bus.streams.jetstream.pull_subscribe_bind(name, topology.TURNS)
    await doomed.fetch(1)
    await on_event(bus, "memory", into(seen), ordered=True)

    await eventually(lambda: "c" in seen)
    assert seen == ["a", "b", "c"]


async def test_a_slow_handler_keeps_its_event_from_other_replicas(tmp_path, monkeypatch):
    monkeypatch.setattr(topology, "ACK_WAIT", 1.0)
    tries, finished = [], asyncio.Event()

    async def slow(event: TurnReceived):
        tries.append(event.id)
        await asyncio.sleep(2.5)
        finished.set()

    with nats_server(tmp_path) as server:
        async with connect_bus(server.url, Settings()) as bus:
            await on_event(bus, "critic", slow)
            await bus.publish(received("a"))
            await finished.wait()
    assert tries == ["a"]


async def test_a_replica_takes_only_what_it_has_room_for_and_hands_back_what_it_cannot_finish(
    url, bus
):
    taken, seen = [], []

    async def stuck(event: TurnReceived):
        taken.append(event.id)
        await asyncio.Event().wait()

    await on_event(bus, "critic", stuck, at_once=1)
    await bus.publish(received("a"))
    await bus.publish(received("b"))
    await eventually(lambda: taken)
    async with connect_bus(url, Settings()) as other:
        await on_event(other, "critic", into(seen))
        assert await eventually(lambda: seen) == ["b"]
        await bus.drain(0)
        await eventually(lambda: len(seen) == 2)
    assert (taken, seen) == (["a"], ["b", "a"])


async def test_an_event_stays_until_it_could_be_given_up(bus, monkeypatch):
    monkeypatch.setattr(topology, "ACK_WAIT", 0.1)
    given_up = []

    async def handle(event: TurnReceived):
        raise ValueError

    async def give_up(event):
        given_up.append(event.id)
        if len(given_up) == 1:
            raise Unavailable("the bus did not answer")

    await on_event(bus, "critic", handle, give_up=give_up)
    await bus.publish(received("a"))
    await dead_letter(bus)
    assert given_up == ["a", "a"]


async def test_a_request_and_its_reply_may_be_larger_than_a_nats_message(bus):
    file = File(content_type="image/png", data=bytes(range(256)) * 12_000, synthetic=False)

    class Echo(StoreUpload):
        answer = File

    async def echo(command: Echo):
        return command.file

    await on_request(bus, echo)
    assert await bus.request(Echo(being=BEING, id="a", file=file)) == file


async def test_being_events_reach_an_operators_mirror(bus):
    jetstream = bus.streams.jetstream
    await jetstream.add_stream(name="COPY", mirror=StreamSource(topology.BEINGS))
    await bus.publish_being_events(Erased(id="a", subject="her", time=START))

    async def mirrored():
        return (await jetstream.stream_info("COPY")).state.messages

    assert await eventually(mirrored) == 1


async def test_an_ack_that_fails_is_logged(bus, monkeypatch):
    async def fail(message):
        raise ConnectionError

    monkeypatch.setattr(Msg, "ack", fail)
    with capture_logs() as logged:
        await on_event(bus, "critic", into([]))
        await bus.publish(received("a"))
        assert (await eventually(lambda: logged))[0]["event"] == "delivery interrupted"


async def test_a_query_that_nobody_can_answer_is_unavailable(bus):
    async def broken(query: ReadStatus):
        raise KeyError

    with pytest.raises(Unavailable, match="memory service did not answer"):
        await bus.request(ReadStatus(being=BEING))
    await on_request(bus, broken)
    with pytest.raises(Unavailable, match="could not read"):
        await bus.request(ReadStatus(being=BEING))


class SlowQuery(ReadStatus):
    answer = Done
    seconds = 1800


async def test_a_long_query_lasts_while_its_replica_lives_and_no_longer(url, bus, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(heartbeat, "SILENCE_SECONDS", 0.3)
    working = asyncio.Event()

    async def slow(query: SlowQuery):
        working.set()
        await asyncio.sleep(1)
        return Done()

    async with connect_bus(url, Settings()) as replica:
        await on_request(replica, slow)
        await replica.client.flush()
        assert await bus.request(SlowQuery(being=BEING)) == Done()

        working.clear()
        asking = asyncio.create_task(bus.request(SlowQuery(being=BEING)))
        await working.wait()
        await replica.client.close()
        with pytest.raises(Unavailable, match="memory service did not answer"):
            await asking


async def test_a_blocked_loop_is_not_taken_for_silence():
    watchdog = asyncio.create_task(Watchdog(0.1).run())
    await asyncio.sleep(0.005)
    time.sleep(0.3)  # noqa: ASYNC251
    await asyncio.sleep(0.005)
    assert not watchdog.done()
    with pytest.raises(TimeoutError):
        await watchdog


async def test_a_missing_server_is_named_without_its_password():
    with pytest.raises(SetupError, match="NATS_URL") as caught:
        async with connect_bus(
            f"nats://u:hunter2@127.0.0.1:{free_port()}", Settings(), patience=0.3
        ):
            pass
    assert "hunter2" not in str(caught.value)


async def test_a_librarys_span_nests_under_a_handlers_and_no_span_quotes_an_error(bus, monkeypatch):
    exported, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exported))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("openher"))

    async def handle(event: TurnReceived):
        with provider.get_tracer("library").start_as_current_span("library call"):
            pass
        raise ValueError(event.text)

    await on_event(bus, "critic", handle)
    with tracing.span("sender"):
        await bus.publish(received("a"))
    await dead_letter(bus)

    spans = {span.name: span for span in exported.get_finished_spans()[::-1]}
    handler = spans["critic turn.received"]
    assert handler.parent.span_id == spans["sender"].context.span_id
    assert spans["library call"].parent.span_id == handler.context.span_id
    assert handler.status.description == "ValueError"
    assert "private" not in "".join(span.to_json() for span in exported.get_finished_spans())


async def test_with_no_collector_a_handler_still_has_its_senders_trace_id(bus):
    ids = []

    async def handle(event: TurnReceived):
        ids.append(tracing.trace_id())

    await on_event(bus, "critic", handle)
    with tracing.span("sender"):
        ours = tracing.trace_id()
        await bus.publish(received("a"))
    assert len(ours) == 32
    assert await eventually(lambda: ids) == [ours]
