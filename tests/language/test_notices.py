import pytest

from openher_contracts import notices
from openher_models.reflex.classifiers import classifiers


@pytest.mark.parametrize("language", notices._texts())
def test_each_language_has_every_notice_with_the_helpline_and_the_directory(language):
    texts = notices._texts()
    crisis = notices.notice("crisis", language, "{988}").text

    assert texts[language].keys() == texts["en"].keys()
    assert "{988}" in crisis
    assert "findahelpline.com" in crisis
    assert "{" not in notices.notice("crisis", language).text


def test_each_language_that_the_reflex_can_name_has_notices():
    assert set(classifiers().languages) - set(notices._texts()) == {"und"}


@pytest.mark.parametrize(
    ("tag", "language"),
    [("PT_br", "pt"), ("zh-HK", "zh-Hant"), ("zh-Hans-HK", "zh"), ("sw", "en"), (None, "en")],
)
def test_a_tag_finds_its_notices(tag, language):
    assert notices.notice_language(tag) == language
