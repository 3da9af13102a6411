"""No flag is ignored, and a refusal leaves nothing behind."""

import pytest

from model_core.errors import PersonaError
from tests.training.commands import QUICK, persona, train
from training.runs.folder import CORPORA


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    rows = [f"hello {n},hi,{'AB'[n % 2]},Cy,{'xy'[n % 2]}" for n in range(12)]
    (folder / "talk.csv").write_text("\n".join(["post,response,speaker,addressee,Mood", *rows]))
    (folder / "people.csv").write_text("speaker,age\nA,1\nB,2\n")
    return folder


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --attributes Mood --init demo-speaker", "--attributes applies to attributes"),
        ("train --speakers people.csv --model speaker", "--speakers applies to attributes"),
        ("train --speakers people.csv --model speaker --backbone BASE", "--speakers applies to attributes"),
        ("train --set data.max_speakers=1 --model profile --backbone BASE", "max_speakers applies to names"),
        ("train --set network.fusion=average", "fusion applies to attributes"),
        ("train --set data.edges.Mood=[1]", "edges applies to attributes"),
        ("train --set data.merges.speaker.A=B --attributes Mood", "merges applies to names"),
        ("train --set data.merges.speaker.Q=R", "renames the speaker 'q', which the data does not have"),
        ("train --set data.merges.age.1=2 --speakers people.csv --attributes Mood", "leaves out"),
        ("train --set network.entry=paa --model seq2seq", "entry applies to personas"),
        ("train --addressee-column addressee --model speaker", "--addressee-column applies to addressees"),
        ("train --set training.free_bits=1", "only to a CVAE"),
        ("train --set network.bidirectional=false --cvae", "reads both ways"),
        ("train --set data.vocabulary_size=500 --init demo-speaker", "--init keeps its model's"),
        ("train --preset paper --init demo-speaker", "not those of --preset paper"),
        ("train --preset paper --set training.history_dropout=0", r"network\.history is 0"),
        ("train --set training.batch_pairs=4 --set training.batch_tokens=9", "batch_pairs sizes"),
        ("train --text-column nowhere", "nowhere"),
        ("inspect --attributes Mood --model speaker", "--attributes applies to attributes"),
        ("inspect --set training.epochs=2", "nothing that inspect shows"),
        ("inspect --set data.max_values=2 --model character", "not to a backbone"),
        ("evaluate demo-speaker --attributes Mood", "no model here has any"),
        ("evaluate demo-profile --samples 3", "only to a CVAE"),
    ],
)
def test_what_cannot_apply_is_refused_and_leaves_no_files(data, base_folder, tmp_path, command, message):
    paths = {"people.csv": data / "people.csv", "BASE": base_folder}
    words = [paths.get(word, word) for word in command.split()]
    out = ["--out", tmp_path / "runs" / "one"] if words[0] == "train" else []
    with pytest.raises(PersonaError, match=message):
        persona(*words, data / "talk.csv", *out)
    assert not list(tmp_path.iterdir())


def test_a_refusal_keeps_the_corpus_of_an_earlier_run_and_adds_none(data, tmp_path):
    run = train(data / "talk.csv", tmp_path / "run", *QUICK)
    before = set((tmp_path / CORPORA).iterdir())
    with pytest.raises(PersonaError, match="already holds a run"):
        train(data / "talk.csv", run, *QUICK, "--set=data.seed=1")
    assert set((tmp_path / CORPORA).iterdir()) == before != set()
