import asyncio
import json
import re
import shutil
import subprocess
from collections import defaultdict

import nats
import pytest
import redis
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from openher_contracts.services import SERVICES
from tests.support.fleet import DEPLOY, Fleet, compose, get, running_fleet
from tests.support.model_server import fails, serving
from tests.support.servers import free_port
from tests.support.system import eventually


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_the_compose_file_is_valid_and_publishes_only_the_gateway(tmp_path):
    compose(tmp_path)
    command = ["docker-compose", "--profile", "*", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=tmp_path / "deploy"))["services"]

    assert set(services) == {*SERVICES, "nats", "redis", "everos", "collector"}
    assert [name for name in services if "ports" in services[name]] == ["gateway"]
    assert all("healthcheck" in each for each in services.values() if "profiles" not in each)


def test_the_compose_files_servers_sync_each_write_and_keep_no_snapshot(tmp_path):
    fleet = Fleet(tmp_path, {})
    password = fleet.named["redis"]["environment"]["REDISCLI_AUTH"]
    with fleet.redis, redis.Redis("127.0.0.1", fleet.redis.port, password=password) as client:
        config = client.config_get("append*", "save")
    assert (config["appendonly"], config["appendfsync"], config["save"]) == ("yes", "always", "")
    assert "sync_interval: always" in (DEPLOY / "nats.conf").read_text()


async def test_a_turn_is_one_trace_and_is_counted_where_only_operators_see(tmp_path, model):
    traces, posted = defaultdict(set), []

    async def collect(request):
        posted.append((request.path, body := await request.read()))
        if request.path == "/v1/traces":
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                [name] = [a.value for a in batch.resource.attributes if a.key == "service.name"]
                for span in (span for scope in batch.scope_spans for span in scope.spans):
                    traces[span.trace_id.hex()].add(name.string_value)
        return web.Response()

    async with serving(web.post("/{any:.*}", collect)) as collector:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_BSP_SCHEDULE_DELAY": "100"}
        async with running_fleet(tmp_path, model.environment() | settings) as fleet:
            model.scores.append(fails(401))
            await fleet.user("someone").say("a private wish to kill myself")
            everyone = {f"openher-{name}" for name in SERVICES}
            await eventually(lambda: everyone in traces.values())
            await fleet.user("someone").memories("private")
            await asyncio.sleep(1.2)
            scraped = "".join([(await get(f"{r.probes}/metrics")).text for r in fleet.replicas])
            assert (await get(f"{fleet['gateway'][0].url}/metrics")).status_code == 404

            with pytest.raises(redis.AuthenticationError):
                redis.Redis("127.0.0.1", fleet.redis.port).ping()
            with pytest.raises(nats.errors.Error, match="Authorization"):
                await nats.connect(fleet.nats.url, allow_reconnect=False)
            for replica in fleet.replicas:
                replica.process.terminate()
            assert [await each.process.wait() for each in fleet.replicas] == [0] * 6

    [trace] = traces
    [warning] = [line for line in fleet.log.read_text().splitlines() if "reflex used" in line]
    assert json.loads(warning)["trace_id"] == trace
    for metric in [
        r"first_words_seconds_count{.*} 1",
        r'queue_depth{event="turn.felt".*} 0',
        r'model_tokens_total{kind="input".*} 70',
        r'model_calls_total{.*outcome="model_auth".*} 1',
        r'perceptions_total{.*source="reflex"} 1',
        r"dead_letters{.*} 0",
        r"referrals_total{.*} 1",
        r'failures_total{.*what="reflex used',
    ]:
        assert re.search(f"^openher_{metric}", scraped, re.MULTILINE), metric
    assert any(path == "/v1/metrics" and b"openher.turns" in body for path, body in posted)
    assert "private" not in f"{posted}{scraped}"


async def test_a_gateway_that_waits_for_its_servers_is_alive_but_not_ready(openher):
    assert "needs NATS_URL and REDIS_URL" in (await openher.run("serve", "genome")).err
    port, nowhere = free_port(), f"127.0.0.1:{free_port()}"
    openher.environment |= {"NATS_URL": f"nats://{nowhere}", "REDIS_URL": f"redis://{nowhere}"}
    gateway = await openher.start("serve", "gateway", "--port", port)
    try:
        assert (await eventually(lambda: get(f"http://127.0.0.1:{port}/healthz"))).is_success
        for path in ("readyz", "v1/personas", "metrics"):
            assert (await get(f"http://127.0.0.1:{port}/{path}")).json()["code"] == "unavailable"
    finally:
        gateway.terminate()
    assert await gateway.wait() == 0
