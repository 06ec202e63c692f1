"""A real Ollama on a port of its own, with a very small model that takes no pictures."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest

from openher_models.hub import fetch
from tests.support.servers import free_port

MODEL = "smol"
_SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def ollama_server(folder):
    """Yields its address. Skips the test where Ollama is not installed."""
    if not (program := shutil.which("ollama")):
        pytest.skip("Ollama is not installed, so no provider's wire met a real server")
    host = f"127.0.0.1:{free_port()}"
    environment = os.environ | {
        "HOME": str(folder),
        "OLLAMA_HOST": host,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    # It refuses the links that the hub's cache is made of.
    shutil.copytree(fetch(_SOURCE, ["*.safetensors", "*.json"]), folder / "weights")
    # One thread: several would wait on each other whenever another test has a core.
    (folder / "Modelfile").write_text("FROM ./weights\nPARAMETER num_thread 1\n")
    with (folder / "log").open("wb") as log:
        options = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
        server = subprocess.Popen([program, "serve"], **options)
        try:
            while not _answers(host):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            subprocess.run([program, "create", MODEL], check=True, **options)
            yield f"http://{host}"
        finally:
            server.terminate()
            server.wait()


def _answers(host):
    try:
        return httpx.get(f"http://{host}/api/version", trust_env=False).is_success
    except httpx.TransportError:
        return False
