"""Names that we do not read, and the example of those that we do."""

import re
from pathlib import Path

import pytest

from openher_models.settings import ModelSettings
from openher_runtime.settings import Settings, load, setting_names, unread_settings
from openher_runtime.stray_names import remarks_on_names

NAMES = setting_names(Settings, ModelSettings)
EXAMPLE = (Path(__file__).parents[2] / ".env.example").read_text(encoding="utf-8")
SETTING = re.compile(r"^(?:# ?)?(\w+)=(.*)$", re.MULTILINE)


def in_file(*names):
    return remarks_on_names({name: at for at, name in enumerate(names, 1)}, [], NAMES)


def in_environment(*names):
    return remarks_on_names({}, names, NAMES)


@pytest.mark.parametrize("remarks_on", [in_file, in_environment])
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("CLAUDE_API_KEY", "mean ANTHROPIC_API_KEY"),
        ("GOOGLE_API_KEY", "mean GEMINI_API_KEY"),
        ("OPENAI_KEY", "mean OPENAI_API_KEY"),
        ("DEEPSEEK_API_KEY", "set OPENAI_BASE_URL"),
        ("OPENHER_DEFAULT_MODEL", "mean DEFAULT_MODEL"),
        ("OPENHER_DATA_DIRECTORY", "mean OPENHER_DATA_DIR"),
        ("OPENHER_COLOUR", "no setting"),
    ],
)
def test_a_name_that_is_meant_for_us_is_remarked_on(remarks_on, name, advice):
    [remark] = remarks_on(name)
    assert f"sets {name}," in remark
    assert advice in remark


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("ANTROPHIC_API_KEY", "mean ANTHROPIC_API_KEY"),
        ("OPENAI_API_BASE", "mean OPENAI_BASE_URL"),
        ("MODEL", "mean DEFAULT_MODEL"),
        ("DATA_DIR", "mean OPENHER_DATA_DIR"),
        ("OPENHER_PORT", "--port"),
        ("HF_ENDPOINT", "export it"),
    ],
)
def test_more_is_suspect_in_the_file_than_in_the_environment(name, advice):
    [remark] = in_file(name)
    assert remark.startswith(f"Line 1 of .env sets {name},")
    assert advice in remark
    assert in_environment(name) == []


def test_other_programs_names_pass_in_silence():
    kubernetes = ["OPENHER_SERVICE_HOST", "OPENHER_GATEWAY_PORT", "OPENHER_PORT_80_TCP_ADDR"]
    assert in_environment("PATH", "GITHUB_TOKEN", "STRIPE_API_KEY", *kubernetes) == []
    assert in_file("NATS_PASSWORD", "DATABASE_URL", "GOOGLE_API_KEY", "OPENAI_API_KEY") == []
    assert in_file(*NAMES) == []


async def test_a_slip_in_the_environment_is_named_and_stops_nothing(openher):
    openher.environment["GEMINI_APIKEY"] = "hunter2"
    (openher.folder / ".env.txt").write_text("GEMINI_API_KEY=hunter2")
    result = await openher.run("token", "me")

    assert (result.status, result.out.count("\n")) == (0, 1)
    assert "sets GEMINI_APIKEY, which OpenHer does not read. Did you mean GEMINI_API" in result.err
    assert "Rename it to .env" in result.err
    assert "hunter2" not in result.err


def test_every_name_in_the_example_is_a_setting():
    names = {name for name, _ in SETTING.findall(EXAMPLE)}
    assert "ANTHROPIC_API_KEY" in names
    assert names - set(NAMES) == set()


def test_the_example_changes_nothing_until_it_is_edited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    defaults = load(Settings), load(ModelSettings), unread_settings(Settings, ModelSettings)
    Path(".env").write_text(EXAMPLE, encoding="utf-8")

    assert defaults == (
        load(Settings),
        load(ModelSettings),
        unread_settings(Settings, ModelSettings),
    )


def test_every_value_in_the_example_is_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".env").write_text(SETTING.sub(r"\1=\2", EXAMPLE), encoding="utf-8")

    assert load(Settings).perception == "model"
    assert load(ModelSettings).default_provider == "claude"
