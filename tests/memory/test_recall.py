from unittest.mock import AsyncMock

import pytest

from openher_memory.conversation.state import Conversation
from openher_memory.derived.search.index import Indexes
from openher_memory.derived.search.recall import Recall
from openher_runtime.errors import Unavailable
from openher_runtime.store import Change
from tests.support.stored_past import StoredPast

MESSAGES = ["I keep bees", "the gold is in zanzibar", "my sister plays the cello"]


class BrokenEmbedder:
    name = "broken"

    async def embed_all(self, texts):
        raise Unavailable("down")


@pytest.fixture
async def past(runtime):
    past = StoredPast(runtime.store, runtime.clock)
    await past.add_messages(*MESSAGES)
    return past


@pytest.fixture
async def replica(past, tmp_path):
    """Makes a `Recall`. All of them share a folder."""
    made = []

    def make(embedding_model=None):
        indexes = Indexes(tmp_path / "index")
        made.append(Recall(past.transcript, past.fact_store, indexes, embedding_model))
        return made[-1]

    yield make
    for recall in made:
        await recall.aclose()


@pytest.fixture
def recall(replica):
    return replica()


async def search(recall, past, text, **options):
    """The texts of the facts, and of the messages that are direct hits."""
    conversation = await past.conversation()
    options = {"through": conversation.seq, "limit": 5, "wait": 30} | options
    found = await recall.search(past.being, conversation, text, None, **options)
    messages = [message.text for message, direct in found.messages if direct]
    return [fact.text for fact in found.facts] + messages


def index_bytes(folder):
    return b"".join(file.read_bytes() for file in (folder / "index").rglob("*.db"))


async def test_a_search_first_indexes_what_is_new(recall, past):
    assert await search(recall, past, "bees") == ["I keep bees"]

    await past.add_facts("They sell honey from their bees")
    assert await search(recall, past, "bees") == ["They sell honey from their bees", "I keep bees"]


async def test_messages_past_the_limit_are_not_found(recall, past):
    assert await search(recall, past, "cello", through=2) == []


async def test_knowledge_that_is_passed_in_is_not_read_again(recall, past, monkeypatch):
    await past.add_facts("They sell honey")
    await recall.update_index(past.being)
    knowledge = await past.knowledge()
    read = AsyncMock()
    monkeypatch.setattr(past.fact_store, "by_key", read)

    assert await search(recall, past, "honey", knowledge=knowledge) == ["They sell honey"]
    read.assert_not_called()


async def test_an_index_that_is_out_of_date_brings_nothing_back(recall, past):
    await recall.update_index(past.being)
    before = await past.conversation()
    await past.delete_message(2)

    found = await recall.search(past.being, before, "zanzibar", None, through=3, limit=5)
    assert 2 not in [message.seq for message, _ in found.messages]


@pytest.mark.parametrize("later_removals", [[], [3]])
async def test_removed_text_leaves_the_file(recall, past, tmp_path, later_removals):
    await recall.update_index(past.being)
    assert b"zanzibar" in index_bytes(tmp_path)
    for seq in [2, *later_removals]:
        await past.delete_message(seq)
    await recall.remove_all_redacted()

    assert b"zanzibar" not in index_bytes(tmp_path)
    assert await search(recall, past, "bees") == ["I keep bees"]


async def test_the_index_of_an_erased_conversation_is_deleted(recall, past, tmp_path):
    await recall.update_index(past.being)
    await past.transcript.change(past.being, lambda old: old.but(pseudonym="another", seq=0))
    await recall.remove_redacted(past.being.key)

    assert index_bytes(tmp_path) == b""


@pytest.mark.parametrize("starts_over", [True, False])
async def test_messages_that_go_while_being_indexed_are_a_fault_unless_they_started_over(
    recall, past, monkeypatch, starts_over
):
    read = past.transcript.rows

    async def emptied_first(*arguments):
        await past.transcript.update(
            past.being, lambda old: Change(Conversation() if starts_over else old.but(), clear=True)
        )
        return await read(*arguments)

    monkeypatch.setattr(past.transcript, "rows", emptied_first)
    assert await recall.update_index(past.being) is starts_over


async def test_words_are_looked_up_in_indexed_and_newer_messages_alike(recall, past):
    await recall.update_index(past.being)
    await past.add_messages("more bees", "more gold")
    await past.delete_message(2)

    holding = await recall.messages_with(past.being, ["bees", "gold"])
    assert [seqs.tolist() for seqs in holding] == [[1, 4], [5]]


async def test_keywords_still_work_while_embeddings_are_down(replica, past):
    await replica().update_index(past.being)

    assert await search(replica(BrokenEmbedder()), past, "bees") == ["I keep bees"]


async def test_an_index_that_cannot_be_built_says_that_it_cannot_tell(replica, past):
    recall = replica(BrokenEmbedder())
    conversation = await past.conversation()

    assert await recall.update_index(past.being) is False
    assert await recall.similar_facts(past.being, conversation, ["bees"]) is None
