"""Opens a card's picture, which is untrusted: its size is checked before any pixel is decoded."""

import io
import warnings
from collections.abc import Iterator

from PIL import Image, UnidentifiedImageError

from openher_models.media.decoding import TooLarge, Unreadable, open_checked, scaled_down

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_MAX_MEGAPIXELS = 32
_MAX_SIDE = 16_384
_MAX_CHUNKS = 50_000
_PORTRAIT_SIDE = 1024
_PIXEL_CHUNKS = (b"PLTE", b"tRNS", b"IDAT", b"IEND")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_CARD_KEYS = (b"chara\0", b"ccv3\0")


def open_picture(data: bytes) -> Image.Image:
    """The picture, not yet decoded. A PNG's card is in its `info`. Too large is a `ValueError`."""
    too_large = (
        f"its picture is over the limit of {_MAX_MEGAPIXELS} megapixels, or {_MAX_SIDE:,} pixels "
        "a side, or is too costly to decode; export the card with a smaller PNG"
    )
    if data.startswith(PNG_SIGNATURE):
        data = _stripped(data)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = open_checked(data)
    except (TooLarge, Image.DecompressionBombError):
        raise ValueError(too_large) from None
    except (Unreadable, UnidentifiedImageError):
        raise OSError("its picture is damaged; download it again") from None
    if image.width * image.height > _MAX_MEGAPIXELS * 1e6 or max(image.size) > _MAX_SIDE:
        raise ValueError(too_large)
    return image


def portrait(data: bytes) -> bytes | None:
    """A small PNG with no metadata, or `None` if there is no picture that can be read."""
    try:
        image = scaled_down(open_picture(data), _PORTRAIT_SIDE)
    except (OSError, SyntaxError):  # Pillow raises the second for damaged metadata
        return None
    saved = io.BytesIO()
    image.save(saved, "PNG")
    return saved.getvalue()


def _stripped(png: bytes) -> bytes:
    """A PNG of the first frame alone, with the card's text moved before the pixels.

    To reach text that follows the pixels, Pillow would unpack every frame and chunk on the way.
    """
    header = b""
    cards: dict[bytes, bytes] = {}
    pixels: list[bytes] = []
    for kind, chunk in _chunks(png):
        if kind == b"IHDR":
            header = chunk
        elif kind in _PIXEL_CHUNKS:
            pixels.append(chunk)
        elif kind in _TEXT_CHUNKS:
            cards |= {key: chunk for key in _CARD_KEYS if chunk[8:14].lower().startswith(key)}
    return b"".join([PNG_SIGNATURE, header, *cards.values(), *pixels])


def _chunks(png: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's type, and the whole chunk: length, type, data and checksum."""
    start = len(PNG_SIGNATURE)
    for _ in range(_MAX_CHUNKS):
        end = start + 12 + int.from_bytes(png[start : start + 4])
        kind = png[start + 4 : start + 8]
        yield kind, png[start:end]
        if kind == b"IEND" or end >= len(png):
            return
        start = end
    raise ValueError(f"its picture has more than the limit of {_MAX_CHUNKS:,} chunks")
