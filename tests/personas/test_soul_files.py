from pathlib import Path
from typing import get_args

import pytest

from openher_contracts.persona import Moment
from openher_personas.catalog import load_personas
from openher_personas.soul import BrokenSoul, read_soul
from openher_runtime.settings import Settings, load
from tests.support.system import running_system

# In the original project's form: no seed, no text, comments, and keys that we do not know.
SOUL = """---
# identity
name: Wren
age: 31
lang: en
tags: [dry, kind]
bio:
  en: >
    Mends clocks.
  zh: 修钟表。
genome_seed:
  drive_baseline:
    play: 0.9   # 🎭
---"""


def write(folder, text, name="wren/SOUL.md"):
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def test_the_ten_are_complete_adults(personas):
    for persona in personas.values():
        assert persona.age >= 18
        assert all([persona.story, persona.manner, persona.appearance, persona.voice, persona.seed])
        assert {example.moment for example in persona.examples} == set(get_args(Moment))


@pytest.mark.parametrize(
    "saved",
    [
        SOUL,
        "\ufeff\r\n\r\n" + SOUL.replace("\n", "\r\n") + "  \r\n",
        SOUL.replace("name:", "Name:").replace("play:", "PLAY:").replace("31", '"31"\nmbti:'),
        SOUL.replace("  ", "\xa0\xa0").replace(": ", ":\xa0").replace("0.9\xa0\xa0", "0.9"),
        SOUL.replace("Wren", "“Wren”").replace("dry", "‘dry’").replace("31", "031"),
    ],
)
def test_a_soul_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    persona, warnings = read_soul(write(tmp_path, saved, "Wren/SOUL.md"))

    assert (persona.id, persona.name, persona.age, warnings) == ("wren", "Wren", 31, [])
    assert (persona.summary, persona.tags) == ("Mends clocks.", {"en": ("dry", "kind")})
    assert persona.genome_seed.drive_baseline.values() == [0.5, 0.5, 0.5, 0.5, 0.9]
    assert persona.birth_seed == 2984493804  # from her id, the same in every process


@pytest.mark.parametrize(
    ("text", "report"),
    [
        (SOUL.replace("0.9", "9"), ":13: genome_seed.drive_baseline.play: it must be less than"),
        (SOUL.replace("0.9", "0,9"), ":13: genome_seed.drive_baseline.play: it must be a number"),
        (SOUL.replace("0.9", ".nan"), ":13: genome_seed.drive_baseline.play: it must be"),
        (SOUL.replace("31", "17"), ":4: age: a persona must be an adult"),
        (SOUL.replace("name", "nmae"), ":3: nmae: it is ignored; did you mean `name`?"),
        (SOUL.replace("Wren", "Wren: the mender"), ":3: not valid YAML"),
        (SOUL.replace("Wren", "!!python/object:os.system {}"), ":3: not valid YAML"),
        (SOUL.replace("play: 0.9", "{play: 0,9}"), ":13: not valid YAML (`9` has no value"),
        (SOUL.replace("play: 0.9", "{play:0.9}"), ":13: not valid YAML (`play:0.9` has no value"),
        (SOUL.replace("0.9", "yes"), ":13: genome_seed.drive_baseline.play: it must be a number"),
        (SOUL.replace("lang: en", "Age: 40"), ":5: not valid YAML (`age` is given twice"),
        ("name: Wren", ":1: it must open with"),
        ("---\n---", ":2: the front matter must be"),
        (SOUL.encode("utf-16"), ": it is not UTF-8"),
    ],
)
def test_a_mistake_is_reported_with_its_file_line_field_and_fix(tmp_path, text, report):
    file = write(tmp_path, text)
    with pytest.raises(BrokenSoul) as caught:
        read_soul(file)
    assert f"{file}{report}" in str(caught.value)


@pytest.mark.parametrize("text", ["No", "007", "12:30", "1.10", "2001-02-30"])
def test_text_that_looks_like_something_else_stays_as_typed(tmp_path, text):
    soul = f"---\nname: {text}\nexamples:\n- said: {text}\n---"
    persona = read_soul(write(tmp_path, soul)).persona
    assert (persona.name, persona.examples[0].said) == (text, text)


@pytest.mark.parametrize("key", ["story", "portrait"])
def test_a_field_that_belongs_outside_the_front_matter_is_pointed_out(tmp_path, key):
    [warning] = read_soul(write(tmp_path, SOUL.replace("lang:", f"{key}:"))).warnings
    assert f":5: {key}: it is ignored; " in warning


def test_the_example_in_the_docs_is_sound(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "personas.md").read_text()
    persona, warnings = read_soul(write(tmp_path, page.split("```markdown")[1].split("```")[0]))
    assert (persona.name, warnings) == ("Wren", [])


def test_a_misspelt_drive_loads_but_is_pointed_out(tmp_path):
    [warning] = read_soul(write(tmp_path, SOUL.replace("play", "plya"))).warnings
    assert warning.endswith("did you mean `play`?")


def test_folders_add_and_replace_personas_and_a_broken_one_stops_no_other(tmp_path):
    write(tmp_path / "a", "---\nname: [", "broken/SOUL.md")
    write(tmp_path / "a", SOUL, "wren/soul.md")
    write(tmp_path / "b", SOUL, "luna/SOUL.md")
    found = load_personas(load(Settings, personas=f"{tmp_path}/a:{tmp_path}/b"))

    assert (len(found), found["luna"].name, found["wren"].name) == (11, "Wren", "Wren")


async def test_editing_a_persona_changes_her_story_but_never_resets_a_living_being(tmp_path, model):
    write(tmp_path / "personas", SOUL)
    async with running_system(tmp_path, model, None) as system:
        await system.user("old", "wren").say("hello")
        before = await system.user("old", "wren").state()
    write(
        tmp_path / "personas",
        SOUL.replace("0.9", "0.1").replace("lang: en", "seed: 5") + "\nYou sail.",
    )
    async with running_system(tmp_path, model, None) as system:
        after, newborn = [await system.user(name, "wren").state() for name in ("old", "new")]
        await system.user("old", "wren").say("hello again")

    assert after["signals"] == pytest.approx(before["signals"], abs=1e-3)
    assert (after["drives"]["play"], newborn["drives"]["play"]) == (0.9, 0.1)
    assert "You sail." in model.prompts[-1]["messages"][0]["content"]
