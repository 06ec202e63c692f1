"""The EverOS API, version 2, self-hosted or cloud."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import httpx

from openher_contracts.messages import clip
from openher_models.http import bearer, http_client
from openher_runtime import metrics
from openher_runtime.errors import Unavailable
from openher_runtime.retries import retry_context
from openher_runtime.settings import Settings

_CLOUD = "https://api.evermind.ai"
APP_ID = "openher"
_READ_SECONDS = 10
_WRITE_SECONDS = 120
_QUERY_BYTES = 1000
_EPISODE_BYTES = 600
_PROFILE_BYTES = 800
_CONTROL_TOKENS = re.compile(r"<\|endof(text|prompt)\|>")
_ADVICE = {
    401: "it refused EVERMEMOS_API_KEY",
    403: "it refused EVERMEMOS_API_KEY",
    404: "it has no API v2; run everos 1.5.1 or later, usually on port 8000, or use the cloud",
}


class EverOSError(Unavailable):
    """`status` is the HTTP status, or 0 if no readable answer came."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Scope(NamedTuple):
    """Where in EverOS a conversation is kept.

    A session has one user: in a shared one, each would get the other's words.
    """

    project: str
    user: str
    session: str


class EverOSMessage(NamedTuple):
    from_user: bool
    milliseconds: int
    text: str


class Gathered(NamedTuple):
    """What EverOS has on a user, whatever the subject."""

    profile: str
    episodes: list[str]  # the first page
    episode_count: int


class EverOS:
    def __init__(self, url: str, key: str) -> None:
        self.root = re.sub(r"(/api)?/v\d+$", "", url.rstrip("/"))
        self._http = http_client(f"{self.root}/api/v2/memory", bearer(key))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def add(self, scope: Scope, messages: Sequence[EverOSMessage]) -> bool:
        """Add messages to the session, and return whether EverOS went on to extract an episode."""
        rows = [
            {
                "sender_id": scope.user if message.from_user else scope.project,
                # With no name, its episodes would call them by their hash.
                "sender_name": "User" if message.from_user else scope.project,
                "role": "user" if message.from_user else "assistant",
                "timestamp": message.milliseconds,
                "content": _CONTROL_TOKENS.sub(" ", message.text).strip() or "…",
            }
            for message in messages
        ]
        answer = await self._write(
            "add", scope, session_id=scope.session, async_mode=False, messages=rows
        )
        return answer.get("status") == "extracted"

    async def flush(self, scope: Scope) -> None:
        """Have EverOS make an episode of the messages that the session still holds."""
        await self._write("flush", scope, session_id=scope.session)

    async def is_buffering(self, scope: Scope) -> bool:
        """Whether the session holds messages that no episode has taken yet."""
        filters = {"session_id": scope.session}
        found = await self._read(
            "search", scope, method="keyword", query="any", top_k=1, filters=filters
        )
        return bool(_items(found, "unprocessed_messages"))

    async def delete(self, scope: Scope) -> bool:
        """Delete the session or, with none named, the user. False if this server cannot delete."""
        fields = {"session_id": scope.session} if scope.session else {"user_id": scope.user}
        try:
            await self._write("delete", scope, **fields)
        except EverOSError as error:
            if error.status != 404:
                raise
            return False
        return True

    async def gather(self, scope: Scope, page_size: int = 3) -> Gathered:
        episodes = await self._read(
            "get", scope, memory_type="episode", page=1, page_size=page_size
        )
        profiles = await self._read("get", scope, memory_type="profile", page=1, page_size=1)
        count = episodes.get("total_count")
        if not isinstance(count, int):
            count = 0
        return Gathered(_profile(profiles), _episodes(episodes), count)

    async def search(self, scope: Scope, text: str) -> list[str]:
        """Find episodes: by keyword alone if EverOS has no embeddings, or none for this text."""
        query = clip(_CONTROL_TOKENS.sub(" ", text), _QUERY_BYTES)
        try:
            found = await self._read(
                "search", scope, method="hybrid", min_score=0.3, query=query, top_k=3
            )
        except EverOSError as error:
            if error.status != 422:
                raise
            found = await self._read("search", scope, method="keyword", query=query, top_k=3)
        return _episodes(found)

    async def _write(self, operation: str, scope: Scope, **fields: Any) -> dict[str, Any]:
        return await self._post(operation, scope, fields, _WRITE_SECONDS)

    async def _read(self, operation: str, scope: Scope, **fields: Any) -> dict[str, Any]:
        """Post, and once more if no answer comes: after a 500, a connection can fail once."""
        fields["user_id"] = scope.user
        retries = retry_context(
            _got_no_answer, attempts=2, timeout=None, wait_initial=0, wait_jitter=0
        )
        async for attempt in retries:
            with attempt:
                answer = await self._post(operation, scope, fields, _READ_SECONDS)
        return answer

    async def _post(
        self, operation: str, scope: Scope, fields: dict[str, Any], seconds: float
    ) -> dict[str, Any]:
        body = {"app_id": APP_ID, "project_id": scope.project, **fields}
        where = f"EverOS at {httpx.URL(self.root).copy_with(userinfo=b'')} failed to {operation}"
        try:
            response = await self._http.post(f"/{operation}", json=body, timeout=seconds)
            data = dict(response.json()["data"]) if response.is_success else None
        except Exception as error:
            metrics.EVEROS_UP.set(0)
            raise EverOSError(f"{where}: {type(error).__name__}") from None
        status = 404 if response.status_code == 405 else response.status_code
        metrics.EVEROS_UP.set(1 if _is_up(operation, status) else 0)
        if data is None:
            reason = _ADVICE.get(status, f"HTTP {status}")
            raise EverOSError(f"{where}: {reason}", status)
        return data


def everos_client(settings: Settings) -> EverOS | None:
    """The client, or `None` if EverOS is not set up. A key with no address means the cloud."""
    key = settings.everos_key.get_secret_value().strip() if settings.everos_key else ""
    url = settings.everos_url or (_CLOUD if key else None)
    return EverOS(str(url), key) if url else None


def _got_no_answer(error: BaseException) -> bool:
    return isinstance(error, EverOSError) and not error.status


def _is_up(operation: str, status: int) -> bool:
    """Whether the status is that of a usable server. One that cannot delete still is."""
    if operation == "delete" and status == 404:
        return True
    return status < 500 and status not in _ADVICE


def _items(holder: Any, key: str) -> list[dict[str, Any]]:
    """The objects listed under `key`. In a model's output, any part may be missing or mistyped."""
    found = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _text(item: dict[str, Any], *keys: str) -> str:
    """The first text under any of the keys, as one line of valid Unicode."""
    for key in keys:
        text = item.get(key)
        if text and isinstance(text, str):
            return " ".join(text.encode(errors="ignore").decode().split())
    return ""


def _episodes(data: dict[str, Any]) -> list[str]:
    episodes = []
    for episode in _items(data, "episodes"):
        if text := _text(episode, "episode", "summary"):
            day = _text(episode, "timestamp")[: len("YYYY-MM-DD")]
            episodes.append(clip(f"{day} {text}".strip(), _EPISODE_BYTES))
    return episodes


def _profile(data: dict[str, Any]) -> str:
    lines = [
        _text(item, "description")
        for profile in _items(data, "profiles")
        for group in ("explicit_info", "implicit_traits")
        for item in _items(profile.get("profile_data"), group)
    ]
    return clip("; ".join(filter(None, lines)), _PROFILE_BYTES)
