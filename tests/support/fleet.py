"""The commands and settings of deploy/compose.yml, as processes on loopback."""

import asyncio
import re
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import yaml

from openher_contracts.services import SERVICES
from openher_host.nats_program import find_nats
from openher_runtime.tokens import Tokens
from tests.support.commands import Command
from tests.support.servers import Server, free_port
from tests.support.system import User, eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def compose(folder):
    """The compose file's services, with the passwords that `make-env.sh` makes."""
    shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns("*.env"))
    subprocess.run(["sh", folder / "deploy/make-env.sh"], check=True, capture_output=True)
    values = dict(line.split("=") for line in (folder / "deploy/.env").read_text().split())
    text = (DEPLOY / "compose.yml").read_text()
    filled = re.sub(r"\$\{(\w+)[^}]*\}", lambda found: values.get(found[1], ""), text)
    return yaml.safe_load(filled)["services"]


def nats_config(folder):
    """A system's package may be older than the image, and refuse the setting that syncs."""
    config = folder / "deploy/nats.conf"
    if find_nats().series < (2, 10):
        config.write_text(config.read_text().replace(", sync_interval: always", ""))
    return config


async def get(url):
    with suppress(httpx.HTTPError):
        async with httpx.AsyncClient(verify=False, trust_env=False) as http:
            return await http.get(url)


class Replica:
    def __init__(self, fleet, name):
        self.fleet = fleet
        self.name = name
        # What to use here for each port and address in the compose file.
        self.ports = {"8000": free_port(), "9000": free_port(), "0.0.0.0": "127.0.0.1"}
        self.url = f"http://127.0.0.1:{self.ports['8000']}"
        self.probes = f"http://127.0.0.1:{self.ports['9000']}"

    async def start(self):
        command = self.fleet.command
        words = [self.ports.get(each, each) for each in self.fleet.named[self.name]["command"]]
        command.environment["OPENHER_METRICS_HOST"] = "127.0.0.1"
        command.environment["OPENHER_METRICS_PORT"] = str(self.ports["9000"])
        with self.fleet.log.open("ab") as log:
            self.process = await command.start(*words, stderr=log)

    async def ready(self):
        async def answers():
            assert self.process.returncode is None, self.fleet.log.read_text()
            await asyncio.sleep(0.1)
            return (response := await get(f"{self.probes}/readyz")) and response.is_success

        await eventually(answers, 90)

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


class Fleet:
    def __init__(self, folder, environment):
        self.named = compose(folder)
        self.log = folder / "fleet.log"
        self.replicas = []
        self.nats = self._server(folder, "nats", "--addr")
        self.redis = self._server(folder, "redis", "--bind")
        settings = {
            name: value.replace("nats:4222", f"127.0.0.1:{self.nats.port}").replace(
                "redis:6379", f"127.0.0.1:{self.redis.port}"
            )
            for name, value in self.named["gateway"]["environment"].items()
        }
        self.command = Command(folder, settings | environment)
        self.nats_url = self.command.environment["NATS_URL"]
        self.secret = self.command.environment["OPENHER_SECRET"]

    def _server(self, folder, name, bind):
        (folder / name).mkdir()
        here = {"/data": str(folder / name), "/etc/nats/openher.conf": nats_config(folder)}
        here |= {port: free_port() for port in ("4222", "8222", "6379")}
        words = [here.get(each, each) for each in self.named[name]["command"]]
        environment = {k: here.get(v, v) for k, v in self.named[name]["environment"].items()}
        return Server(name, *words, bind, "127.0.0.1", **environment)

    def __getitem__(self, name):
        return [each for each in self.replicas if each.name == name]

    async def add(self, *names):
        added = [Replica(self, name) for name in names]
        for replica in added:
            await replica.start()
            self.replicas.append(replica)
        return added

    async def ready(self):
        for replica in self.replicas:
            await replica.ready()

    def user(self, name, gateway=0):
        return User(self["gateway"][gateway].url, Tokens(self.secret).issue(name), name)


@asynccontextmanager
async def running_fleet(folder, environment, names=SERVICES):
    """The services start first, and have to wait for their servers."""
    fleet = Fleet(folder, environment)
    try:
        await fleet.add(*names)
        await eventually(lambda: get(f"{fleet.replicas[0].probes}/healthz"), 90)
        with fleet.nats, fleet.redis:
            await fleet.ready()
            yield fleet
    finally:
        await asyncio.gather(*(replica.kill() for replica in fleet.replicas))
