import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.search.index import IndexConflict, IndexEntry, Indexes, Progress
from openher_memory.derived.search.question import parse_question
from openher_memory.derived.search.ranking import FactsWanted, traits_of
from tests.support.system import START

TEXTS = [
    "我的猫叫豆包",
    "週末は陶芸を習っています",
    "I keep bees",
    "Мой кот Барсик",
    "café on Mondays",
]
TEXTS += [f"filler number {number}" for number in range(12)]


def filled(folder, embed=lambda _: None):
    indexes = Indexes(folder, "")
    items = []
    for seq, text in enumerate(TEXTS, 1):
        message = StoredMessage(seq=seq, id=str(seq), role="user", text=text, at=START)
        items.append(IndexEntry(seq, text, embed(text), traits_of(message)))
    indexes.write("a", Progress(), Progress(seq=len(items)), add=items)
    return indexes


def best(indexes, query, vector=None, key="a"):
    question = parse_question(query, {}, None)
    found = indexes.search(
        key, question, vector, close=0.33, through=len(TEXTS), limit=1, facts_wanted=FactsWanted(1)
    )
    return [TEXTS[hit.seq - 1] for hit in found.messages]


@pytest.fixture(scope="module")
def keywords(tmp_path_factory):
    return filled(tmp_path_factory.mktemp("index"))


@pytest.mark.parametrize(
    ("query", "found"),
    [("豆包", 0), ("猫", 0), ("陶芸", 1), ("my bee?", 2), ("барсик", 3), ("CAFE", 4)],
)
def test_keywords_are_found_in_any_script(keywords, query, found):
    assert best(keywords, query) == [TEXTS[found]]
    assert best(keywords, query, key="someone else") == []


@given(st.text() | st.text('"*():^-+ANDORNEAR {}'))
def test_no_query_is_read_as_syntax(keywords, query):
    assert len(best(keywords, query)) <= 1


def test_meaning_finds_what_shares_no_word_and_leaves_out_the_unrelated(tmp_path, encoder):
    indexes = filled(tmp_path, lambda text: encoder.embed(text) if text.isascii() else None)
    for query, found in [("how are the hives?", ["I keep bees"]), ("the train was late", [])]:
        assert best(indexes, query, encoder.embed(query)) == found


def test_a_damaged_or_outdated_index_starts_again(tmp_path):
    indexes = filled(tmp_path)
    next(tmp_path.glob("*/a.db")).write_bytes(b"damage" * 999)
    with pytest.raises(sqlite3.DatabaseError):
        indexes.progress("a")
    assert indexes.progress("a") is None

    filled(tmp_path)
    assert Indexes(tmp_path, "another model").progress("a") is None


def test_replicas_that_share_a_folder_never_index_the_same_thing_twice(tmp_path):
    first, second = Indexes(tmp_path, ""), Indexes(tmp_path, "")
    fact = [IndexEntry(-1, "keeps bees", None)]
    first.write("a", Progress(), Progress(seq=1), add=fact)
    with pytest.raises(IndexConflict):
        second.write("a", Progress(), Progress(seq=1), add=fact)
    assert second.fact_texts("a") == {1: "keeps bees"}


def test_a_replica_outlives_the_start_of_one_with_another_model(tmp_path):
    unrelated = tmp_path / "notes"
    unrelated.mkdir()
    running = filled(tmp_path)
    Indexes(tmp_path, "another model")
    running.write("a", Progress(), Progress(seq=1), add=[IndexEntry(-1, "keeps bees", None)])
    assert running.fact_texts("a") == {1: "keeps bees"}
    assert unrelated.exists()


def test_replicas_that_share_a_folder_never_add_the_same_batch_of_facts(tmp_path):
    first, second = Indexes(tmp_path, ""), Indexes(tmp_path, "")
    batch = [IndexEntry(-1, "bees", None)]
    first.write("a", Progress(), Progress(seq=1))
    first.write("a", Progress(seq=1), Progress(seq=1), add=batch)
    with pytest.raises(IndexConflict):
        second.write("a", Progress(seq=1), Progress(seq=1), add=batch)
    assert second.fact_texts("a") == {1: "bees"}
