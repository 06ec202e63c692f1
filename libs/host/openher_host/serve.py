"""`openher serve`: one replica of one service."""

import asyncio
import gc
import signal
import socket
from contextlib import AsyncExitStack, ExitStack, suppress

from openher_host.console import notify
from openher_host.probes import serve_probes, stand_in_for_gateway
from openher_host.progress import show_until_ready
from openher_host.system import load_models, open_runtime, run_services
from openher_host.up import listen, url_of
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings
from openher_runtime.tasks import running
from openher_runtime.telemetry import telemetry


class Replica:
    """One service in a process of its own, whose probes answer from start to stop."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._settings = settings
        self._name = name
        self._runtime: Runtime | None = None
        self._stopping = asyncio.Event()

    async def check(self) -> None:
        """Raise `Unavailable` unless it is ready for work."""
        if self._runtime is None or self._stopping.is_set():
            raise Unavailable(f"the {self._name} service is starting or stopping")
        await self._runtime.check()

    async def run(self, public: socket.socket | None, private: socket.socket | None) -> None:
        """Run until `stop`. `public` is for clients, and `private` for health and metrics."""
        async with AsyncExitStack() as stack:
            if private:
                await stack.enter_async_context(serve_probes(private, self.check))
            async with AsyncExitStack() as starting:
                if public:
                    await starting.enter_async_context(stand_in_for_gateway(public, self.check))
                models = await stack.enter_async_context(load_models(self._settings, [self._name]))
                runtime = await stack.enter_async_context(open_runtime(self._settings, wait=True))
            await stack.enter_async_context(run_services(runtime, models, public, [self._name]))
            self._runtime = runtime
            gc.freeze()  # the modules need never be searched for garbage again
            places = {"clients": public, "health and metrics": private}
            where = "".join(f"; {who} at {url_of(at)}" for who, at in places.items() if at)
            notify(f"The {self._name} service is up{where}")
            async with running(show_until_ready(models.chat.being_set_up)):
                await self._stopping.wait()

    def stop(self, task: asyncio.Task[None]) -> None:
        """Have `run` drain and return. If it is still starting, cancel its `task` instead."""
        self._stopping.set()
        if self._runtime is None:
            task.cancel()


async def run_serve(settings: Settings, name: str, host: str, port: int | None) -> int:
    if name in settings.services_off:
        raise SetupError(
            f"The {name} service is switched off. To run it, take it out of OPENHER_SERVICES_OFF."
        )
    if not (settings.nats_url and settings.redis_url):
        raise SetupError("`serve` needs NATS_URL and REDIS_URL. On one machine, use `openher up`.")
    if name == "gateway" and not settings.secret:
        notify(f"OPENHER_SECRET is not set: only gateways that share {settings.data_dir} agree.")
    public = None
    private = None
    with ExitStack() as stack:
        if name == "gateway":
            public = stack.enter_context(listen(host, 8000 if port is None else port))
        elif port is not None:
            private = stack.enter_context(listen(host, port))
        if not private and settings.metrics_port is not None:
            private = stack.enter_context(listen(settings.metrics_host, settings.metrics_port))
        stack.enter_context(telemetry(f"openher-{name}", settings, scraped=private is not None))
        replica = Replica(settings, name)
        task = asyncio.create_task(replica.run(public, private))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, replica.stop, task)
        with suppress(asyncio.CancelledError):
            await task
    return 0
