import pytest

from model_core.errors import PersonaError
from model_core.name_filter import NameFilter
from model_core.personas import Choices, Personas
from tests.training.readers.reading import Read, write


def turns(folder, speakers):
    return write(
        folder, "turns.csv", "speaker,text\n" + "".join(f"{who},line {n}\n" for n, who in enumerate(speakers))
    )


def test_a_label_keeps_its_commonest_spelling(tmp_path):
    read = Read(turns(tmp_path, ["Bo", "ADA", "Bo", " Ada", "Ada ", "ada"]))
    assert read.personas.speakers.labels == ("Ada", "Bo")


def test_rare_speakers_join_one_who_is_called_other_and_still_resolve(tmp_path):
    speakers = Read(turns(tmp_path, ["Ada", "Other"] * 800 + ["Cy", "Di"])).personas.speakers
    assert speakers.labels == ("Ada", "Other")
    assert speakers.find("cy") == speakers.find("other") == 2


def test_a_small_file_keeps_everyone_up_to_max_speakers(tmp_path):
    path = turns(tmp_path, ["Ada", "Bo"] * 14 + ["Cy", "Di"])
    assert Read(path).personas.speakers.labels == ("Ada", "Bo", "Cy", "Di")
    assert Read(path, max_speakers=2).personas.speakers.labels == ("Ada", "Bo", "other")


def test_self_replies_are_judged_after_merging_and_before_folding(tmp_path):
    path = turns(tmp_path, ["Ada", "Dr A", "Bo", "Cy", "Ada"])
    read = Read(path, self_replies=False, max_speakers=1, merges={"Speaker": {"dr a": "Ada"}})
    assert read.pairs == [("line 1", "line 2"), ("line 2", "line 3"), ("line 3", "line 4")]
    assert read.dropped == {"follows the same speaker": 1}
    assert read.personas.speakers.find("Dr A") == read.personas.speakers.find("Ada") == 1


def test_a_profile_has_the_repliers_values_and_no_names(tmp_path):
    table = "My cast\nID;Name;Place;Age\n7;Ada;Kyoto;30.0\n8;BO ;osaka;\n9;Di;Nara;1\n"
    read = Read(
        turns(tmp_path, ["Bo", "Ada", "Bo", "Cy"]),
        speakers=write(tmp_path, "speakers.csv", table),
        merges={"place": {"Kyoto": "Kansai", "Osaka": "Kansai"}},
    )
    assert read.who == [("Kansai", "30"), ("Kansai", None), (None, None)]
    assert read.personas.resolve({"place": "OSAKA", "age": 30}, None, None) == (1, 1)
    assert "Ada" not in repr(read.personas)
    assert read.dropped == {"above the header": 1, "listed speaker who says nothing": 1}


def test_attributes_come_from_lines_and_from_the_table_in_the_order_asked(tmp_path):
    path = write(tmp_path, "a.csv", "speaker,text,Emotion\nAda,a,joy\nBo,b,fear\nAda,c,\n")
    speakers = write(tmp_path, "s.csv", "speaker,gender,age\nAda,f,1\nBo,m,2\n")
    assert Read(path, speakers=speakers, attributes=("emotion", "gender")).who == [("fear", "m"), (None, "f")]
    assert Read(path).personas.kind == "speaker-addressee"


def aged(folder, ages, **settings):
    speakers = write(
        folder, "s.csv", "speaker;age\n" + "".join(f"s{n};{age}\n" for n, age in enumerate(ages))
    )
    return Read(turns(folder, ["", *(f"s{n}" for n in range(len(ages)))]), speakers=speakers, **settings)


def test_many_numbers_are_shared_out_evenly_and_words_among_them_stay(tmp_path):
    read = aged(tmp_path, [*range(20, 60), "unknown"])
    labels = ("under 30", "30 to under 40", "40 to under 50", "50 and over")
    assert read.who == [(label,) for label in labels for _ in range(10)] + [("unknown",)]
    assert read.personas.resolve({"age": 39.5}, None, None) == (2,)


def test_few_numbers_are_bucketed_only_by_given_edges(tmp_path):
    assert aged(tmp_path, [1, 2, 3]).who == [("1",), ("2",), ("3",)]
    assert aged(tmp_path, [1, 2, 3], edges={"Age": (2,)}).who == [("under 2",), *[("2 and over",)] * 2]


def test_numbers_with_commas_are_not_guessed(tmp_path):
    with pytest.raises(PersonaError, match="'1,500' has a comma"):
        aged(tmp_path, [*range(20), "1,500"])


def test_a_base_keeps_its_ids_and_a_folded_speaker_can_earn_one(tmp_path):
    base = Personas("speaker", Choices(("Bo", "other"), folded=(NameFilter.of(["cy", "ed"]),)))
    read = Read(turns(tmp_path, ["x", "Cy", "Cy", "BO", "Di"]), base=base)
    assert list(map(read.personas.speakers.find, ["Bo", "Ed", "Cy", "Di"])) == [1, 2, 3, 4]
    assert read.who == [("Cy",), ("Cy",), ("Bo",), ("Di",)]


def test_a_base_keeps_its_buckets_and_its_attributes(tmp_path):
    ages = Choices(("young", "old"), {}, (40.0,))
    base = Personas("profile", attributes={"mood": Choices(("glad",)), "Age": ages})
    read = aged(tmp_path, [50, 9], base=base)
    assert (read.personas, read.who) == (base, [(None, "old"), (None, "young")])
    with pytest.raises(PersonaError, match="no attribute 'age'"):
        aged(tmp_path, [50], base=Personas("profile", attributes={"mood": Choices(("glad",))}))


def test_the_default_model_has_only_the_roles_that_the_data_fills(tmp_path):
    assert Read(write(tmp_path, "a.csv", "post,response,speaker\na,b,Ada\n")).personas.kind == "speaker"
    assert Read(write(tmp_path, "a.csv", "post,response\na,b\n")).personas.kind == "seq2seq"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (None, {"kind": "profile"}, "needs attributes"),
        (None, {"kind": "speaker", "speaker_column": "none"}, "names no speakers"),
        ("speaker,age\nAda,1\n", {"attributes": ("aeg",)}, "'aeg'.*Valid: age"),
        ("speaker,age\nAda,1\n", {"merges": {"place": {}}}, "data.merges names 'place'"),
        ("speaker,age\nAda,1\nada,2\n", {}, "line 3: 'ada' is listed above"),
        ("speaker,age\nZed,1\n", {}, "No name in column 'speaker'"),
        ("speaker\nAda\n", {}, "column for each attribute"),
    ],
)
def test_personas_that_the_data_cannot_give_are_refused(tmp_path, table, options, message):
    with pytest.raises(PersonaError, match=message):
        Read(turns(tmp_path, ["Ada", "Bo"]), speakers=table and write(tmp_path, "s.csv", table), **options)
