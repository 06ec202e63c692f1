import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import time
from datetime import timedelta
from functools import cache

import pytest
from hypothesis import settings

from openher_memory.conversation import verdicts
from openher_models.chat import rest
from openher_models.encoder import Encoder
from openher_models.media.choice import open_media_providers
from openher_models.reflex import Reflex
from openher_models.settings import ModelSettings
from openher_personas.catalog import load_personas
from openher_runtime import schedule
from openher_runtime.settings import Settings
from tests.support.broker import serverless_runtime
from tests.support.commands import OUR_SETTINGS, Command
from tests.support.media_server import media_server
from tests.support.model_server import model_server
from tests.support.servers import redis_cluster, redis_server
from tests.support.system import in_own_task, running_system

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class RestClock:
    ahead = 0

    def __call__(self):
        return time.monotonic() + self.ahead

    def skip(self, **duration):
        self.ahead += timedelta(**duration).total_seconds()


_rest_clock = RestClock()
_encoder = cache(Encoder)  # some modules override the fixture with `None`


@pytest.fixture(scope="session", autouse=True)
def no_outside_settings(tmp_path_factory):
    """A developer's keys, servers and `.env` never reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(OUR_SETTINGS.match, list(os.environ)):
            patch.delenv(name)
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(autouse=True)
def tolerance(monkeypatch):
    """Keep drafts whatever their signals, or a dropped one would take a test's scripted reply.

    The tests of restarts override this.
    """
    monkeypatch.setattr(verdicts, "TOLERANCE", 1)


@pytest.fixture(autouse=True)
def rests(monkeypatch):
    """No model of the shared system rests from an earlier test. `rests.skip` shortens a rest."""
    monkeypatch.setattr(rest, "monotonic", _rest_clock)
    _rest_clock.skip(hours=2)
    return _rest_clock


@pytest.fixture(scope="session")
def personas():
    return load_personas(Settings())


@pytest.fixture(scope="session")
def encoder():
    return _encoder()


@pytest.fixture(scope="session")
def reflex():
    return Reflex(_encoder())


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as server:
        yield server.url


@pytest.fixture(scope="session")
async def shared_model():
    async with model_server() as server:
        yield server


@pytest.fixture
async def model(request, shared_model):
    """The shared system studies in the background, and would take another's scripted answers."""
    if "shared_system" in request.fixturenames:
        shared_model.reset()
        yield shared_model
    else:
        async with model_server() as server:
            yield server


@pytest.fixture(scope="session")
async def shared_system(tmp_path_factory, shared_model, encoder):
    folder = tmp_path_factory.mktemp("system")
    quick = {"model_timeout": 3, "perception_timeout": 1.5}
    async with in_own_task(running_system(folder, shared_model, encoder, **quick)) as system:
        yield system


@pytest.fixture
def system(shared_system, model):
    return shared_system


@pytest.fixture
def quick_schedules(monkeypatch):
    monkeypatch.setattr(schedule, "POLL_SECONDS", 0.01)


@pytest.fixture
def own_redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture
def system_options():
    return {}


@pytest.fixture
async def own_system(tmp_path, model, encoder, system_options, quick_schedules):
    """For tests that move the clock, which would stir other tests' beings."""
    options = {"perception": "reflex", "messages_per_minute": 1000} | system_options
    async with in_own_task(running_system(tmp_path, model, encoder, **options)) as system:
        yield system


@pytest.fixture
async def media():
    async with media_server() as server:
        yield server


@pytest.fixture
def providers():
    return {"voice": "speech", "photos": "openai", "transcription": "openai"}


@pytest.fixture
async def media_system(tmp_path, model, media, providers, system_options, quick_schedules):
    async with open_media_providers(
        ModelSettings(**media.environment(**providers))
    ) as media_providers:
        options = {"perception": "reflex", "media_providers": media_providers} | system_options
        async with in_own_task(running_system(tmp_path, model, None, **options)) as system:
            yield system


@pytest.fixture
def user(system):
    return system.user()


@pytest.fixture
async def runtime(tmp_path, system_options):
    """For a service's handlers, on the test broker."""
    async with in_own_task(serverless_runtime(tmp_path, **system_options)) as runtime:
        yield runtime


@pytest.fixture
def openher(tmp_path, model):
    return Command(tmp_path, model.environment())
