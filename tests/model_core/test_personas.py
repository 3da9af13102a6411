import pytest

from model_core.errors import RequestError
from model_core.name_filter import NameFilter
from model_core.personas import Choices, Personas, alias_key

YEARS = Choices(("before 1990", "1990 and later"), edges=(1990,))
PLACES = Choices(("Kansai", "other"), {alias_key("Kyoto"): "Kansai"}, (), (NameFilter.of(["nome"]),))
PROFILE = Personas("profile", attributes={"birth_year": YEARS, "place": PLACES})
SPEAKERS = Personas("speaker-addressee", Choices(("Ada", "7", *(f"guard {n}" for n in range(20)))))


@pytest.mark.parametrize(
    ("profile", "ids"),
    [
        ({}, (0, 0)),
        ({"birth_year": 1989.5, "place": None}, (1, 0)),
        ({"Birth_Year": 1990, "PLACE": " KYOTO "}, (2, 1)),
        ({"birth_year": "1994", "place": "Nome"}, (2, 2)),
        ({"birth_year": "Before 1990"}, (1, 0)),
    ],
)
def test_profile_values_resolve_through_case_merges_and_buckets(profile, ids):
    assert PROFILE.resolve(profile, None, None) == ids


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"colour": "red"}, "Valid: birth_year, place"),
        ({"place": "Paris"}, "Valid: Kansai, other"),
        ({"birth_year": "nan"}, "A number works too"),
        ({"place": "Kansai", "Place": "other"}, "twice"),
    ],
)
def test_a_bad_profile_is_refused_with_what_is_valid(profile, message):
    with pytest.raises(RequestError, match=message):
        PROFILE.resolve(profile, None, None)


def test_a_string_is_a_name_and_an_integer_an_id():
    assert SPEAKERS.resolve(None, "7", 7) == (2, 7)
    assert SPEAKERS.resolve(None, None, "ADA") == (0, 1)


@pytest.mark.parametrize(
    ("speaker", "message"), [("adda", "Did you mean Ada"), (0, "1 to 22"), (23, "1 to 22")]
)
def test_an_unknown_speaker_gets_a_suggestion(speaker, message):
    with pytest.raises(RequestError, match=message):
        SPEAKERS.resolve(None, speaker, None)
