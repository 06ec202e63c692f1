import pytest

from openher_language.sentences import (
    sentences_of,
    split_at_end_marks,
    whole_sentences,
)


@pytest.mark.parametrize(
    "sentences",
    [
        [],
        ["It costs 3.5 at a.com. ", "Really?! ", "yes"],
        ["你好。", "吃了吗？", "还没"],
        ["one\n\n", "two"],
        ["... ", "well"],
        ["." * 1_000_000 + "x"],  # which would take hours if each dot were tried as a start
    ],
    ids=lambda sentences: "".join(sentences)[:20],
)
def test_sentences_lose_nothing_of_the_text(sentences):
    assert sentences_of("".join(sentences)) == sentences


def test_every_end_mark_ends_a_piece_even_with_no_space_after_it():
    assert split_at_end_marks("...sure...wait! ok\nbye") == ["sure...", "wait! ", "ok\n", "bye"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [("Done. And th", "Done."), ("好。然后", "好。"), ("Hm… so", "Hm…"), ("no end", "no end")],
)
def test_an_unfinished_sentence_is_dropped_unless_it_is_the_only_one(text, kept):
    assert whole_sentences(text) == kept
