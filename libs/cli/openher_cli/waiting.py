"""Waits, as a client, for a system that is not ready to talk, and shows its progress."""

from contextlib import suppress

import httpx

from openher_cli.printable import printable
from openher_client import Client, Refused
from openher_contracts.insight import ModelStatus
from openher_host.progress import showing_progress
from openher_models.chat.readiness import until_set_up


async def wait_for_first_start(url: str) -> None:
    """Return once the process at `url` has fetched what it needs to run a gateway."""
    async with httpx.AsyncClient(timeout=None, trust_env=False) as http:

        async def read() -> ModelStatus:
            for _ in range(2):  # one can fail as the gateway takes over
                with suppress(httpx.TransportError):
                    answer = (await http.get(f"{url}/readyz")).json()
                    return ModelStatus.model_validate(answer.get("starting", {}))
            return ModelStatus()  # it has stopped, which the next call finds and says

        with showing_progress() as show:
            await until_set_up(read, show)


async def wait_for_model(client: Client) -> None:
    """Return once the model can be called, or raise `SetupError` if its set-up fails."""

    async def read() -> ModelStatus:
        try:
            status = (await client.abilities()).status
        except Refused:  # no actor is running just now, and a message would wait for one
            return ModelStatus()
        return status.but(message=printable(status.message))

    with showing_progress() as show:
        await until_set_up(read, show)
