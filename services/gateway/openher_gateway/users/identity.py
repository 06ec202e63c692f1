"""Whose token this is: one of ours, or one from the operator's identity provider."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import structlog
from cachetools import TTLCache

from openher_contracts.base import digest
from openher_gateway.problems import Problem
from openher_runtime.errors import Unavailable
from openher_runtime.settings import Settings
from openher_runtime.tokens import MALFORMED, BadToken, Holder, Tokens, verified

_CLOCK_SKEW = 5
_FETCH_SECONDS, _REST_SECONDS = 3, 30
FRESH_SECONDS, _KNOWN_SECONDS = 300.0, 6 * 3600

log = structlog.get_logger()


class Identities:
    def __init__(self, settings: Settings) -> None:
        self._ours, self._settings = Tokens.of(settings), settings
        url = settings.jwks_url
        self._keys = (
            jwt.PyJWKClient(str(url), lifespan=FRESH_SECONDS, timeout=_FETCH_SECONDS)
            if url
            else None
        )
        self._thread = ThreadPoolExecutor(1, "jwks")  # a slow provider holds up nothing else
        self._known: TTLCache[str, jwt.PyJWK] = TTLCache(64, _KNOWN_SECONDS)
        self._resting_until = 0.0

    async def holder(self, token: str) -> Holder:
        """With the digest by which they are known from here on."""
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, ValueError):
            raise Problem("unauthorized", MALFORMED) from None
        try:
            if self._keys and not str(header.get("alg")).startswith("HS"):
                holder = await self._theirs(self._keys, token, str(header.get("kid")))
            else:
                holder = self._ours.holder(token)
        except BadToken as error:
            raise Problem("unauthorized", str(error)) from None
        return holder._replace(name=digest(holder.name))

    async def _theirs(self, keys: jwt.PyJWKClient, token: str, key_id: str) -> Holder:
        """The key decides the algorithm. The prefix keeps their users apart from ours."""
        key = await self._key(keys, key_id)
        expected = {"issuer": self._settings.jwt_issuer, "audience": self._settings.jwt_audience}
        holder = verified(token, key, key.algorithm_name, leeway=_CLOCK_SKEW, **expected)
        return holder._replace(name=f"idp:{holder.name}")

    async def _key(self, keys: jwt.PyJWKClient, key_id: str) -> jwt.PyJWK:
        """While the provider is down, a key that it lately published still counts."""
        known = self._known.get(key_id)
        if known and time.monotonic() < self._resting_until:
            return known
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_FETCH_SECONDS + 1):
                key = await loop.run_in_executor(self._thread, keys.get_signing_key, key_id)
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError, OSError) as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            if known is None:
                raise Unavailable("the identity provider's keys cannot be read") from None
            log.warning("the identity provider is down", exc_info=error)
            return known
        except jwt.PyJWKClientError:
            self._known.pop(key_id, None)
            raise BadToken("The identity provider has no key for this token.") from None
        self._known[key_id] = key
        return key
