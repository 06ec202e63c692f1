"""Reads and writes SOUL.md: YAML front matter between two lines of `---`, then free text."""

import difflib
import re
from collections.abc import Hashable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from openher_contracts.messages import size
from openher_contracts.persona import MAX_STORY_BYTES, EngineParams, GenomeSeed, Persona
from openher_contracts.vocabulary import Drives
from openher_runtime.errors import SetupError

FILE_NAME = "SOUL.md"
PORTRAIT_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
MAX_FILE_BYTES = 2**20
_MAX_VALUES = 20_000
_MAX_DEPTH = 50
_MAX_REPORTS = 50
_MAX_LIST_ITEMS = 500
_PARTS = re.compile(r"\A(\s*)---[ \t]*(\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_LINE_START = re.compile(r"^[-\w \xa0]*:?\xa0*", re.MULTILINE)
_CURLY_QUOTED = re.compile(r"\A(?:“([^“”]*)”|‘([^‘’]*)’)\Z")
_ELSEWHERE = {
    "story": "her story is the text after the second ---",
    "portrait": "name the picture portrait.png, and put it beside this file",
}
_FIXES = {
    "missing": "it is missing; add it",
    "model_type": "it must be a group of indented `key: value` lines",
    "string_type": "it must be text; put it in quotes",
    "tuple_type": "it must be a list, such as [one, two]",
    "float_parsing": "it must be a number, such as 0.5",
    "int_parsing": "it must be a whole number",
}

# Keys that belong under `genome_seed`.
_NESTED = {*GenomeSeed.model_fields, *Drives.model_fields, *EngineParams.model_fields}

Place = tuple[str | int, ...]  # the keys and indexes that lead to a field


class BrokenSoul(SetupError):
    """One line for each mistake: the file, the line, the field and the fix."""


class Soul(NamedTuple):
    persona: Persona
    warnings: list[str]  # it loads, but perhaps not as its author meant


class _Loader(yaml.CSafeLoader):
    """Keeps values as text until a field types them: to YAML, `No` is false and `031` is 25."""

    yaml_implicit_resolvers = {
        first: [(tag, form) for tag, form in forms if tag.endswith((":null", ":merge"))]
        for first, forms in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuse what YAML would drop in silence, such as the 9 of `{play: 0,9}`."""
        seen = set[str]()
        for key, value in (pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode)):
            if (name := key.value.lower()) in seen:
                raise yaml.MarkedYAMLError(None, None, f"`{name}` is given twice", key.start_mark)
            if node.flow_style and value.tag.endswith(":null") and not value.value:
                problem = f"`{key.value}` has no value; between braces, a comma starts a new key"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


# With a tag, `1:1:1:…` is a number in base 60, which takes minutes to work out if it is long.
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: node.value)


def read_soul(file: Path) -> Soul:
    """Read a persona from her file, or raise `BrokenSoul`."""
    front_matter, story = _parts(file)
    try:
        _check_size(file, front_matter)
        tree = yaml.compose(front_matter, _Loader)
        fields = yaml.load(front_matter, _Loader)
    except BrokenSoul:
        raise
    except Exception as error:  # a tag can fail in many ways
        mark = getattr(error, "problem_mark", None)
        raise BrokenSoul(
            f"{_file_and_line(file, mark)}: not valid YAML "
            f"({getattr(error, 'problem', error)}). Write each `key: value` once, with a space "
            "after the colon, indent with spaces, and put straight quotes around text that holds "
            "a colon or starts with a symbol."
        ) from None
    if not isinstance(fields, dict):
        raise BrokenSoul(f"{file}:2: the front matter must be lines such as `name: Luna`")

    def report(place: Place, remark: str) -> str:
        return f"{file}:{_line(tree, place)}: {'.'.join(map(str, place))}: {remark}"

    fields = _tidied(fields)
    misspelt = islice(_misspelt(Persona, fields), _MAX_REPORTS)
    warnings = [report(place, remark) for place, remark in misspelt]
    warnings += [
        report((key,), f"it is ignored; {fix}") for key, fix in _ELSEWHERE.items() if key in fields
    ]
    try:
        persona = Persona.model_validate(
            fields | {"id": file.parent.name.lower(), "story": story, "portrait": _portrait(file)}
        )
    except ValidationError as error:
        mistakes = [report(fault["loc"], _fix(fault)) for fault in error.errors()[:_MAX_REPORTS]]
        raise BrokenSoul("\n".join(mistakes + warnings)) from None
    if size(story) > MAX_STORY_BYTES:
        warnings.append(
            f"{file}: the text is over {MAX_STORY_BYTES:,} bytes, so its middle is unused"
        )
    if persona.genome_seed.engine_params.connection_hunger_k > 1:
        place = ("genome_seed", "engine_params", "connection_hunger_k")
        warnings.append(report(place, "she would write first within hours; 0.12 is usual"))
    return Soul(persona, warnings)


def soul_text(persona: Persona) -> str:
    fields = persona.model_dump(
        mode="json", exclude={"id", "story", "portrait"}, exclude_defaults=True
    )
    fields["genome_seed"] = persona.genome_seed.model_dump()  # spelt out, to invite tuning
    front_matter = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=100)
    return f"---\n{front_matter}---\n{persona.story}\n"


def _portrait(file: Path) -> str:
    pictures = (file.with_name(f"portrait{suffix}") for suffix in PORTRAIT_TYPES)
    return next((str(picture) for picture in pictures if picture.is_file()), "")


def _parts(file: Path) -> tuple[str, str]:
    """Return the front matter, with the file's own line numbers, and the story."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise BrokenSoul(f"{file}: it is over the limit of 1 MB")
        parts = _PARTS.match(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BrokenSoul(f"{file}: it is not UTF-8 text; save it again as UTF-8") from None
    except OSError as error:
        raise BrokenSoul(f"{file}: {error.strerror}") from None
    if not parts:
        raise BrokenSoul(f"{file}:1: it must open with its fields between two lines of ---")
    # Copied from a web page, its indents are no-break spaces, which YAML takes for letters.
    front_matter = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), parts[2])
    return parts[1] + front_matter, parts[3].strip()


def _check_size(file: Path, front_matter: str) -> None:
    """Refuse YAML that would be huge or deep with its aliases written out, without building it."""
    values = 0
    characters = 0
    unclosed: list[tuple[str | None, int, int]] = []  # an anchor, and the two counts before it
    anchored: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(front_matter, _Loader):
        where = _file_and_line(file, event.start_mark)
        match event:
            case yaml.AliasEvent():
                if any(anchor == event.anchor for anchor, _, _ in unclosed):
                    raise BrokenSoul(f"{where}: the alias is inside its own anchor")
                more_values, more_characters = anchored.get(event.anchor, (1, 0))
                values += more_values
                characters += more_characters
            case yaml.ScalarEvent():
                anchored[event.anchor] = (1, len(event.value))
                values += 1
                characters += len(event.value)
            case yaml.CollectionStartEvent():
                unclosed.append((event.anchor, values, characters))
                values += 1
            case yaml.CollectionEndEvent():
                anchor, values_before, characters_before = unclosed.pop()
                anchored[anchor] = (values - values_before, characters - characters_before)
        if len(unclosed) > _MAX_DEPTH:
            raise BrokenSoul(f"{where}: it is nested over {_MAX_DEPTH} levels deep")
        if values > _MAX_VALUES or characters > MAX_FILE_BYTES:
            raise BrokenSoul(
                f"{where}: with any aliases (*name) written out, it is over the "
                f"limit of {_MAX_VALUES:,} values or 1 MB"
            )


def _file_and_line(file: Path, mark: Any) -> str:
    return f"{file}:{mark.line + 1 if mark else 1}"


def _tidied(value: Any, depth: int = 0) -> Any:
    """Put keys in lower case, drop those left blank, and take curly quotes for quotes."""
    if isinstance(value, str):
        return _CURLY_QUOTED.sub(r"\1\2", value)
    if depth > 3:
        return value
    if isinstance(value, dict):
        return {
            str(key).strip().lower(): _tidied(each, depth + 1)
            for key, each in value.items()
            if each is not None
        }
    if isinstance(value, list):
        return [_tidied(each, depth + 1) for each in value[:_MAX_LIST_ITEMS]]
    return value


def _misspelt(
    model: type[BaseModel], fields: Any, place: Place = ()
) -> Iterator[tuple[Place, str]]:
    """Yield a remark on each unknown key that is probably a slip. Others are simply ignored."""
    if isinstance(fields, list):
        for index, item in enumerate(fields):
            if isinstance(item, dict):
                yield from _misspelt(model, item, (*place, index))
    if not isinstance(fields, dict):
        return
    unused = model.model_fields.keys() - fields
    for key, value in fields.items():
        if field := model.model_fields.get(key):
            arguments = get_args(field.annotation)
            inner = arguments[0] if arguments else field.annotation
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from _misspelt(inner, value, (*place, key))
        elif meant := difflib.get_close_matches(key, unused, n=1, cutoff=0.75):
            yield (*place, key), f"it is ignored; did you mean `{meant[0]}`?"
        elif place or key in _NESTED:
            yield (*place, key), "it is ignored here; check its spelling and indentation"


def _fix(fault: ErrorDetails) -> str:
    said = fault["msg"].removeprefix("Value error, ")
    return _FIXES.get(fault["type"]) or re.sub(r"^\w+ should", "it must", said)


def _line(node: yaml.Node | None, place: Place) -> int:
    """Return the number of the line that has a field, or else the nearest of its parents."""
    line = 0
    for step in place:
        if isinstance(node, yaml.MappingNode):
            pairs = {str(key.value).lower(): (key, value) for key, value in node.value}
            key, node = pairs.get(str(step), (None, None))
            line = key.start_mark.line if key else line
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line if node else line
    return line + 1
