from itertools import permutations

import pytest

from openher_models.chat.providers import PROVIDERS
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError
from openher_runtime.logs import describe
from openher_runtime.misspelling import is_misspelling
from openher_runtime.settings import Settings, load
from openher_runtime.tokens import Tokens


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".env"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffDEFAULT_PROVIDER=claude\r\n\r\nANTHROPIC_API_KEY=abc\r\n",
        "export DEFAULT_PROVIDER = 'Claude' # the one I pay for\nanthropic_api_key=\" abc \"",
        "DEFAULT_PROVIDER=CLAUDE\nDEFAULT_MODEL=\nUNKNOWN=1\nANTHROPIC_API_KEY=abc",
        "\tDEFAULT_PROVIDER\t=\tclaude\t# paid\nDEFAULT_MODEL= # any\nANTHROPIC_API_KEY=\xa0abc",
    ],
)
def test_an_env_file_reads_the_same_however_it_was_saved(env_file, text):
    env_file.write_bytes(text.encode())
    settings = load(ModelSettings)

    assert (settings.default_provider, settings.default_model) == ("claude", None)
    assert settings.anthropic_api_key.get_secret_value() == "abc"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"OPENHER_MESSAGES_PER_MINUTE=lots", "OPENHER_MESSAGES_PER_MINUTE"),
        (b"OPENHER_SECRET=hunter2", "OPENHER_SECRET"),
        (b"DEFAULT_PROVIDER=gemni", "DEFAULT_PROVIDER.*'gemini'"),
        (b"OPENAI_BASE_URL=localhost:1/v1", "OPENAI_BASE_URL"),
        ("OPENAI_API_KEY=“hunter2”".encode(), "OPENAI_API_KEY"),
        ("DEFAULT_PROVIDER=local".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(env_file, data, cause):
    env_file.write_bytes(data)
    with pytest.raises(SetupError, match=cause) as caught:
        load(Settings), load(ModelSettings)
    assert "hunter2" not in str(caught.value)


def test_a_base_url_may_be_pasted_with_its_endpoint(env_file):
    env_file.write_text("OPENAI_BASE_URL=http://127.0.0.1:9/v1/chat/completions/")
    assert load(ModelSettings).base_url(PROVIDERS["openai"]) == "http://127.0.0.1:9/v1"


def test_a_flag_beats_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENHER_DATA_DIR", "elsewhere")
    assert load(Settings, data_dir=tmp_path).data_dir == tmp_path


def test_the_secret_is_made_once_and_kept_private(tmp_path):
    settings = load(Settings, data_dir=tmp_path / "new")

    assert Tokens.of(settings).holder(Tokens.of(settings).issue("名前")).name == "名前"
    assert (settings.data_dir / "secret").stat().st_mode & 0o077 == 0


def test_a_logged_error_gives_its_place_but_not_its_text():
    with pytest.raises(ValueError, match="private") as caught:
        int("private words")
    assert describe(caught.value).startswith("ValueError < test_settings.py:")
    assert "private" not in describe(caught.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("OPENHER_HELPLINE: 112", "Line 3 of .env"),
        ("set OPENHER_HELPLINE=112", "Line 3 of .env"),
        ("$env:OPENHER_HELPLINE=112", "Line 3 of .env"),
        ('OPENHER_HELPLINE="112', "Line 3 of .env"),
        ("OPENHER_HELPLINE＝112", "Line 3 of .env"),
        ("OPENHER_DATA_DIR=“/data”", "OPENHER_DATA_DIR: it is in curly quotes"),
    ],
)
def test_a_line_that_would_be_lost_or_misread_is_named(tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"# mine\n\n{line}\n", encoding="utf-8")
    with pytest.raises(SetupError, match=cause):
        load(Settings)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GEMINI_APIKEY", "GEMINI_API_KEY"),
        ("OPEN_AI_API_KEY", "OPENAI_API_KEY"),
        ("ANTROPIC_API_KEY", "ANTHROPIC_API_KEY"),
        ("GEMINNI-API-KEY", "GEMINI_API_KEY"),
        ("MINIMAX_APIKEY", "MINIMAX_API_KEY"),
        ("DEFAULT_MODLE", "DEFAULT_MODEL"),
        ("OPENHER_PERSONA", "OPENHER_PERSONAS"),
        ("OPENHER_DATA_DIT", "OPENHER_DATA_DIR"),
        ("REDISURL", "REDIS_URL"),
    ],
)
def test_a_misspelt_name_is_refused_with_the_right_one(env_file, typed, meant):
    env_file.write_text(f"# mine\n{typed}=hunter2\n")
    with pytest.raises(SetupError, match=f"Line 2 of .env sets {typed},.* mean {meant}") as caught:
        load(Settings), load(ModelSettings)
    assert "hunter2" not in str(caught.value)


def test_other_programs_settings_are_ignored(env_file):
    names = """OPENAI_API_KEYS OPENAI_API_BASE OPENAI_API_BASE_URL AZURE_OPENAI_API_KEY REDIS_URI
        GEMINI_API_KEY_2 OPENAQ_API_KEY MINIO_API_KEY OPENROUTER_API_KEY DEFAULT_MODE NATS_URLS
        DEFAULT_MODELS OLLAMA_BASE_URLS REDISS_URL OPENHER_API_TOKEN OPENHER_PORT MOONSHOT_APIKEY"""
    lines = [f"{name}=x" for name in names.split()]
    env_file.write_text("\n".join([*lines, "MOONSHOT_API_KEY=abc", "GEMINI_APIKEY="]))

    assert load(Settings).redis_url is None
    assert load(ModelSettings).moonshot_api_key.get_secret_value() == "abc"


def test_no_setting_passes_for_a_misspelling_of_another():
    names = {f.alias for kind in (Settings, ModelSettings) for f in kind.model_fields.values()}
    assert [pair for pair in permutations(names, 2) if is_misspelling(*pair)] == []
