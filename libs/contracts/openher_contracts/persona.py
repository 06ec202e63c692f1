"""The character sheet: what a SOUL.md file holds."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from openher_contracts.base import Contract, TimeZone, digest
from openher_contracts.vocabulary import Drives, Unit

MAX_STORY_BYTES = 6000
MAX_LORE = 300

Moment = Literal[
    "greeting",
    "small_talk",
    "good_news",
    "low",
    "confiding",
    "teasing",
    "affection",
    "hostile",
    "apology",
    "idea",
    "distant",
    "goodbye",
    "reaching_out",
]


def _by_language(value: Any) -> Any:
    return value if isinstance(value, dict) else {"en": value}


def _adult(age: int) -> int:
    if age < 18:
        raise ValueError("a persona must be an adult: 18 or older")
    return age


class StyleExample(Contract):
    """A sample of her manner: what she heard, thought and said."""

    heard: str = ""
    thought: str = ""
    said: str


class BirthExample(StyleExample):
    moment: Moment = "small_talk"


class Lore(Contract):
    """Something she knows, which enters the prompt when one of its keys comes up."""

    keys: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)
    text: str


class EngineParams(Contract):
    """Her temperament. Rates of hunger and decay are per hour."""

    baseline_lr: Unit = 0.01
    elasticity: Unit = 0.05
    hebbian_lr: Unit = 0.02
    phase_threshold: float = Field(2.0, gt=0)
    connection_hunger_k: float = Field(0.12, ge=0, le=1e6)
    novelty_hunger_k: float = Field(0.07, ge=0, le=1e6)
    frustration_decay: float = Field(0.1, ge=0, le=1e6)
    hawking_gamma: Unit = 0.001
    crystal_threshold: Unit = 0.45
    temp_coeff: Unit = 0.1
    temp_floor: Unit = 0.03


class GenomeSeed(Contract):
    drive_baseline: Drives = Drives()
    engine_params: EngineParams = EngineParams()


class Persona(Contract):
    """MBTI and tags are for display: they never enter a prompt."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    name: str = Field(min_length=1, max_length=80)
    name_zh: str = ""
    gender: str = ""
    age: Annotated[int, AfterValidator(_adult)] | None = None
    mbti: str = ""
    tags: Annotated[dict[str, tuple[str, ...]], BeforeValidator(_by_language)] = {}
    bio: Annotated[dict[str, str], BeforeValidator(_by_language)] = {}
    seed: int | None = Field(None, ge=0)
    timezone: TimeZone | None = None  # where she lives. With none, it is the user's.
    manner: str = ""
    appearance: str = ""
    voice: str = ""
    voices: dict[str, str] = {}  # a voice's id, by provider
    portrait: str = ""  # the path of the picture beside her file
    genome_seed: GenomeSeed = GenomeSeed()
    examples: tuple[BirthExample, ...] = Field((), max_length=40)
    lore: tuple[Lore, ...] = Field((), max_length=MAX_LORE)
    credit: str = ""
    story: str = ""

    @property
    def birth_seed(self) -> int:
        return int(digest(self.id)[:8], 16) if self.seed is None else self.seed

    @property
    def summary(self) -> str:
        return self.bio.get("en") or next(iter(self.bio.values()), "")


class PersonaCard(Contract):
    """What clients see of a persona."""

    id: str
    name: str
    name_zh: str
    gender: str
    age: int | None
    mbti: str
    tags: dict[str, tuple[str, ...]]
    bio: dict[str, str]
    met: bool


class Personas(Contract):
    personas: list[PersonaCard]
