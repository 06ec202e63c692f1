from openher_language.lexicon import Lexicon

MOODS = Lexicon({("bad",): "sad", ("not", "bad"): "calm", ("not", "bad", "at", "all"): "happy"})


def scanned(text):
    return [match.label or match.word for match in MOODS.scan(text.split())]


def test_the_longest_phrase_hides_those_inside_it():
    assert scanned("not bad at all") == ["happy"]
    assert scanned("not bad at first then bad") == ["calm", "at", "first", "then", "sad"]


def test_the_start_of_a_phrase_is_only_a_word():
    assert scanned("rather not") == ["rather", "not"]
