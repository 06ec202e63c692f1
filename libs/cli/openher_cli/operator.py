"""The operator's commands for referrals, minors, dead letters and being events.

All of them work while the system is running.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from nats.js.api import DeliverPolicy

from openher_contracts.base import digest
from openher_gateway.safety.screen import referrals
from openher_gateway.users.profiles import clear_minor
from openher_host import folder
from openher_host.private_nats import private_nats
from openher_runtime.bus import connect_bus, dead_letters, topology
from openher_runtime.bus.streams import Streams
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.store import using_store


async def show_referrals(settings: Settings) -> int:
    async with using_store(settings) as store:
        counted = await referrals(store).get("all")
    years = sorted(counted.by_year.items()) if counted else []
    print("\n".join(f"{year}\t{count}" for year, count in years) or "No referrals.")
    return 0


async def clear_user(settings: Settings, user: str) -> int:
    async with using_store(settings) as store:
        if not await clear_minor(store, digest(user)):
            raise SetupError(f"{user!r} is not held as a minor in this store.")
    print(f"{user} may talk again.")
    return 0


async def list_dead_letters(settings: Settings) -> int:
    async with _streams(settings) as streams:
        lines = [
            "\t".join([str(each.number), each.at, each.service, each.kind, each.trace, each.error])
            async for each in dead_letters.read(streams)
        ]
    print("\n".join(lines) or "No dead letters.")
    return 0


async def replay_dead_letters(settings: Settings, numbers: set[int]) -> int:
    async with _streams(settings) as streams:
        found = {each.number: each async for each in dead_letters.read(streams)}
        if unknown := numbers - found.keys():
            raise SetupError(f"There is no dead letter {min(unknown)}. None was replayed.")
        chosen = [found[number] for number in sorted(numbers or found)]
        await dead_letters.replay(streams, chosen)
    print(f"Replayed {len(chosen)}.")
    return 0


async def follow_events(settings: Settings, *, past: bool) -> int:
    async with _streams(settings, start=False) as streams:
        events = await streams.jetstream.subscribe(
            "being.>",
            stream=topology.BEINGS,
            ordered_consumer=True,
            deliver_policy=DeliverPolicy.ALL if past else DeliverPolicy.NEW,
        )
        async for event in events.messages:
            print(event.data.decode(), flush=True)
    return 0


@asynccontextmanager
async def _streams(settings: Settings, *, start: bool = True) -> AsyncIterator[Streams]:
    """Connect to NATS_URL, or to a running `openher up`, or `start` a server on its folder."""
    private = settings.data_dir / "bus"
    async with AsyncExitStack() as stack:
        if settings.nats_url:
            url = settings.nats_url.get_secret_value()
        elif folder.is_in_use(settings.data_dir):
            url = (private / "url").read_text()
        elif start:
            url = (await stack.enter_async_context(private_nats(private))).url
        else:
            raise SetupError(f"Nothing is running on {settings.data_dir}, and NATS_URL is not set.")
        store_dir = None if settings.nats_url else private
        bus = await stack.enter_async_context(connect_bus(url, settings, store_dir=store_dir))
        yield bus.streams
