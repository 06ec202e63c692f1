"""`openher doctor`'s trials of the models. It runs in this process, which is quicker."""

import json
from pathlib import Path

import pytest

from openher_cli.doctor import parts
from openher_cli.doctor.run import run_doctor
from openher_runtime.settings import Settings, load
from tests.support.model_server import THOUGHT, Answer, claim, extracts, fails, is_hers, says
from tests.support.provider_rules import KEY


@pytest.fixture
def doctor(model, tmp_path, monkeypatch, capsys):
    async def skipped(_):
        return "not tried"

    async def doctor(**environment):
        """Its exit status, and each check's lines by name."""
        for name, value in (environment | model.environment()).items():
            monkeypatch.setenv(name, value)
        status = await run_doctor(load(Settings, data_dir=tmp_path))
        checks = capsys.readouterr().out.replace("\n" + " " * 20, " ").splitlines()
        return status, {line[6:20].strip(): line for line in checks}

    monkeypatch.setattr(parts, "bus", skipped)
    monkeypatch.setattr(parts, "embeddings", skipped)
    model.usual_lesson = lambda _: extracts(claim("They have a job", 1, "a new job"))
    return doctor


async def test_it_sends_the_real_prompts_and_prints_their_cost(doctor, model):
    usage = {"choices": [], "usage": {"prompt_tokens_details": {"cached_tokens": 64}}}
    model.replies.extend([says("<text>Hi</text>"), Answer(["<text>Hi</text>", usage])])
    status, checks = await doctor()

    assert (status, [checks[name][:2] for name in ("model", "critic", "notes")]) == (0, ["ok"] * 3)
    assert "first words in" in checks["model"]
    assert "70 tokens in, 64 of them cached, 5 out" in checks["model"].partition("second")[2]
    assert "You are Luna" in json.dumps(model.prompts)
    assert (len(model.prompts), len(model.requests)) == (2, 4)


@pytest.mark.parametrize(
    ("script", "answer", "check"),
    [
        ("replies", says("<inner>only a feeling</inner>"), "model"),
        ("replies", Answer(ending="refused"), "model"),
        ("scores", says("They seem happy."), "critic"),
        ("lessons", says("Here are your notes!"), "notes"),
    ],
)
async def test_an_unusable_answer_fails(doctor, model, script, answer, check):
    getattr(model, script).append(answer)
    status, checks = await doctor()
    assert (status, [name for name in checks if checks[name].startswith("FAIL")]) == (1, [check])


async def test_thinking_that_eats_the_reply_fails(doctor, model):
    usual = model.usual
    model.usual = lambda body: Answer([THOUGHT], "truncated") if is_hers(body) else usual(body)
    assert "spent all its tokens on thinking" in (await doctor())[1]["model"]


async def test_a_fallback_is_tried_too(doctor, model):
    claude = {"ANTHROPIC_BASE_URL": f"{model.url}/claude", "ANTHROPIC_API_KEY": "wrong-key"}
    status, checks = await doctor(OPENHER_FALLBACK_MODELS="claude", **claude)
    assert (status, checks["model"][:2], checks["fallback"][:4]) == (1, "ok", "FAIL")
    assert "claude-haiku-5-5" in checks["fallback"]


async def test_a_small_critic_gets_a_warning(doctor, model):
    model.pages = {"/api/tags": {"models": [{"name": "m:1b", "details": {"parameter_size": "1B"}}]}}
    ollama = {"OLLAMA_BASE_URL": f"{model.url}/ollama", "OPENHER_CRITIC_MODEL": "ollama:m:1b"}
    status, checks = await doctor(**ollama)
    assert (status, checks["critic"][:4]) == (0, "warn")


async def test_nothing_private_is_printed(doctor, model, monkeypatch, tmp_path):
    private = [KEY, "sk-proj-abc1********wxyz", "org-Ab12Cd34Ef56", "ada@example.com"]
    model.replies.append(fails(401, {"error": " and ".join([*private, "is revoked"])}))
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    printed = str((await doctor())[1])
    assert not [each for each in [*private, "wxyz", str(tmp_path)] if each in printed]
    assert "is revoked" in printed


async def test_each_media_provider_is_tried_and_its_reason_given(doctor, media):
    chosen = media.environment(voice="minimax", photos="gemini", transcription="speech")
    names = ("voice", "transcription", "photos")
    status, checks = await doctor(**chosen)
    assert (status, ["not used" in checks[name] for name in names]) == (0, [False] * 3)

    media.answer = {"status": 402, "text": "Top up your account"}
    status, checks = await doctor(**chosen)
    assert all("no credit" in checks[name] and "Top up" in checks[name] for name in names)
