"""Marks what she sends as synthetic, inside the file."""

import io
import struct
import wave

from openher_models.media.pictures import shrink
from openher_runtime.errors import Unavailable

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
_LONGEST_SIDE = 2048
_XMP = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
 Iptc4xmpExt:DigitalSourceType="{SOURCE_TYPE}"/></rdf:RDF></x:xmpmeta>"""


def wav(pcm: bytes, rate: int) -> bytes:
    """A WAV file of 16-bit mono samples, with the mark as its comment."""
    if len(pcm) < rate // 10:
        raise Unavailable("the voice made no sound")
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(pcm[: len(pcm) // 2 * 2])
    comment = f"AI-generated voice; {SOURCE_TYPE}\0".encode()
    if len(comment) % 2:  # a chunk's length must be even
        comment += b"\0"
    info = b"INFOICMT" + struct.pack("<I", len(comment)) + comment
    body = file.getvalue()[8:] + b"LIST" + struct.pack("<I", len(info)) + info
    return b"RIFF" + struct.pack("<I", len(body)) + body


def jpeg(picture: bytes) -> bytes:
    """The picture as a JPEG: upright, opaque, and with the mark as its only metadata."""
    return shrink(picture, side=_LONGEST_SIDE, quality=88, xmp=_XMP)
