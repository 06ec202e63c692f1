"""Real NATS and Redis servers: containers where a Docker engine runs, else the system's builds."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import redis

from openher_host.nats_program import find_nats
from openher_host.programs import find_program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port):
    for _ in range(500):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)
    raise TimeoutError(f"nothing listens on {port}")


class Server:
    """A server process that a test may kill and start again, with its data and port."""

    def __init__(self, scheme, program, *arguments, **environment):
        self.port, self.environment = free_port(), os.environ | environment
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        path = find_nats().path if program == "nats-server" else find_program(program)
        self.command = [path, *map(str, arguments), "--port", str(self.port)]

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, env=self.environment, **quiet)
        wait_for_port(self.port)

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
            server = servers[name] = nats_process(folder / name)
            server.command += ["-n", name, "--cluster_name", "test", "--cluster", route]
            server.command += ["--routes", ",".join(routes)]
            stack.enter_context(server)
        yield servers


@contextmanager
def redis_cluster(folder, *, replica=False):
    """Three masters, with a third of the slots each. Yields the first, which the replica copies."""
    with ExitStack() as stack:
        nodes = []
        for number in range(4 if replica else 3):
            (folder / str(number)).mkdir(parents=True)
            server, bus = redis_process(folder / str(number)), free_port()
            server.command += ["--cluster-enabled", "yes", "--cluster-port", str(bus)]
            stack.enter_context(server)
            client = stack.enter_context(redis.Redis("127.0.0.1", server.port))
            slots = number * 5462, min(number * 5462 + 5461, 16383)
            if number < 3:
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            nodes.append((server, client))
            nodes[0][1].execute_command("CLUSTER", "MEET", "127.0.0.1", server.port, bus)
        while not all(
            "cluster_state:ok" in repr(c.execute_command("CLUSTER", "INFO")) for _, c in nodes
        ):
            time.sleep(0.1)
        if replica:
            _replicate(nodes[0][1], nodes[3][1])
        yield nodes[0][0]


def _replicate(master, replica):
    master.config_set("repl-diskless-sync-delay", 0)
    master.config_set("repl-ping-replica-period", 1)
    replica.execute_command("CLUSTER", "REPLICATE", master.execute_command("CLUSTER", "MYID"))
    while replica.info("replication").get("master_link_status") != "up":
        time.sleep(0.05)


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
