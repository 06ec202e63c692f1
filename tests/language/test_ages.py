import pytest

from openher_language.ages import ages_in


@pytest.mark.parametrize(
    ("description", "ages"),
    [
        ("Age: 24", [24]),
        ("A Sixteen–year–old, whose sister is 30.", [16, 30]),
        ("她十七岁", [17]),
        ("年龄：１９", [19]),
        ("她二十岁", []),
        ("She is 5.5 feet tall, and has 12 hats", []),
    ],
)
def test_a_description_gives_the_ages_that_it_states(description, ages):
    assert ages_in(description) == ages
