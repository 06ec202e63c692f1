"""Signs users in, with one of our tokens or one from the operator's identity provider."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import structlog
from cachetools import TTLCache

from openher_contracts.base import digest
from openher_gateway.problems import Problem
from openher_runtime.errors import Unavailable
from openher_runtime.tokens import MALFORMED, BadToken, Holder, Tokens, verified

_CLOCK_SKEW_SECONDS = 5
_FETCH_SECONDS = 3
_RETRY_SECONDS = 30
_KEY_MEMORY_SECONDS = 6 * 3600

log = structlog.get_logger()


class IdentityProvider:
    """Verifies the operator's tokens, against the keys that are published at `jwks_url`."""

    def __init__(
        self, jwks_url: str, *, issuer: str | None, audience: str | None, cache_seconds: float = 300
    ) -> None:
        self._issuer = issuer
        self._audience = audience
        self._client = jwt.PyJWKClient(jwks_url, lifespan=cache_seconds, timeout=_FETCH_SECONDS)
        self._thread = ThreadPoolExecutor(1, "jwks")  # a slow provider holds up nothing else
        self._known_keys: TTLCache[str, jwt.PyJWK] = TTLCache(64, _KEY_MEMORY_SECONDS)
        self._retry_at = 0.0

    async def holder(self, token: str, key_id: str) -> Holder:
        """Return who holds the token, with a prefix that keeps their users apart from ours."""
        key = await self._key(key_id)
        holder = verified(
            token,
            key,
            key.algorithm_name,  # never the one that the token names
            leeway=_CLOCK_SKEW_SECONDS,
            issuer=self._issuer,
            audience=self._audience,
        )
        return holder._replace(name=f"idp:{holder.name}")

    async def _key(self, key_id: str) -> jwt.PyJWK:
        """Fetch a key. While the provider is down, one that it lately published still counts."""
        known = self._known_keys.get(key_id)
        if known and time.monotonic() < self._retry_at:
            return known
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_FETCH_SECONDS + 1):
                key = await loop.run_in_executor(self._thread, self._client.get_signing_key, key_id)
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError, OSError) as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            if known is None:
                raise Unavailable("the identity provider's keys cannot be read") from None
            log.warning("the identity provider is down", exc_info=error)
            return known
        except jwt.PyJWKClientError:
            self._known_keys.pop(key_id, None)
            raise BadToken("The identity provider has no key for this token.") from None
        self._known_keys[key_id] = key
        return key


class Identities:
    def __init__(self, tokens: Tokens, provider: IdentityProvider | None) -> None:
        self._tokens = tokens
        self._provider = provider

    async def sign_in(self, token: str) -> Holder:
        """Return the token's holder, named by the digest that stands for them from here on."""
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, ValueError):
            raise Problem("unauthorized", MALFORMED) from None
        uses_shared_secret = str(header.get("alg")).startswith("HS")  # as only our tokens do
        try:
            if self._provider and not uses_shared_secret:
                holder = await self._provider.holder(token, str(header.get("kid")))
            else:
                holder = self._tokens.holder(token)
        except BadToken as error:
            raise Problem("unauthorized", str(error)) from None
        return holder._replace(name=digest(holder.name))
