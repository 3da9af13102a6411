"""What a run, and so a bundle, may hold of the people in its data."""

import json

import pytest
import torch

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.network.weights import load_network
from model_core.personas import Personas
from model_core.subwords import Subwords
from persona_serve.lines.sheets import read_sheet
from persona_serve.locations import locate
from tests.training.commands import TINY, persona, write_talk
from tests.training.readers.reading import Read, write
from training.corpus.prepare import prepare
from training.runs.folder import corpus_of
from training.settings.data import DataSettings

ONE_STEP = ["--set=training.max_tokens=1"]
PEOPLE = """speaker,job,E-mail,reach,Home address,description
Ada,pilot,ada@example.org,555 0101,The Old Mill,She hums. Her number is 555 0199.
Bo,cook,bo@example.org,555 0102,Rose Cottage,He is tall.
Cy,cook,,,,
"""


def chat(folder, rows):
    lines = (f"{n},{poster},hello\n{n},{replier},hi\n" for n, (poster, replier) in enumerate(rows))
    return write(folder, "chat.csv", "conversation,speaker,text\n" + "".join(lines))


def stored(read):
    return json.dumps(
        read.personas, default=lambda part: {k: v for k, v in vars(part).items() if k[0] != "_"}
    )


def test_folded_names_resolve_but_are_neither_readable_nor_large(tmp_path):
    names = [f"person{n}@example.org" for n in range(3000)]
    text = stored(Read(chat(tmp_path, [("Ada", name) for name in names])))
    assert "example" not in text
    assert len(text) < 3 * len(names)
    speakers = Personas.from_json(json.loads(text)).speakers
    assert {speakers.find(name.upper()) for name in names} == {speakers.find("other")}
    assert sum(speakers.find(f"stranger {n}") is not None for n in range(3000)) <= 6


def test_a_speaker_named_by_a_contact_detail_keeps_a_voice_under_a_number(tmp_path):
    path = chat(tmp_path, [("speaker 1", "+44 7700 900123"), ("bo@example.org", "speaker 1")] * 5)
    read = Read(path)
    assert sorted(read.personas.speakers.labels) == ["speaker 1", "speaker 2", "speaker 3"]
    assert "example" not in stored(read)
    assert read.personas.resolve(None, "+44 7700 900123", "Bo@example.org") == (1, 2)
    assert "2 speaker names" in persona("inspect", path).stdout
    assert "bo@example.org" in Read(path, keep_contact_details=True).personas.speakers.labels


def test_someone_who_only_posts_is_listed_only_if_often_answered(tmp_path):
    speakers = Read(chat(tmp_path, [("Player", "Ada")] * 5 + [("Passer-by", "Bo")])).personas.speakers
    assert set(speakers.labels) == {"Player", "Ada", "Bo", "other"}
    assert speakers.find("Passer-by") == speakers.find("other")


def test_columns_of_contact_details_become_attributes_only_when_named(talk, tmp_path):
    people = write(tmp_path, "people.csv", PEOPLE)
    read = Read(talk, speakers=people)
    assert list(read.personas.attributes) == ["job", "description"]
    assert "555" not in stored(read)
    named = Read(talk, speakers=people, attributes=("e-mail", "description")).personas.attributes
    assert "ada@example.org" in named["E-mail"].labels
    assert "She hums." in named["description"].labels
    assert len(Read(talk, speakers=people, keep_contact_details=True).personas.attributes) == 5
    with pytest.raises(PersonaError, match=r"needs attributes.*'phone'"):
        Read(talk, speakers=write(tmp_path, "phones.csv", "speaker,phone\nAda,1\n"), kind="profile")


def test_a_backbone_neither_learns_nor_lists_contact_details(talk, base_folder, tmp_path):
    flags = ["--backbone", base_folder, "--speakers", write(tmp_path, "people.csv", PEOPLE), *ONE_STEP]
    assert "the column 'Home address'" in persona("train", talk, "--out", tmp_path / "run", *flags).stderr
    ada = {"job": "pilot", "description": "She hums."}
    assert ModelSpec.load(tmp_path / "run").personas.profiles["Ada"] == ada
    assert [p for p in corpus_of(tmp_path / "run").split("train").profiles if "pilot" in p.values()] == [ada]


