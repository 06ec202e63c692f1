"""Which model to use. The names are the original OpenHer's, so its `.env` files work."""

import re
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, HttpUrl, SecretStr
from pydantic_settings import NoDecode, SettingsConfigDict

from openher_models.chat.providers import Provider
from openher_runtime.settings import AnyCase, EnvironmentSettings

ProviderName = Literal[
    "gemini", "claude", "dashscope", "openai", "minimax", "moonshot", "stepfun", "ollama", "local"
]


def _fits_a_header(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("the key holds a character that no key has; copy it again")
    return SecretStr(text)


class ModelName(NamedTuple):
    provider: str
    model: str | None = None  # or else the provider's usual one


def _model_name(text: Any) -> ModelName:
    provider, _, model = map(str.strip, str(text).partition(":"))
    if re.search(r"[,;，]|\s\w+:", str(text).strip()):
        raise ValueError(
            "write one model as provider:model; only fallbacks take several, with commas between"
        )
    if provider.lower() not in get_args(ProviderName):
        providers = ", ".join(get_args(ProviderName))
        raise ValueError(f"each model is written provider:model, with one of {providers}")
    return ModelName(provider.lower(), model or None)


def _model_names(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    return [_model_name(each) for each in text.split(",") if each.strip()]


NamedModel = Annotated[ModelName, BeforeValidator(_model_name)]
Key = Annotated[SecretStr, AfterValidator(_fits_a_header)] | None
Url = HttpUrl | None


class ModelSettings(EnvironmentSettings):
    model_config = SettingsConfigDict(alias_generator=str.upper)

    default_provider: Annotated[ProviderName, AnyCase] | None = None
    default_model: str | None = None
    timeout: float | None = Field(None, gt=0, alias="OPENHER_MODEL_TIMEOUT")
    fallback_models: Annotated[tuple[ModelName, ...], NoDecode, BeforeValidator(_model_names)] = (
        Field((), alias="OPENHER_FALLBACK_MODELS")
    )
    critic_model: Annotated[NamedModel | None, NoDecode] = Field(None, alias="OPENHER_CRITIC_MODEL")
    notes_model: Annotated[NamedModel | None, NoDecode] = Field(None, alias="OPENHER_NOTES_MODEL")
    prompt: Annotated[Literal["small", "full"], AnyCase] | None = Field(
        None, alias="OPENHER_PROMPT"
    )

    embedding_model: str | None = Field(None, alias="OPENHER_EMBEDDING_MODEL")
    embedding_url: Url = Field(None, alias="OPENHER_EMBEDDING_BASE_URL")
    embedding_key: Key = Field(None, alias="OPENHER_EMBEDDING_API_KEY")

    voice: (
        Annotated[Literal["dashscope", "openai", "minimax", "speech", "local"], AnyCase] | None
    ) = Field(None, alias="OPENHER_VOICE")
    voice_model: str | None = Field(None, alias="OPENHER_VOICE_MODEL")
    photos: Annotated[Literal["gemini", "openai"], AnyCase] | None = Field(
        None, alias="OPENHER_PHOTOS"
    )
    photo_model: str | None = Field(None, alias="OPENHER_PHOTO_MODEL")
    transcription: Annotated[Literal["openai", "speech"], AnyCase] | None = Field(
        None, alias="OPENHER_TRANSCRIPTION"
    )
    transcription_model: str | None = Field(None, alias="OPENHER_TRANSCRIPTION_MODEL")
    speech_url: Url = Field(None, alias="OPENHER_SPEECH_BASE_URL")
    speech_key: Key = Field(None, alias="OPENHER_SPEECH_API_KEY")

    gemini_api_key: Key = None
    gemini_base_url: Url = None
    anthropic_api_key: Key = None
    anthropic_base_url: Url = Field(
        None, validation_alias=AliasChoices("CLAUDE_BASE_URL", "ANTHROPIC_BASE_URL")
    )
    dashscope_api_key: Key = None
    dashscope_base_url: Url = None
    openai_api_key: Key = None
    openai_base_url: Url = None
    minimax_api_key: Key = Field(
        None, validation_alias=AliasChoices("MINIMAX_LLM_API_KEY", "MINIMAX_API_KEY")
    )
    minimax_base_url: Url = None
    moonshot_api_key: Key = None
    moonshot_base_url: Url = None
    stepfun_api_key: Key = None
    stepfun_base_url: Url = None
    ollama_api_key: Key = None
    ollama_base_url: Url = None

    def key(self, provider: Provider) -> str:
        key: SecretStr | None = getattr(self, f"{provider.prefix.lower()}_api_key")
        return key.get_secret_value() if key else ""

    def base_url(self, provider: Provider) -> str:
        given: HttpUrl | None = getattr(self, f"{provider.prefix.lower()}_base_url")
        url, mark, query = str(given or provider.base_url).partition("?")
        url = url.rstrip("/").removesuffix("/chat/completions")
        # These two are commonly written both with and without their version.
        if provider.prefix == "OLLAMA":
            url = url.removesuffix("/v1")
        elif provider.prefix == "ANTHROPIC":
            url = url.removesuffix("/messages").removesuffix("/v1") + "/v1"
        return url + mark + query

    def headers(self, provider: Provider) -> dict[str, str]:
        key = self.key(provider)
        is_azure = "api-version=" in self.base_url(provider)
        return provider.wire.headers(key) | ({"api-key": key} if is_azure else {})
