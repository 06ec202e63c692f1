"""Small files that unpack to gigabytes, read in a process that has little memory."""

import base64
import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest

from openher_personas.soul import read_soul
from tests.support.pictures import flat_jpeg, flat_webp, png_chunk, with_scans

CARD = b'{"name": "Wren", "description": "A pilot."}'
READER = """
import json, resource, sys
from pathlib import Path
from openher_cli.personas import authoring
from openher_personas.cards import conversion, reading
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings, load
from openher_personas.soul import read_soul
import psutil

cap = psutil.Process().memory_info().vms + 150 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for line in sys.stdin:
    file = Path(line.strip())
    try:
        if file.name == "SOUL.md":
            read_soul(file)
        else:
            settings = load(Settings, data_dir=file.parent)
            authoring.save_card_as_persona(settings, file, id=None, age=None, to=file.parent)
        outcome = "accepted"
    except Exception as error:
        outcome = str(error) if isinstance(error, SetupError) else repr(error)
    print(json.dumps(outcome), file=sys.stderr, flush=True)
"""


@pytest.fixture(scope="module")
def read():
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", READER], text=True, **pipes) as reader:

        def read(file, data):
            file.write_bytes(data)
            print(file, file=reader.stdin, flush=True)
            return json.loads(reader.stderr.readline())

        yield read
        reader.kill()


def soul(*lines):
    return "\n".join(["---", "name: Wren", *lines, "---"]).encode()


def many(item, times):
    return f"[{', '.join([item] * times)}]"


def merges():
    doubled = (f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}" for n in range(40))
    return soul("m0: &m0 {a: b}", *doubled)


SOULS = {
    "lists of lists": (
        lambda: soul(
            f"a: &a {many('x', 500)}", f"b: &b {many('*a', 500)}", f"c: {many('*b', 500)}"
        ),
        "SOUL.md:4: with any aliases (*name) written out, it is over the limit",
    ),
    "a long text many times": (
        lambda: soul(f"a: &a ' {'x' * 900_000}'", f"tags: {many('*a', 500)}"),
        "aliases",
    ),
    "merges": (merges, "aliases"),
    "a cycle": (lambda: soul(f"a: &a {many('*a', 500)}"), "inside its own anchor"),
    "nesting": (lambda: soul("a: " + "[" * 400_000 + "]" * 400_000), "nest"),
    "less nesting": (lambda: soul("a: " + "[" * 60 + "]" * 60), "50 levels deep"),
    "keys": (lambda: soul(*(f"k{n}: v" for n in range(90_000))), "20,000 values"),
    "base 60": (lambda: soul("age: !!int 1" + ":1" * 400_000), "age: "),
}


@pytest.mark.parametrize("kind", SOULS)
def test_a_soul_file_that_explodes_is_refused_with_its_cause(read, tmp_path, kind):
    make, cause = SOULS[kind]
    assert cause in read(tmp_path / "SOUL.md", make())


def test_aliases_in_moderation_work(tmp_path):
    (file := tmp_path / "SOUL.md").write_bytes(
        soul("tags: {en: &t [dry], zh: *t}", "age: !!int 31")
    )
    persona = read_soul(file).persona
    assert (persona.tags, persona.age) == ({"en": ("dry",), "zh": ("dry",)}, 31)


def png(width, height, extra=b""):
    """Black, at one bit a pixel, with a card after its pixels."""
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    pixels = png_chunk(b"IDAT", zlib.compress(bytes((1 + (width + 7) // 8) * height), 1))
    card = png_chunk(b"tEXt", b"chara\0" + base64.b64encode(CARD))
    return b"\x89PNG\r\n\x1a\n" + header + extra + pixels + card + png_chunk(b"IEND", b"")


def charx(files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return saved.getvalue()


def understated(method, megabytes):
    """An archive that says that its card.json is 100 bytes."""
    with zipfile.ZipFile(saved := io.BytesIO(), "w", method, compresslevel=1) as archive:
        with archive.open("card.json", "w") as part:
            for _ in range(megabytes):
                part.write(bytes(2**20))
        archive.getinfo("card.json").file_size = 100
    return saved.getvalue()


def card(**fields):
    return json.dumps({"name": "Wren", "description": "A pilot."} | fields).encode()


def with_icon(picture):
    assets = [{"type": "icon", "uri": "embeded://face.png"}]
    return charx({"card.json": card(assets=assets), "face.png": picture})


def lore(entries):
    return card(character_book={"entries": entries})


CARDS = {
    "deflate": (lambda: understated(zipfile.ZIP_DEFLATED, 200), "larger than the archive says"),
    "bzip2": (lambda: understated(zipfile.ZIP_BZIP2, 1), "not compressed with Deflate"),
    "files": (lambda: charx(dict.fromkeys(map(str, range(10_001)), "")), "10,000 files"),
    "196 megapixels": (lambda: png(14_000, 14_000), "32 megapixels"),
    "100 megapixels": (lambda: png(10_000, 10_000), "32 megapixels"),
    "a thin picture": (lambda: png(1, 30_000_000), "pixels a side"),
    "an icon": (lambda: with_icon(png(9000, 9000)), "32 megapixels"),
    "a WebP icon": (lambda: with_icon(flat_webp(5600, 5600)), "too costly"),
    "scans": (
        lambda: with_icon(with_scans(flat_jpeg(2000, 2000, progressive=True), 999)),
        "too costly",
    ),
    "chunks": (lambda: png(1, 1, png_chunk(b"prVt", b"") * 2_000_000), "50,000 chunks"),
    "values": (lambda: card(extensions={"a": [{}] * 2_000_000}), "500,000 values"),
    "entries": (lambda: lore([{}] * 200_000), "at most 10000 items"),
    "macros": (lambda: card(name="W" * 80, description="<bot>" * 200_000), "limit of 1 MB"),
    "keys": (lambda: lore([{"keys": ["k"] * 100, "content": "x"}] * 300), "20,000 values"),
}


@pytest.mark.parametrize("kind", CARDS)
def test_a_card_that_explodes_is_refused_with_its_cause_and_leaves_nothing(read, tmp_path, kind):
    make, cause = CARDS[kind]
    assert cause in read(tmp_path / "card", make())
    assert [file.name for file in tmp_path.iterdir()] == ["card"]


def test_what_a_card_does_not_need_is_never_unpacked(read, tmp_path):
    padding = png_chunk(b"zTXt", b"note\0\0" + zlib.compress(bytes(10**6))) * 1000
    assert read(tmp_path / "card", png(8, 8, padding)) == "accepted"
    assert (tmp_path / "wren" / "portrait.png").exists()


def test_a_macro_that_never_closes_is_plain_text(read, tmp_path):
    text = "{{" + "a" * 500_000
    assert read(tmp_path / "card", card(description=text)) == "accepted"
    assert read_soul(tmp_path / "wren" / "SOUL.md").persona.story == text
