"""The helpline for a user's region, which is read from their time zone or language."""

from functools import cache
from importlib.resources import files

from openher_contracts.notices import has_notices, notice_language, subtags

_HELPLINES = {
    "AU": "Lifeline 13 11 14",
    "BR": "CVV 188",
    "CA": "988",
    "CN": "12356",
    "DE": "TelefonSeelsorge 0800 111 0 111",
    "ES": "024",
    "FR": "3114",
    "GB": "Samaritans 116 123",
    "HK": "The Samaritans 2896 0000",
    "IE": "Samaritans 116 123",
    "IN": "Tele MANAS 14416",
    "JP": "よりそいホットライン 0120-279-338",
    "KR": "109",
    "MX": "Línea de la Vida 800 911 2000",
    "NL": "113",
    "NZ": "1737",
    "PT": "Linha Nacional de Prevenção do Suicídio 1411",
    "SG": "SOS 1767",
    "TW": "1925",
    "US": "988",
    "ZA": "SADAG 0800 567 567",
}
# For a user with no time zone. Each names its country, which may not be theirs.
_BY_LANGUAGE = {
    "de": f"{_HELPLINES['DE']} (Deutschland)",
    "en": f"{_HELPLINES['US']} (US and Canada)",
    "es": f"{_HELPLINES['ES']} (España), {_HELPLINES['MX']} (México), {_HELPLINES['US']} (EE. UU.)",
    "fr": f"{_HELPLINES['FR']} (France)",
    "hi": f"{_HELPLINES['IN']} (भारत)",
    "ja": f"{_HELPLINES['JP']}（日本）",
    "ko": f"{_HELPLINES['KR']} (대한민국)",
    "nl": f"{_HELPLINES['NL']} (Nederland)",
    "pt": f"{_HELPLINES['BR']} (Brasil)",
    "zh": f"{_HELPLINES['CN']}（中国大陆）",
    "zh-Hant": f"{_HELPLINES['TW']}（台灣）",
}
# tzdata links a name to any zone with the same clock, which for these is in another country.
_LINKED_ABROAD = {
    "Africa/Asmera": "ER",
    "Africa/Timbuktu": "ML",
    "America/Coral_Harbour": "CA",
    "America/Virgin": "VI",
    "Antarctica/South_Pole": "AQ",
    "Atlantic/Jan_Mayen": "SJ",
    "Iceland": "IS",
    "Pacific/Johnston": "UM",
    "Pacific/Ponape": "FM",
    "Pacific/Truk": "FM",
    "Pacific/Yap": "FM",
    "EST": "US",
    "US/Samoa": "US",
    **dict.fromkeys(["CET", "EET", "MET", "WET"], "several"),
}


def _tzdata_table(name: str) -> list[list[str]]:
    text = files("tzdata").joinpath(f"zoneinfo/{name}").read_text(encoding="utf-8")
    return [line.split() for line in text.splitlines() if line and not line.startswith("#")]


@cache
def _countries() -> dict[str, str]:
    """Return the country of each time zone.

    Browsers report old names, such as Europe/Kiev, which are links to today's. A name in
    `zone.tab` keeps its own country, whatever it is linked to: Oslo is not in Germany.
    """
    current = {row[2]: row[0] for row in _tzdata_table("zone.tab")}
    links = (row[1:] for row in _tzdata_table("tzdata.zi") if row[0] == "L")
    old = {name: current[target] for target, name in links if target in current}
    return old | _LINKED_ABROAD | current


def helpline(timezone: str | None, language: str) -> str | None:
    """Return their country's helpline, or None if it has none.

    The zone tells the country. With no zone, the tag's region does, or else its language.
    """
    region = next((each.upper() for each in subtags(language)[1:] if len(each) == 2), None)
    if country := _countries().get(timezone or "", region):
        return _HELPLINES.get(country)
    return _BY_LANGUAGE.get(notice_language(language)) if has_notices(language) else None
