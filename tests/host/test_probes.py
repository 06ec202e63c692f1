import httpx
import pytest
from websockets import InvalidStatus

from openher_client import converse
from openher_host.probes import serve_probes, stand_in_for_gateway
from openher_host.up import listen, url_of
from openher_runtime.errors import Unavailable


async def ready():
    pass


async def starting():
    raise Unavailable("it is starting")


@pytest.fixture
def listener():
    with listen("127.0.0.1", 0) as listener:
        yield listener


async def call(listener, path, method="GET"):
    async with httpx.AsyncClient(verify=False, trust_env=False) as http:
        return await http.request(method, url_of(listener) + path)


async def test_the_operators_port_has_health_and_metrics_and_nothing_else(listener):
    async with serve_probes(listener, ready):
        assert (await call(listener, "/healthz")).json() == {"status": "alive"}
        assert (await call(listener, "/readyz")).json() == {"status": "ready"}
        assert "# TYPE" in (await call(listener, "/metrics")).text
        assert (await call(listener, "/v1/personas")).status_code == 404


async def test_a_process_that_is_not_ready_says_why(listener):
    async with serve_probes(listener, starting):
        response = await call(listener, "/readyz")

    assert response.status_code == 503
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json() == {
        "title": "Service Unavailable",
        "status": 503,
        "detail": "it is starting",
        "code": "unavailable",
        "retryable": True,
    }


async def test_clients_are_told_to_retry_until_the_port_is_handed_over(listener, caplog):
    async with stand_in_for_gateway(listener, starting):
        assert (await call(listener, "/healthz")).is_success
        assert (await call(listener, "/v1/beings/luna/messages", "POST")).status_code == 503
        with pytest.raises(InvalidStatus, match="503"):
            async with converse(url_of(listener), "token", "luna"):
                pass
    async with serve_probes(listener, ready):
        assert (await call(listener, "/readyz")).is_success
    assert caplog.messages == []
