"""The EverOS API, version 2, self-hosted or cloud."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import httpx

from openher_contracts.messages import clip
from openher_models.chat.hosted import http_client
from openher_runtime import metrics
from openher_runtime.errors import Unavailable
from openher_runtime.settings import Settings

_CLOUD = "https://api.evermind.ai"
APP_ID = "openher"
_READ_SECONDS, _WRITE_SECONDS = 10, 120
_CONTROL_TOKENS = re.compile(r"<\|endof(text|prompt)\|>")
_ADVICE = {
    401: "it refused EVERMEMOS_API_KEY",
    403: "it refused EVERMEMOS_API_KEY",
    404: "it has no API v2; run everos 1.5.1 or later, usually on port 8000, or use the cloud",
}


class EverOSError(Unavailable):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Scope(NamedTuple):
    """One user to a session: in a shared one, each would get the other's words."""

    project: str
    user: str
    session: str


class EverOSMessage(NamedTuple):
    from_user: bool
    milliseconds: int
    text: str


class Gathered(NamedTuple):
    profile: str
    episodes: list[str]
    total: int


class EverOS:
    def __init__(self, url: str, key: str) -> None:
        self.root = re.sub(r"(/api)?/v\d+$", "", url.rstrip("/"))
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = http_client(f"{self.root}/api/v2/memory", headers)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def add(self, scope: Scope, messages: Sequence[EverOSMessage]) -> bool:
        """Whether EverOS went on to extract an episode."""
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
        fields = {"session_id": scope.session, "async_mode": False, "messages": rows}
        return (await self._write("add", scope, **fields)).get("status") == "extracted"

    async def flush(self, scope: Scope) -> None:
        await self._write("flush", scope, session_id=scope.session)

    async def is_buffering(self, scope: Scope) -> bool:
        """Whether the session holds messages that no episode has taken yet."""
        query = {"query": "any", "top_k": 1, "filters": {"session_id": scope.session}}
        found = await self._read("search", scope, method="keyword", **query)
        return bool(_items(found, "unprocessed_messages"))

    async def delete(self, scope: Scope) -> bool:
        """False if this server cannot delete. With no session, everything of the user's goes."""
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
        return Gathered(
            _profile(profiles), _episodes(episodes), count if isinstance(count, int) else 0
        )

    async def search(self, scope: Scope, text: str) -> list[str]:
        """By keywords if it has no embeddings, or if their provider refuses this text."""
        query = {"query": clip(_CONTROL_TOKENS.sub(" ", text), 1000), "top_k": 3}
        try:
            found = await self._read("search", scope, method="hybrid", min_score=0.3, **query)
        except EverOSError as error:
            if error.status != 422:
                raise
            found = await self._read("search", scope, method="keyword", **query)
        return _episodes(found)

    async def _write(self, operation: str, scope: Scope, **fields: Any) -> dict[str, Any]:
        return await self._post(operation, scope, fields, _WRITE_SECONDS)

    async def _read(self, operation: str, scope: Scope, **fields: Any) -> dict[str, Any]:
        """After a 500 the next request on that connection can fail, so reads are tried twice."""
        fields["user_id"] = scope.user
        try:
            return await self._post(operation, scope, fields, _READ_SECONDS)
        except EverOSError as error:
            if error.status:
                raise
            return await self._post(operation, scope, fields, _READ_SECONDS)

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
        unusable = status in _ADVICE and (operation, status) != ("delete", 404)
        metrics.EVEROS_UP.set(int(status < 500 and not unusable))
        if data is None:
            raise EverOSError(f"{where}: {_ADVICE.get(status, f'HTTP {status}')}", status)
        return data


def everos_client(settings: Settings) -> EverOS | None:
    """A key with no address means the cloud."""
    key = settings.everos_key.get_secret_value().strip() if settings.everos_key else ""
    url = settings.everos_url or (_CLOUD if key else None)
    return EverOS(str(url), key) if url else None


def _items(holder: Any, key: str) -> list[dict[str, Any]]:
    """What comes back is a model's unchecked output: any part may be missing or of any type."""
    found = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _text(item: dict[str, Any], *keys: str) -> str:
    text = next((item[key] for key in keys if isinstance(item.get(key), str) and item[key]), "")
    return " ".join(text.encode(errors="ignore").decode().split())


def _episodes(data: dict[str, Any]) -> list[str]:
    return [
        clip(f"{_text(episode, 'timestamp')[:10]} {text}".strip(), 600)
        for episode in _items(data, "episodes")
        if (text := _text(episode, "episode", "summary"))
    ]


def _profile(data: dict[str, Any]) -> str:
    lines = [
        _text(item, "description")
        for profile in _items(data, "profiles")
        for group in ("explicit_info", "implicit_traits")
        for item in _items(profile.get("profile_data"), group)
    ]
    return clip("; ".join(filter(None, lines)), 800)
