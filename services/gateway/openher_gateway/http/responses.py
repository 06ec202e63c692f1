"""Responses for files and for large JSON."""

import io
from collections.abc import AsyncIterator, Iterator
from typing import IO

from fastapi import Response
from fastapi.responses import StreamingResponse

_NEVER_RUN = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
_ROWS_PER_CHUNK = 50
_CHUNK_BYTES = 256 * 2**10


def untrusted_file(data: bytes, content_type: str, headers: dict[str, str]) -> Response:
    """Send a file that a browser will not run, whatever it holds."""
    return Response(data, media_type=content_type, headers=_NEVER_RUN | headers)


def json_list(key: str, rows: list[bytes]) -> StreamingResponse:
    """Send `{key: [rows]}`. The rows can come to 100 MB, so they are never joined whole."""
    opening = f'{{"{key}":['.encode()
    closing = b"]}"

    async def chunks() -> AsyncIterator[bytes]:
        yield opening
        for start in range(0, len(rows), _ROWS_PER_CHUNK):
            comma = b"," if start else b""
            yield comma + b",".join(rows[start : start + _ROWS_PER_CHUNK])
        yield closing

    commas = max(len(rows) - 1, 0)
    length = len(opening) + sum(map(len, rows)) + commas + len(closing)
    headers = {"Content-Length": str(length)}
    return StreamingResponse(chunks(), headers=headers, media_type="application/json")


def json_file(file: IO[bytes]) -> StreamingResponse:
    """Send a file of JSON, then close it."""

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk

    length = file.seek(0, io.SEEK_END)
    headers = {"Content-Length": str(length)}
    return StreamingResponse(chunks(), headers=headers, media_type="application/json")
