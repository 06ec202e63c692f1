"""Real NATS and Redis servers: containers where a Docker engine runs, else the system's builds."""

import fcntl
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import cycle
from pathlib import Path

import redis

from openher_host.nats_program import find_nats
from openher_host.programs import find_program
from openher_runtime.settings import CACHE_DIR

# Below the ports that a kernel hands out, to listeners on port 0 and to outgoing connections.
_PORTS = range(20_000, 32_000)
_untried_ports = cycle(_PORTS)
_START_SECONDS = 60


@cache
def _port_locks():
    """A file with a byte for each port, which a process keeps locked until it ends."""
    CACHE_DIR.mkdir(parents=True, exist_ok=True)
    return os.open(CACHE_DIR / "test-ports.lock", os.O_CREAT | os.O_WRONLY)


def free_port():
    """A port that neither the kernel nor another test process will take, even while it is idle."""
    for _ in _PORTS:
        port = next(_untried_ports)
        with suppress(OSError):
            fcntl.lockf(_port_locks(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise OSError("no port is free")


def _wait_until(condition, what):
    deadline = time.monotonic() + _START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)


class Server:
    """A server process that a test may kill and start again, with its data and port."""

    def __init__(self, scheme, program, *arguments, **environment):
        self.port = free_port()
        self.environment = os.environ | environment
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        path = find_nats().path if program == "nats-server" else find_program(program)
        self.command = [path, *map(str, arguments), "--port", str(self.port)]

    def start(self):
        """Return once it listens. If it never does, the error has what it printed."""
        with tempfile.TemporaryFile() as output:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=output, stderr=output
            )
            try:
                _wait_until(self._listens, f"port {self.port}")
            except (TimeoutError, ChildProcessError) as error:
                self.kill()
                output.seek(0)
                error.add_note(output.read().decode(errors="replace"))
                raise

    def _listens(self):
        if self.process.poll() is not None:
            raise ChildProcessError(f"{self.command[0]} has exited")
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


def nats_process(folder):
    return Server("nats", "nats-server", "-js", "-a", "127.0.0.1", "-sd", folder)


def redis_process(folder):
    durable = ["--appendonly", "yes", "--dir", folder]
    return Server("redis", "redis-server", "--bind", "127.0.0.1", *durable)


@contextmanager
def nats_cluster(folder):
    routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
    with ExitStack() as stack:
        servers = {}
        for name, route in zip("abc", routes, strict=True):
            server = nats_process(folder / name)
            server.command += ["-n", name, "--cluster_name", "test", "--cluster", route]
            server.command += ["--routes", ",".join(routes)]
            servers[name] = stack.enter_context(server)
        yield servers


@contextmanager
def redis_cluster(folder, *, replica=False):
    """Three masters, with a third of the slots each. Yields the first, which the replica copies."""
    with ExitStack() as stack:
        servers = []
        clients = []
        for number in range(4 if replica else 3):
            (folder / str(number)).mkdir(parents=True)
            server = redis_process(folder / str(number))
            cluster_port = free_port()
            server.command += ["--cluster-enabled", "yes", "--cluster-port", str(cluster_port)]
            servers.append(stack.enter_context(server))
            client = stack.enter_context(redis.Redis("127.0.0.1", server.port))
            clients.append(client)
            if number < 3:
                first_slot = number * 5462
                last_slot = min(first_slot + 5461, 16383)
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", first_slot, last_slot)
            clients[0].execute_command("CLUSTER", "MEET", "127.0.0.1", server.port, cluster_port)
        _wait_until(lambda: all(map(_sees_whole_cluster, clients)), "the cluster")
        if replica:
            _replicate(clients[0], clients[3])
        yield servers[0]


def _sees_whole_cluster(client):
    return "cluster_state:ok" in repr(client.execute_command("CLUSTER", "INFO"))


def _replicate(master, replica):
    master.config_set("repl-diskless-sync-delay", 0)
    master.config_set("repl-ping-replica-period", 1)
    replica.execute_command("CLUSTER", "REPLICATE", master.execute_command("CLUSTER", "MYID"))
    _wait_until(lambda: replica.info("replication").get("master_link_status") == "up", "a replica")


@cache
def docker_runs():
    if not Path("/var/run/docker.sock").exists():
        return False
    with suppress(Exception):
        from testcontainers.core.docker_client import DockerClient

        return DockerClient().client.ping()
    return False


@contextmanager
def container(scheme, image, port, command, ready):
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    server = DockerContainer(image, command=command, ports=[port])
    with server.waiting_for(LogMessageWaitStrategy(ready)):
        server.url = f"{scheme}://{server.get_container_host_ip()}:{server.get_exposed_port(port)}"
        yield server


def nats_server(folder):
    if docker_runs():
        return container("nats", "nats:2", 4222, "-js", "Server is ready")
    return nats_process(folder)


def redis_server(folder):
    if docker_runs():
        return container("redis", "redis:7", 6379, None, "Ready to accept connections")
    return redis_process(folder)
