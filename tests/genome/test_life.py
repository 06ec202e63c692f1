import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from openher_contracts.base import Being
from openher_contracts.bus.events import Turn, TurnRecalled
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_contracts.persona import EngineParams, GenomeSeed
from openher_contracts.vocabulary import Appraisal, Perception, Reading, Signals
from openher_genome import drives, gravity, mind, style
from openher_genome.birth import born
from openher_genome.genome import Genome, feel
from openher_genome.mind import Mind
from openher_genome.simulation import outreaches, simulate
from openher_genome.situations import FRIEND, SITUATIONS, STRANGER, responses
from tests.support.life import ordinary_life
from tests.support.system import START

HURTFUL = Reading(appraisal=Appraisal.of([0.6, 0, 0.3, 1, 0.6, 0, 0, 0]))
WARMTH, DEFIANCE = (list(Signals.model_fields).index(name) for name in ("warmth", "defiance"))
ENGINE = EngineParams()


@pytest.fixture(scope="module")
def births(personas):
    return {id: born(each.birth_seed, each.genome_seed) for id, each in personas.items()}


def recalled(number, reading, at, said="hello", attempt=None):
    return TurnRecalled(
        being=Being(user="someone", persona="luna"),
        at=at,
        turn=Turn(number=number, attempt=attempt or number, opened_at=at, reply_to=("m",)),
        reading=reading,
        relationship=FRIEND,
        context=PromptContext(
            history=[PromptMessage(role="being", text=said, monologue=said, at=at)]
        ),
    )


def after_turns(count, said="hello"):
    rng, now = np.random.default_rng(1), START
    genome = Genome.newborn(born(7, GenomeSeed()), now)
    for number, (reading, gap) in enumerate(ordinary_life(rng, count), 1):
        now += gap
        varied = Reading(perception=Perception.of(rng.random(8) ** 2), appraisal=reading.appraisal)
        stored = feel(genome, recalled(number, varied, now, said)).model_dump_json()
        genome = Genome.model_validate_json(stored)
    return genome


def test_the_same_events_give_the_same_state_in_any_process():
    code = f"from {__name__} import after_turns; print(after_turns(50).model_dump_json())"
    elsewhere = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert elsewhere.decode().strip() == after_turns(50).model_dump_json()


def test_a_turn_that_is_tried_again_teaches_only_what_its_last_try_saw():
    genome, at = after_turns(5), START + timedelta(days=9)
    retried = feel(feel(genome, recalled(6, HURTFUL, at)), recalled(6, Reading(), at, attempt=7))
    once = feel(genome, recalled(6, Reading(), at))

    assert retried.mind.model_dump_json() == once.mind.model_dump_json()
    assert feel(retried, recalled(6, HURTFUL, at)) is retried


@pytest.mark.parametrize("said", ["字" * 500, '"\n' * 500])
def test_her_state_stays_under_32_kb(said):
    assert 12_000 < len(after_turns(400, said).model_dump_json().encode()) < 32_000


def test_absence_leads_every_persona_to_write_and_to_a_friend_sooner(births):
    lives = {id: simulate(birth, 3) for id, birth in births.items()}
    for life in lives.values():
        assert 8 < life.writes_to_friend[0] < life.writes_to_stranger[0] < 7 * 24
        assert (np.diff([0, *life.writes_to_friend], 2) > 0).all()
    assert lives["mia"].writes_to_friend[0] < lives["rex"].writes_to_friend[0]


def test_a_persona_with_no_hunger_never_writes():
    content = GenomeSeed(engine_params=EngineParams(connection_hunger_k=0))
    assert simulate(born(1, content), 3).writes_to_friend == []


def test_being_ignored_stings_a_little_and_passes(births):
    for birth in births.values():
        [wrote] = outreaches(Mind.newborn(birth, START), birth, 1)
        unbothered = wrote.model_copy(update={"ignored_at": None})

        def sting(until, birth=birth, minds=(wrote, unbothered)):
            later = [mind.after_silence(each, birth, until=until) for each in minds]
            return np.subtract(*(responses(each, birth, STRANGER).mean(axis=0) for each in later))

        fresh = sting(wrote.ignored_at)
        assert -0.2 < fresh[WARMTH] < -0.02 < 0.02 < fresh[DEFIANCE] < 0.2
        assert np.abs(sting(wrote.ignored_at + timedelta(days=3))).max() < 0.01


def test_bad_turns_pile_up_to_a_phase_shift_sooner_in_mia_than_in_rex_and_it_relaxes(births):
    def until_it_shifts(birth):
        minds = [Mind.newborn(birth, START)]
        while minds[-1].upset < 1:
            minds.append(mind.after_message(minds[-1], birth, HURTFUL, FRIEND))
        return minds

    birth, minds = births["rex"], until_it_shifts(births["rex"])
    before, after = (responses(each, birth, FRIEND)[:, WARMTH].mean() for each in minds[-2:])

    assert 2 < len(until_it_shifts(births["mia"])) < len(minds)
    assert after < before - 0.15
    assert mind.after_silence(minds[-1], birth, until=START + timedelta(days=3)).upset < 0.05


def test_baselines_drift_with_experience_and_come_home(births):
    birth = births["luna"]
    her, home = Mind.newborn(birth, START), birth.temperament.drive_baseline.values()
    for _ in range(100):
        her = mind.after_message(her, birth, HURTFUL, FRIEND)
    assert her.metabolism.baseline[3] > home[3] + 0.1
    for _ in range(200):
        her = mind.after_message(her, birth, Reading(), FRIEND)
    assert her.metabolism.baseline == pytest.approx(home, abs=0.01)


def test_what_goes_down_well_crystallises_gains_mass_and_radiates_it_away(personas):
    moment, reply = SITUATIONS["low"], PromptMessage(role="being", text="There, there.", at=START)
    crystals = ()
    for reward in (-1, 1, 1):
        crystals = style.crystallised(crystals, moment, reply, reward, ENGINE, START)
    [crystal] = crystals
    nearby = style.point_of(moment.model_copy(update={"user_emotion": -0.4}))
    found = style.examples(personas["luna"].examples, crystals, nearby, ENGINE, START, 0)

    assert crystal.mass == 3
    assert (found[0], found[1].moment, len(found)) == (crystal, "low", 2)
    assert 1 < crystal.mass_at(START + timedelta(days=365), ENGINE) < 1.01


LOSS = Reading(perception=SITUATIONS["low"], cues={"loss"})
JOY = Reading(perception=SITUATIONS["good_news"])


def test_after_a_blow_all_ten_miss_them_within_a_day(births):
    for birth in births.values():
        her = mind.after_message(Mind.newborn(birth, START), birth, LOSS, STRANGER)
        assert drives.misses_them_at(her.metabolism, birth.temperament) < START + timedelta(days=1)


@pytest.mark.parametrize(("days", "then"), [(1, "grave"), (5, None)])
def test_joy_lifts_grief_for_a_while_but_not_in_the_first_days(days, then):
    now = START + timedelta(days=days)
    burden = gravity.after_message(gravity.after_message(gravity.Burden(), LOSS, START), JOY, now)

    assert (burden.at(now), burden.at(now + timedelta(hours=2))) == (then, "grave")
