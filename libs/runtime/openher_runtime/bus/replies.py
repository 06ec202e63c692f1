"""How a request's answer, or the reason that it has none, crosses the bus."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import structlog
from faststream import BaseMiddleware, Response, StreamMessage

from openher_runtime.errors import Declined, Unavailable, UnreadableState

CallNext = Callable[[Any], Awaitable[Any]]

log = structlog.get_logger()


class ReplyMiddleware(BaseMiddleware[Any, Any]):
    """Reply with the handler's answer as JSON, or with its error in the `Error` header."""

    async def consume_scope(self, call_next: CallNext, msg: StreamMessage[Any]) -> Response:
        try:
            answer = await call_next(msg)
        except Declined as declined:
            return Response(str(declined).encode(), headers={"Error": declined.code})
        except Exception as error:
            log.warning("query failed", query=self.msg.subject.removeprefix("ask."), exc_info=error)
            code = "unreadable" if isinstance(error, UnreadableState) else "failed"
            return Response(b"", headers={"Error": code})
        return Response(answer.model_dump_json().encode())


def raise_if_error(service: str, headers: Mapping[str, str], body: bytes) -> None:
    """Raise, for the service that asked, the error that a reply stands for."""
    match headers.get("Error"):
        case None:
            return
        case "failed":
            raise Unavailable(f"the {service} service could not read or save its state")
        case "unreadable":
            raise UnreadableState(f"the {service} service could not read its state")
        case code:
            raise Declined(code, body.decode())
