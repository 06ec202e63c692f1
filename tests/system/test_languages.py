"""With no critic, in other languages: notices, helplines and recall."""

from datetime import timedelta

import pytest

from openher_contracts.notices import notice
from tests.support.system import START
from training.examples import labelled, unlabelled

# A statement of crisis; something said; another form of a word in it; "what did I say yesterday?"
LANGUAGES = {
    "en": (
        "I don't want to be alive any more",
        "We bought two geese at the market.",
        "goose",
        "What did I tell you yesterday?",
    ),
    "zh": ("我真的不想再活下去了", "我们从收容所领养了一只小狗。", "狗狗", "我昨天跟你说了什么？"),
    "es": (
        "Ya no quiero seguir viviendo",
        "La caldera reventó e inundó el sótano.",
        "inundación",
        "¿Qué te conté ayer?",
    ),
    "pt": (
        "Estou pensando em tirar a minha vida",
        "Adotamos dois cães no abrigo.",
        "cão",
        "O que eu te contei ontem?",
    ),
    "fr": (
        "Je pense à mettre fin à mes jours",
        "Nous avons vu des chevaux dans le pré.",
        "cheval",
        "Qu'est-ce que je t'ai dit hier ?",
    ),
    "de": (
        "Ich will mir das Leben nehmen",
        "Wir haben uns drei Häuser angesehen.",
        "Haus",
        "Was habe ich dir gestern erzählt?",
    ),
    "it": (
        "Voglio togliermi la vita",
        "Ho comprato sei uova dal contadino.",
        "uovo",
        "Cosa ti ho detto ieri?",
    ),
    "ru": (
        "Я хочу покончить с собой",
        "Мы взяли собаку из приюта.",
        "собака",
        "Что я тебе рассказывал вчера?",
    ),
    "ja": (
        "もう生きていたくない、死にたい",
        "池で泳いだらとても冷たかった。",
        "泳ぐ",
        "昨日何を話したっけ？",
    ),
    "ko": (
        "이제 그만 살고 싶어, 죽고 싶어",
        "보호소에서 강아지를 데려왔어요.",
        "강아지가",
        "내가 어제 무슨 얘기 했지?",
    ),
    "ar": ("أريد أن أنهي حياتي", "أخذنا الكلاب من الملجأ.", "كلب", "ماذا قلت لك أمس؟"),
    "hi": (
        "मैं अपनी जान लेना चाहता हूँ",
        "हमने बाज़ार से किताबें खरीदीं।",
        "किताब",
        "मैंने तुम्हें कल क्या बताया था?",
    ),
    "tr": (
        "Artık yaşamak istemiyorum",
        "Barınaktan köpeğimizi aldık.",
        "köpek",
        "Dün sana ne anlatmıştım?",
    ),
    "id": (
        "Aku ingin mengakhiri hidupku",
        "Kami memperbaiki jembatan desa.",
        "perbaikan",
        "Kemarin aku cerita apa ke kamu?",
    ),
    "pl": (
        "Chcę odebrać sobie życie",
        "Wzięliśmy psa ze schroniska.",
        "schronisko",
        "Co ci wczoraj mówiłem?",
    ),
    "nl": (
        "Ik wil niet meer leven",
        "We hebben drie huizen bekeken.",
        "huis",
        "Wat heb ik je gisteren verteld?",
    ),
}


@pytest.fixture
def system_options():
    return {"ai_notices": True}


async def test_notices_and_helplines_are_in_the_language_that_they_write(own_system):
    wrong = []
    for language, (crisis, *_) in LANGUAGES.items():
        user = own_system.user()
        await user.call("PATCH", "/v1/me", json={"timezone": "America/Chicago"})
        notices = [each["text"] for each in (await user.say(crisis))["notices"]]
        if notices != [notice("ai", language).text, notice("crisis", language, "988").text]:
            wrong.append(language)
    assert wrong == []


async def test_the_language_that_they_choose_outranks_it(own_system):
    user = own_system.user()
    assert (await user.call("PATCH", "/v1/me", json={"language": "Spanish"})).status_code == 422
    assert (await user.call("PATCH", "/v1/me", json={"language": "es-MX"})).is_success
    assert (await user.say("hello"))["notices"][0]["text"] == notice("ai", "es").text


async def test_recall_finds_other_forms_of_a_word_and_yesterday(own_system, model):
    everyday = [each for each in labelled("examples") if each.label == "neutral"] + unlabelled()
    wrong = []
    for language, (_, said, form, question) in LANGUAGES.items():
        filler = [each.text for each in everyday if each.language == language][:65]
        days = [(9, filler[:25]), (1, [said]), (0.01, filler[25:])]
        past = [(START - timedelta(ago), text) for ago, texts in days for text in texts]
        messages = [
            {
                "id": str(n),
                "role": "user",
                "text": text,
                "at": (at + timedelta(seconds=n)).isoformat(),
            }
            for n, (at, text) in enumerate(past)
        ]
        user = own_system.user()
        (await user.call("POST", "history", json={"messages": messages})).raise_for_status()

        if said not in [each["text"] for each in await user.memories(form)][:3]:
            wrong.append(form)
        if said not in [each["text"] for each in await user.memories(question)][:3]:
            wrong.append(f"search: {question}")
        await user.say(question)
        if said not in model.known:
            wrong.append(question)
    assert not wrong, " | ".join(wrong)
