"""The program behind `pictures.shrink`: a picture on standard input, a JPEG on standard output.

It starts once for each picture, so it imports nothing but Pillow.
"""

import io
import math
import resource
import signal
import sys
import warnings
from contextlib import suppress

from PIL import ExifTags, Image, ImageChops, ImageOps, ImageStat
from PIL.JpegImagePlugin import JpegImageFile

# Exit statuses.
TOO_LARGE = 3
UNREADABLE = 4
OUT_OF_TIME = -signal.SIGPROF

_MAX_BYTES = 250_000_000
_HEADER_SECONDS = 0.5  # of CPU
_DECODING_SECONDS = 5
# What fits in `_MAX_BYTES`. A JPEG is decoded at reduced size, and a WebP is held four times.
_MAX_MEGAPIXELS = {"JPEG": 64, "PNG": 40, "GIF": 40, "WebP": 12.6}
_MAX_SIDE = 65_535
_MAX_PROGRESSIVE_SAMPLES = 100_000_000
_MAX_SCANS = 64  # encoders write about ten, and each is a pass over the whole picture
_STRIP_PIXELS = 500_000
_BACKDROPS = (255, 0, 128)  # greys, best first
_LEAST_CONTRAST = 64


class TooLarge(Exception):
    """The message names the limit."""


class Unreadable(Exception):
    """It is damaged, or not a picture."""


def main(side: int, quality: int, xmp: str) -> int:
    """Convert the picture and return the exit status."""
    with suppress(ValueError, OSError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
    warnings.simplefilter("ignore")
    try:
        signal.setitimer(signal.ITIMER_PROF, _HEADER_SECONDS)  # its signal ends the process
        source = open_checked(sys.stdin.buffer.read())
        signal.setitimer(signal.ITIMER_PROF, _DECODING_SECONDS)
        picture = _opaque(scaled_down(source, side))
    except TooLarge as error:
        print(error, end="")
        return TOO_LARGE
    except (MemoryError, Image.DecompressionBombError):
        print("This picture has too many pixels to decode.", end="")
        return TOO_LARGE
    except Exception:  # Pillow's parsers raise errors of many kinds
        return UNREADABLE
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality, xmp=xmp.encode())
    sys.stdout.buffer.write(file.getvalue())
    return 0


def open_checked(data: bytes) -> Image.Image:
    """Read the header, and refuse what would be costly before any of it is decoded."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        _check_size("WebP", *_webp_size(data))
        return Image.open(io.BytesIO(data), formats=["WEBP"])
    image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "GIF"])
    if not isinstance(image, JpegImageFile):
        _check_size(str(image.format), *image.size)
        return image
    _check_size("JPEG", *image.size)
    if image.info.get("progressive"):
        _check_progressive(image, scans=data.count(b"\xff\xda"))
    return image


def _webp_size(data: bytes) -> tuple[int, int]:
    """Read width and height from the header. Pillow would first allocate two whole canvases."""

    def bits(offset: int, skip: int, count: int) -> int:
        word = int.from_bytes(data[offset : offset + 4], "little")
        return (word >> skip) & ((1 << count) - 1)

    match data[12:16]:
        case b"VP8X":
            return bits(24, 0, 24) + 1, bits(27, 0, 24) + 1
        case b"VP8L":
            return bits(21, 0, 14) + 1, bits(21, 14, 14) + 1
        case b"VP8 ":
            return bits(26, 0, 14), bits(28, 0, 14)
    raise Unreadable


def _check_size(kind: str, width: int, height: int) -> None:
    if width * height > _MAX_MEGAPIXELS[kind] * 1e6:
        raise TooLarge(f"The limit for a {kind} picture is {_MAX_MEGAPIXELS[kind]} megapixels.")
    if max(width, height) > _MAX_SIDE:
        raise TooLarge(f"The limit is {_MAX_SIDE:,} pixels a side.")


def _check_progressive(image: JpegImageFile, scans: int) -> None:
    """A progressive JPEG is held whole while it is decoded, however small the result."""
    shares = [across * down for _, across, down, _ in image.layer]
    samples = image.width * image.height * sum(shares) / max(shares)
    if samples > _MAX_PROGRESSIVE_SAMPLES or scans > _MAX_SCANS:
        raise TooLarge("This progressive JPEG is too costly to decode. Save it as a baseline JPEG.")


def scaled_down(source: Image.Image, side: int) -> Image.Image:
    """Return it upright, as RGBA within `side`. It goes in strips, so it is never copied whole."""
    scale = side / max(source.size)
    source.draft("RGB", (math.ceil(source.width * scale), math.ceil(source.height * scale)))
    width, height = source.size
    factor = max(max(width, height) // side, 1)
    rows = factor * math.ceil(_STRIP_PIXELS / width / factor)
    source.load()
    small = Image.new("RGBA", (math.ceil(width / factor), math.ceil(height / factor)))
    for top in range(0, height, rows):
        strip = source.crop((0, top, width, min(top + rows, height)))
        small.paste(_rgba(strip).reduce(factor), (0, top // factor))
    orientation = ExifTags.Base.Orientation
    small.getexif()[orientation] = source.getexif().get(orientation, 1)
    source.close()
    small.thumbnail((side, side))
    ImageOps.exif_transpose(small, in_place=True)
    return small


def _rgba(image: Image.Image) -> Image.Image:
    """Convert to RGBA. Pillow alone would clip 16-bit greys, where they must be scaled."""
    if not image.mode.startswith("I"):
        return image.convert("RGBA")
    levels = image.convert("I")
    grey = levels.point(lambda level: level / 257).convert("L")
    if (clear := image.info.get("transparency")) is not None:
        grey.putalpha(levels.point([255] * clear + [0] + [255] * (65_535 - clear), "L"))
    return grey.convert("RGBA")


def _opaque(image: Image.Image) -> Image.Image:
    """Lay it on the backdrop against which the least of it disappears."""
    tones = image.convert("L")
    alpha = image.getchannel("A")

    def lost_against(backdrop: int) -> float:
        alike = tones.point(lambda tone: 255 if abs(tone - backdrop) < _LEAST_CONTRAST else 0)
        return ImageStat.Stat(ImageChops.multiply(alike, alpha)).sum[0]

    grey = min(_BACKDROPS, key=lost_against)
    result = Image.new("RGB", image.size, (grey, grey, grey))
    result.paste(image, mask=alpha)
    return result


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))
