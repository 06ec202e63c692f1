"""Signs in each `/v1` request before its body is read, and runs it within its user's share."""

import asyncio
import re
from contextlib import suppress

from fastapi.security.utils import get_authorization_scheme_param
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openher_contracts.messages import MAX_MESSAGE_CHARACTERS
from openher_gateway.fairness import Job, JobKind, JobQueue, Shares
from openher_gateway.http.errors import problem_response
from openher_gateway.problems import Problem
from openher_gateway.users.identity import Identities
from openher_runtime.errors import Unavailable

MAX_UPLOAD_BYTES = 10 * 2**20
MAX_MESSAGE_BYTES = 256 * 2**10  # the longest message fits, with every character escaped
MAX_REQUESTS = 200  # open at once, for each user and kind
MAX_UPLOADS = 50  # the same, for the kinds that have large bodies
STALL_SECONDS = 20
_UPLOADS: set[JobKind] = {"media", "transfer"}
_BYTES_PER_VALUE = 100  # of JSON, once parsed
_MAX_PARSED_BYTES = 150e6
_PIECE_BYTES = 64 * 2**10
_KINDS: dict[JobKind, str] = {
    "transfer": r"POST /v1/beings/[^/]+/history(/.*)?|GET /v1/me/export",
    "media": r"POST /v1/beings/[^/]+/media/?",
    "message": r"(POST|PATCH) /v1/beings/[^/]+/(messages|regenerate)(/.*)?",
    "read": r"(GET|HEAD) .*",
}
_UNREAD = "This message was not read. If you are in crisis, find a free line at findahelpline.com."


def kind_of(method: str, path: str) -> JobKind:
    """Return which of its user's queues a request joins."""
    for kind, pattern in _KINDS.items():
        if re.fullmatch(pattern, f"{method} {path}", re.DOTALL):
            return kind
    return "change"


def message_too_long() -> Problem:
    limit = f"{MAX_MESSAGE_CHARACTERS:,}"
    return Problem("message_too_long", f"text: longer than the limit of {limit} characters")


class RequestLimits:
    """ASGI middleware. It leaves the `user` and the `job` in `request.state`."""

    def __init__(self, app: ASGIApp, identities: Identities, shares: Shares) -> None:
        self._app = app
        self._identities = identities
        self._shares = shares

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1/"):
            return await self._app(scope, receive, send)
        try:
            with suppress(ClientDisconnect):
                await self._handle(scope, receive, send)
        except (Problem, Unavailable) as error:
            response = problem_response(Problem.of(error))
            await response(scope, receive, send)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        user = await self._sign_in(headers)
        scope.setdefault("state", {})["user"] = user
        share = self._shares.of(user)
        kind = kind_of(scope["method"], scope["path"])
        queue = share.queue(kind)
        declared = int(headers.get("content-length", 0))
        try:
            _check_room(kind, queue.requests)
            _check_size(kind, declared)
            queue.requests += 1
            try:
                await self._run(kind, queue, scope, receive, send)
            finally:
                queue.requests -= 1
        except Problem:
            await share.throttle_refusal(declared)  # the server still reads the body, to drop it
            raise

    async def _sign_in(self, headers: Headers) -> str:
        scheme, token = get_authorization_scheme_param(headers.get("authorization"))
        if scheme.lower() != "bearer" or not token:
            raise Problem("unauthorized", "Send the header `Authorization: Bearer TOKEN`.")
        holder = await self._identities.sign_in(token)
        return holder.name

    async def _run(
        self, kind: JobKind, queue: JobQueue, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Run the request as a job.

        A small body is read first, so that a slow one blocks nothing. An upload waits unread.
        """
        body = b"" if kind in _UPLOADS else await _read_body(kind, receive)
        async with queue.job() as job:
            if kind in _UPLOADS:
                with job.untimed():
                    body = await _read_body(kind, receive)
            queue.throttle.charge(size=len(body))
            job.hold(len(body) if kind == "media" else _parsed_size(body))
            scope["state"]["job"] = job
            await self._respond(job, scope, _replaying(body, receive), send)

    async def _respond(self, job: Job, scope: Scope, receive: Receive, send: Send) -> None:
        """Run the app, and give up on a client that stops reading its response.

        That is sent in pieces, or the server would buffer it all.
        """
        deadline = asyncio.timeout(None)

        async def send_in_pieces(message: Message) -> None:
            if message["type"] == "http.response.start":
                job.hold(int(Headers(scope=message).get("content-length", 0)))
                job.finish()
            body = message.get("body", b"")
            if len(body) <= _PIECE_BYTES:
                return await send_piece(message)
            *starts, last_start = range(0, len(body), _PIECE_BYTES)
            for start in starts:
                piece = body[start : start + _PIECE_BYTES]
                await send_piece({**message, "body": piece, "more_body": True})
                await asyncio.sleep(0)
            await send_piece({**message, "body": body[last_start:]})

        async def send_piece(message: Message) -> None:
            deadline.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
            await send(message)
            if not deadline.expired():
                deadline.reschedule(None)

        try:
            async with deadline:
                await self._app(scope, receive, send_in_pieces)
        except TimeoutError:
            if not deadline.expired():
                raise


def _check_room(kind: JobKind, requests: int) -> None:
    limit = MAX_UPLOADS if kind in _UPLOADS else MAX_REQUESTS
    if requests >= limit:
        reason = f"The limit is {limit} requests of this kind at once."
        if kind in ("message", "media"):  # it cannot be screened
            reason = f"{reason} {_UNREAD}"
        raise Problem("rate_limited", reason, retryable=True)


def _check_size(kind: JobKind, size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise Problem("too_large", "The limit is 10 MB a request.")
    if size > MAX_MESSAGE_BYTES and kind == "message":
        raise message_too_long()
    if size > MAX_MESSAGE_BYTES and kind not in _UPLOADS:
        raise Problem("too_large", "The limit for this request is 256 KB.")


async def _read_body(kind: JobKind, receive: Receive) -> bytes:
    body = bytearray()
    while True:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            reason = f"No more of the body came for {STALL_SECONDS} s."
            raise Problem("request_timeout", reason, retryable=True) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message["body"]
        _check_size(kind, len(body))
        if not message.get("more_body"):
            return bytes(body)


def _parsed_size(body: bytes) -> int:
    """Estimate the memory that JSON takes once parsed: for `[[],[],…]`, many times its length."""
    values = body.count(b",") + body.count(b"[") + body.count(b"{")
    size = len(body) + _BYTES_PER_VALUE * values
    if size > _MAX_PARSED_BYTES:
        raise Problem("too_large", "This holds too many values. Send it in parts.")
    return size


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that gives the app the body which was already read."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
