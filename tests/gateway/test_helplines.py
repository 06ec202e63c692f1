import pytest

from openher_gateway.safety.helplines import helpline


@pytest.mark.parametrize(
    ("zone", "number"),
    [
        ("Asia/Calcutta", "14416"),
        ("Australia/Canberra", "13 11 14"),
        ("Brazil/East", "188"),
        ("Japan", "0120-279-338"),
        ("PRC", "12356"),
        ("Europe/Lisbon", "1411"),
        ("Portugal", "1411"),
        ("US/Pacific", "988"),
        ("America/Coral_Harbour", "988"),  # linked to Panama
        ("Europe/Amsterdam", "113"),  # linked to Brussels
    ],
)
def test_an_old_or_linked_name_gets_its_own_countrys_line(zone, number):
    assert helpline(zone, "en").endswith(number)


@pytest.mark.parametrize(
    "zone",
    [
        *["Europe/Kiev", "Asia/Saigon", "America/Buenos_Aires", "Asia/Katmandu", "Asia/Rangoon"],
        *["Europe/Oslo", "Atlantic/Jan_Mayen", "Europe/Monaco", "America/Nassau", "WET"],
        *["Asia/Kuala_Lumpur", "Africa/Maseru", "Antarctica/South_Pole"],
    ],
)
def test_nobody_is_given_another_countrys_line(zone):
    assert helpline(zone, "en") is None


def test_the_helpline_follows_the_time_zone():
    zones = ["America/Chicago", "Asia/Calcutta", "Africa/Bamako", None]
    assert [helpline(zone, "en") for zone in zones] == [
        "988",
        "Tele MANAS 14416",
        None,
        "988 (US and Canada)",
    ]


@pytest.mark.parametrize(
    ("tag", "line"),
    [
        ("en-GB", "Samaritans 116 123"),
        ("fr_ca", "988"),
        ("zh-Hant-HK", "The Samaritans 2896 0000"),
        ("de-AT", None),
        ("sv", None),
        ("und", None),
    ],
)
def test_with_no_zone_a_tags_region_decides_and_no_stranger_is_sent_to_988(tag, line):
    assert helpline(None, tag) == line
