"""Everything that depends on which services there are follows the one list."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from openher_cli.doctor import parts
from openher_contracts.services import SERVICES
from openher_host import system
from openher_host.damage import KINDS
from openher_host.serve import run_serve
from openher_models.chat import choice
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings, load
from tests.support.chat_model import StandInModel
from tests.support.servers import free_port


def test_every_service_can_be_started():
    assert system.WIRING.keys() == SERVICES.keys()


def test_every_service_is_packaged_deployed_and_held_to_the_import_rules():
    root = Path(__file__).parents[2]
    tool = tomllib.loads((root / "pyproject.toml").read_text())["tool"]
    packaged = {Path(each).name for each in tool["hatch"]["build"]["targets"]["wheel"]["packages"]}
    independence, layers, *_ = tool["importlinter"]["contracts"]
    packages = {f"openher_{name}" for name in SERVICES}

    assert packages <= packaged == set(tool["importlinter"]["root_packages"])
    assert packages == set(independence["modules"])
    assert packages in [set(layer.split(" | ")) for layer in layers["layers"]]
    assert set(SERVICES) <= set(
        yaml.safe_load((root / "deploy/compose.yml").read_text())["services"]
    )


def test_doctor_can_check_every_kind_of_document_that_a_service_keeps():
    assert {kind for service in SERVICES.values() for kind in service.documents} <= KINDS.keys()


def test_help_offers_every_service_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "openher_cli", "serve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert all(name in result.stdout for name in SERVICES)
    assert not imported & {"pydantic", "numpy", "nats", "openher_host"}


@pytest.mark.parametrize(
    ("service", "perception", "provider", "expected"),
    [
        ("genome", None, "openai", set()),
        ("gateway", "model", "openai", {"encoder"}),
        ("actor", None, "local", {"chat", "encoder"}),
        ("memory", None, "openai", {"chat", "encoder", "embedding_model"}),
        ("memory", "model", "local", {"encoder", "embedding_model"}),
        ("critic", None, "openai", {"chat"}),
        ("critic", None, "local", set()),
        ("critic", "model", "local", {"chat"}),
        ("critic", "reflex", "openai", set()),
    ],
)
async def test_a_replica_loads_only_the_models_that_it_uses(
    monkeypatch, service, perception, provider, expected
):
    opened = []

    async def open_model(settings, choice, *_):
        opened.append(choice.name)
        return StandInModel()

    monkeypatch.setenv("DEFAULT_PROVIDER", provider)
    monkeypatch.setattr(choice, "_open", open_model)
    monkeypatch.setattr(system, "load_encoder", object)
    async with system.load_models(load(Settings, perception=perception), [service]) as models:
        loaded = {name for name in ("encoder", "embedding_model") if getattr(models, name)}
    assert loaded | {"chat" for _ in opened} == expected


async def test_a_service_that_is_off_cannot_be_served():
    with pytest.raises(SetupError, match="take it out of OPENHER_SERVICES_OFF"):
        await run_serve(load(Settings, services_off="proactive"), "proactive", "127.0.0.1", None)


async def test_doctor_misses_a_service_only_if_it_is_on(monkeypatch):
    async def all_but_proactive(_):
        return [name for name in SERVICES if name != "proactive"]

    monkeypatch.setattr(parts, "running_services", all_but_proactive)
    monkeypatch.setenv("NATS_URL", f"nats://127.0.0.1:{free_port()}")
    assert await parts.services(load(Settings, services_off="proactive")) == "all are running"
    with pytest.raises(SetupError, match="No proactive is running"):
        await parts.services(load(Settings))
