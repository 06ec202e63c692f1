"""Answers every failed request with `application/problem+json`."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from openher_gateway.problems import Problem
from openher_runtime.errors import Declined, Unavailable

_MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    "unauthorized": 401,
    "unknown_persona": 404,
    "minor": 403,
    "confirm_age": 403,
    "unsupported_media": 415,
    "not_found": 404,
    "request_timeout": 408,
    "conflict": 409,
    "id_taken": 409,
    "message_too_long": 413,
    "too_large": 413,
    "empty_message": 422,
    "invalid": 422,
    "model_overflow": 413,
    "model_refused": 422,
    "rate_limited": 429,
    "busy": 503,
    "internal": 503,
    "model_busy": 503,
    "model_loading": 503,
    "unavailable": 503,
    "model_timeout": 504,
    "turn_timeout": 504,
}
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "60"},
    503: {"Retry-After": "2"},
}


class ProblemDetails(BaseModel):
    """RFC 9457."""

    title: str
    status: int
    detail: str
    code: str
    retryable: bool


_CONTENT = {_MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {  # for the OpenAPI document
    "4XX": {"description": "The request is at fault.", "content": _CONTENT},
    "5XX": {"description": "The service, or its model, is at fault.", "content": _CONTENT},
}


def problem_response(problem: Problem, status: int | None = None) -> JSONResponse:
    """Render a problem. Unless a `status` is given, its code decides."""
    error = problem.frame
    status = status or _STATUSES.get(error.code, 502)
    body = ProblemDetails(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=error.message,
        code=error.code,
        retryable=error.retryable,
    )
    return JSONResponse(body.model_dump(), status, _HEADERS_BY_STATUS.get(status), _MEDIA_TYPE)


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    @app.exception_handler(Unavailable)
    async def on_problem(_: Request, error: Problem | Unavailable) -> JSONResponse:
        return problem_response(Problem.of(error))

    @app.exception_handler(Declined)
    async def on_declined(_: Request, error: Declined) -> JSONResponse:
        return problem_response(Problem(error.code, str(error)))

    @app.exception_handler(RequestValidationError)
    async def on_invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem_response(_validation_problem(error))

    @app.exception_handler(HTTPException)
    async def on_http_error(_: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, UnicodeDecodeError):
            return problem_response(Problem("invalid", "The body is not UTF-8 text."))
        status = HTTPStatus(error.status_code)
        code = "too_large" if status == 413 else status.name.lower()
        response = problem_response(Problem(code, error.detail), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def on_unexpected(_: Request, __: Exception) -> JSONResponse:
        problem = Problem("internal", "Something broke. The server's log says where.")
        return problem_response(problem, 500)


def _validation_problem(error: RequestValidationError) -> Problem:
    if isinstance(error.body, bytes):
        return Problem("invalid", "Send JSON, with `Content-Type: application/json`.")
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        cause = f"{first['ctx']['error']}, at character {first['loc'][-1]}"
        return Problem("invalid", f"The body is not valid JSON: {cause}.")
    return Problem.invalid(error.errors())
