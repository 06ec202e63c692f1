import json
from typing import Literal

from pydantic import BaseModel, Field

from openher_models.chat.types import strict_schema


class Pet(BaseModel):
    """Not for the provider."""

    title: str = Field(max_length=20)
    kind: Literal["cat", "dog"] = "cat"
    ages: tuple[int, ...] | None = None


class Household(BaseModel):
    pets: list[Pet]
    quiet: bool = True


def test_a_strict_schema_is_inline_closed_and_requires_every_field_in_order():
    pet = {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "kind": {"type": "string", "enum": ["cat", "dog"]},
            "ages": {"type": "array", "items": {"type": "integer"}},
        },
        "required": ["title", "kind", "ages"],
        "additionalProperties": False,
    }
    household = {
        "type": "object",
        "properties": {"pets": {"type": "array", "items": pet}, "quiet": {"type": "boolean"}},
        "required": ["pets", "quiet"],
        "additionalProperties": False,
    }

    assert json.dumps(strict_schema(Household)) == json.dumps(household)