def test_authored_lines_keep_their_details_and_their_speakers_profiles_do_not(tmp_path):
    sheet = write(tmp_path, "lines.csv", "speaker,cue,reply\nAda,Your number?,Call 555 0101.\n")
    people = write(tmp_path, "people.csv", PEOPLE)
    reading = read_sheet([sheet], people, {})
    assert [line.reply for line in reading.sheet.lines] == ["Call 555 0101."]
    assert reading.sheet.profiles == {"Ada": {"job": "pilot", "description": "She hums."}}
    assert "the column 'E-mail'" in reading.warnings[-1]
    assert len(read_sheet([sheet], people, {"keep_contact_details": True}).sheet.profiles["Ada"]) == 5


@pytest.mark.parametrize("keep", [False, True])
def test_turns_with_contact_details_are_counted_and_reach_neither_tokenizer_nor_corpus(tmp_path, keep):
    talk, flags = write_talk(tmp_path / "talk.csv", conversations=30), ["--keep-contact-details"] * keep
    with talk.open("a") as file:
        file.writelines(f"x{n},Ada,where {n}?\nx{n},Bo,yep its 14 Elm Road\nx{n},Ada,ok\n" for n in range(6))
    assert json.loads(persona("inspect", talk, "--json", *flags).stdout)["held_back"]["turns"] == 6 * (
        not keep
    )
    result = persona("train", talk, "--out", tmp_path / "run", *TINY, *ONE_STEP, *flags)
    assert ("Held back as contact details: 6 turns" in result.stderr) != keep
    corpus = corpus_of(tmp_path / "run")
    assert (b"Road" in corpus.tokenizer.model) == keep
    assert ("Elm" in corpus.tokenizer.decode(corpus.split("train").tokens.tolist())) == keep


@pytest.mark.parametrize("tokens", ["subwords", "words"])
def test_a_tokenizer_holds_nothing_that_only_one_turn_says(tmp_path, tokens):
    secret = "zorblat77 I repeat zorblat77 鱻"
    rows = [f"is the soup ready {n},the soup is hot" for n in range(40)] + [f"what is the word,{secret}"]
    path = write(tmp_path, "a.csv", "\n".join(["post,response", *rows]))
    for memorise in (False, True):
        settings = DataSettings(tokens=tokens, memorise=memorise)
        tokenizer = prepare([path], None, settings, None, tmp_path / "store").tokenizer
        assert [part.encode() in tokenizer.model for part in ("zorblat", "鱻", "soup")] == [
            memorise,
            memorise,
            True,
        ]
        assert tokenizer.decode(tokenizer.encode(secret)) == secret
        assert Subwords.unk not in tokenizer.encode(secret)


@pytest.mark.parametrize("cast", [("Fir", "Ada"), ()])
def test_a_fine_tuned_demo_lists_only_the_new_speakers(tmp_path, cast):
    rows = [f"hello {n},hi" + (f",{cast[n % 2]}" if cast else "") for n in range(8)]
    path = write(tmp_path, "a.csv", "\n".join(["post,response" + ",speaker" * bool(cast), *rows]))
    flags = ["--init", "demo-speaker", "--set=training.learning_rate=1e-12", *ONE_STEP]
    assert persona("train", path, "--out", tmp_path / "run", *flags).exit_code == 0
    old, new = load_network(locate("demo-speaker")), load_network(tmp_path / "run")
    assert new.spec.personas.speakers.labels == tuple(sorted(cast))
    rows = [0, 0, old.spec.personas.speakers.find("Fir")] if cast else [0]
    torch.testing.assert_close(new.persona.tables[0].weight, old.persona.tables[0].weight[rows])
