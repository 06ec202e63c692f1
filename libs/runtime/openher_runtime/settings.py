"""Settings, from the environment or a `.env` file in the working folder."""

import os
import re
from io import StringIO
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import platformdirs
from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from openher_contracts.base import explain
from openher_contracts.services import SERVICES, Service
from openher_runtime.errors import SetupError
from openher_runtime.misspelling import is_misspelling
from openher_runtime.stray_names import remarks_on_names

CACHE_DIR = platformdirs.user_cache_path("openher")
_NAME = r"[\w.-]+"

ReplyLength = Literal["short", "medium", "long"]
AnyCase = BeforeValidator(lambda value: str(value).strip().lower())
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Listed = BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)


def _origin(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*]+", origin := text.lower().removesuffix("/")):
        raise ValueError("an origin looks like https://app.example.com, with no path or *")
    return origin


def _protected(url: HttpUrl) -> HttpUrl:
    if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "[::1]"):
        raise ValueError("keys must come by https, or anyone on the way could replace them")
    return url


def _optional_service(name: str) -> str:
    optional = [service.name for service in SERVICES.values() if service.optional]
    if name not in optional:
        raise ValueError(f"only these services can be switched off: {', '.join(optional)}")
    return name


Origin = Annotated[str, AfterValidator(_origin)]
OptionalService = Annotated[str, AnyCase, AfterValidator(_optional_service)]


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        str_strip_whitespace=True,
        alias_generator=lambda name: f"OPENHER_{name.upper()}",
    )

    @field_validator("*", mode="before")
    @classmethod
    def _not_in_curly_quotes(cls, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"\s*[“‘].*[”’]\s*", value):
            raise ValueError("it is in curly quotes; use straight ones, or none")
        return value


class Settings(EnvironmentSettings):
    nats_url: SecretStr | None = Field(None, alias="NATS_URL")
    nats_credentials: FilePath | None = None
    nats_ca: FilePath | None = None
    nats_certificate: FilePath | None = None
    nats_key: FilePath | None = None
    stream_replicas: int | None = Field(None, ge=1, le=5)
    stream_gigabytes: float | None = Field(None, gt=0)
    redis_url: SecretStr | None = Field(None, alias="REDIS_URL")

    everos_url: HttpUrl | None = Field(None, alias="EVERMEMOS_BASE_URL")
    everos_key: SecretStr | None = Field(None, alias="EVERMEMOS_API_KEY")

    data_dir: Folder = platformdirs.user_data_path("openher")
    secret: SecretStr | None = Field(None, min_length=16)
    jwks_url: Annotated[HttpUrl, AfterValidator(_protected)] | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    allowed_origins: Annotated[tuple[Origin, ...], NoDecode, Listed] = ()
    otlp_endpoint: HttpUrl | None = Field(None, alias="OTEL_EXPORTER_OTLP_ENDPOINT")
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=0, le=65535)
    model_concurrency: int = Field(256, gt=0)
    max_backlog: int = Field(500, gt=0)
    max_sockets: int = Field(20_000, gt=0)
    drain_seconds: float = Field(20, ge=0)
    services_off: Annotated[tuple[OptionalService, ...], NoDecode, Listed] = ()
    personas: str = ""
    perception: Annotated[Literal["model", "reflex"], AnyCase] | None = None
    perception_timeout: float = Field(3, gt=0)
    temperature: float | None = Field(None, ge=0, le=2)
    reply_length: Annotated[ReplyLength, AnyCase] = "short"
    late_reply_minutes: float = Field(120, ge=0, le=24 * 60)
    messages_per_minute: int = Field(120, gt=0)
    ai_notices: bool = True
    helpline: str | None = None
    turn_timeout: float = Field(180, gt=0)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "warning"

    @property
    def services(self) -> list[Service]:
        """The services that are switched on."""
        return [each for each in SERVICES.values() if each.name not in self.services_off]

    @model_validator(mode="after")
    def _whole_identity_provider(self) -> Self:
        """Without an audience, a token for any other app of theirs would sign in here."""
        if len({bool(self.jwks_url), bool(self.jwt_issuer), bool(self.jwt_audience)}) > 1:
            raise ValueError(
                "OPENHER_JWKS_URL, OPENHER_JWT_ISSUER and OPENHER_JWT_AUDIENCE go together"
            )
        return self


S = TypeVar("S", bound=EnvironmentSettings)


def _lines_with_values(file: Path) -> dict[str, int]:
    """The line on which each name gets a value. An unreadable line is an error.

    The library would skip such a line, and leave its setting at the default.
    """
    text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
    numbers = {}
    for line in parse_stream(StringIO(text)):
        number = line.original.line + re.split(r"\S", line.original.string)[0].count("\n")
        if line.error or (line.key and (line.value is None or not re.fullmatch(_NAME, line.key))):
            raise SetupError(
                f"Line {number} of .env is not NAME=value. "
                "Check its quotes, and that the file is saved as UTF-8."
            )
        if line.key and line.value:
            numbers[line.key.upper()] = number
    return numbers


def _names(field: FieldInfo) -> list[str]:
    alias = field.validation_alias
    return list(map(str, alias.choices if isinstance(alias, AliasChoices) else [alias]))


def setting_names(*kinds: type[EnvironmentSettings]) -> list[str]:
    return [name for kind in kinds for each in kind.model_fields.values() for name in _names(each)]


def _environment_names() -> set[str]:
    return {name.upper() for name, value in os.environ.items() if value}


def unread_settings(*kinds: type[EnvironmentSettings]) -> list[str]:
    """A remark on each name that looks meant for us, and that none of `kinds` reads."""
    file = Path(".env")
    remarks = remarks_on_names(
        _lines_with_values(file), _environment_names(), setting_names(*kinds)
    )
    if Path(".env.txt").is_file() and not file.exists():  # as Notepad and TextEdit save it
        remarks.append("OpenHer does not read .env.txt. Rename it to .env.")
    return remarks


def _check_names(lines: dict[str, int], kind: type[EnvironmentSettings]) -> None:
    """Refuses a misspelling of a setting that is not otherwise set. Other names may stay."""
    given = {*lines, *_environment_names()}
    for names in map(_names, kind.model_fields.values()):
        if given.intersection(names):
            continue
        for (typed, number), meant in product(lines.items(), names):
            if is_misspelling(typed, meant):
                raise SetupError(
                    f"Line {number} of .env sets {typed}, which is no setting. "
                    f"Did you mean {meant}?"
                )


def load(kind: type[S], **overrides: Any) -> S:
    """Read settings. Overrides go by field name, and `None` overrides nothing."""
    named: dict[str, Any] = {
        kind.model_fields[name].alias or name: value
        for name, value in overrides.items()
        if value is not None
    }
    try:
        _check_names(_lines_with_values(Path(".env")), kind)
        return kind(**named)
    except ValidationError as error:
        raise SetupError(f"A setting is wrong. {explain(error.errors())}") from None
    except UnicodeDecodeError:
        raise SetupError("The .env file is not UTF-8 text. Save it again as UTF-8.") from None
