"""The hosted providers."""

import re
from dataclasses import dataclass, replace

from openher_models.chat import parameters, survey
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.wires import Wire, claude, gemini, ollama, openai


@dataclass(frozen=True, slots=True)
class Provider:
    title: str
    prefix: str  # of its `_API_KEY` and `_BASE_URL` settings
    base_url: str
    default_model: str
    wire: Wire
    rules: parameters.Rules
    timeout: float = 30  # the seconds for which it may be silent
    china_url: str | None = None
    questions: tuple[survey.Question, ...] = ()  # by which it says what a model can do
    takes_high_limits: bool = True  # on an answer's tokens. A small server refuses them.
    cached_from: int | None = None
    # Of one installation's use of it, for the wording of errors:
    named_by: str = "DEFAULT_MODEL"
    proxy: str | None = None  # the variable that names it

    def assumed(self, model: str) -> Capabilities:
        """What a model's name tells of it, for the providers that cannot be asked."""
        return Capabilities(
            sees=not re.search(r"step-3\.5|minimax-m2", model, re.IGNORECASE),
            schemas=self.prefix not in ("DASHSCOPE", "STEPFUN", "MINIMAX"),
            one_at_a_time=self.prefix == "OLLAMA",
            cached_from=self.cached_from,
        )


# With no provider named, the first whose key is set is used.
PROVIDERS = {
    "gemini": Provider(
        "Gemini",
        "GEMINI",
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini-3.5-flash-lite",
        gemini.WIRE,
        parameters.gemini,
        cached_from=4096,
    ),
    "claude": Provider(
        "Claude",
        "ANTHROPIC",
        "https://api.anthropic.com/v1",
        "claude-haiku-5-5",
        claude.WIRE,
        parameters.claude,
        questions=(survey.claude,),
        cached_from=512,
    ),
    "dashscope": Provider(
        "Qwen",
        "DASHSCOPE",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "qwen3.8-flash",
        openai.WIRE,
        parameters.dashscope,
        china_url="https://dashscope.aliyuncs.com/compatible-mode/v1",
    ),
    "openai": Provider(
        "OpenAI",
        "OPENAI",
        "https://api.openai.com/v1",
        "gpt-5.4-mini",
        openai.WIRE,
        parameters.openai,
        cached_from=1024,
    ),
    "minimax": Provider(
        "MiniMax",
        "MINIMAX",
        "https://api.minimax.io/v1",
        "MiniMax-M3",
        openai.WIRE,
        parameters.minimax,
        china_url="https://api.minimaxi.com/v1",
    ),
    "moonshot": Provider(
        "Moonshot",
        "MOONSHOT",
        "https://api.moonshot.ai/v1",
        "kimi-k2.6",
        openai.WIRE,
        parameters.moonshot,
        china_url="https://api.moonshot.cn/v1",
    ),
    "stepfun": Provider(
        "StepFun",
        "STEPFUN",
        "https://api.stepfun.ai/v1",
        "step-3.7-flash",
        openai.WIRE,
        parameters.stepfun,
        china_url="https://api.stepfun.com/v1",
    ),
    "ollama": Provider(
        "Ollama",
        "OLLAMA",
        "http://localhost:11434",
        "",
        ollama.WIRE,
        parameters.ollama,
        timeout=120,
        questions=(survey.ollama,),
        takes_high_limits=False,
    ),
}
COMPATIBLE = replace(
    PROVIDERS["openai"],
    title="the server at OPENAI_BASE_URL",
    rules=parameters.compatible,
    questions=survey.ANY_SERVER,
    takes_high_limits=False,
    cached_from=None,
)
