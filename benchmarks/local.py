"""The keyless model that this machine would get. The first run downloads it."""

from benchmarks.past import give_history
from benchmarks.stand_in import instant, megabytes, system
from benchmarks.talk import duration, spread, talk
from openher_cli.waiting import wait_for_model
from openher_client import Client

TURNS, EVERY = 18, 20  # enough for the history in her prompt to move on


async def measure(_):
    async with system(instant, DEFAULT_PROVIDER="local", DEFAULT_MODEL="") as (up, command, _):
        async with Client(up.url, command.token("me")) as client:
            await wait_for_model(client)
        for count in (0, 10_000):
            await give_history(up.url, token := command.token(str(count)), count)
            first, *later = await talk(up.url, token, TURNS, EVERY)
            yield (
                f"First words at {count:,} messages, writing every {EVERY} s",
                f"{duration(first)}; then {spread(later)}, at worst {duration(max(later))}",
            )
        yield "Memory", f"{megabytes(up) / 1000:.1f} GB"
