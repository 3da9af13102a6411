import json
import shutil

import pytest
import torch

from export import bundle, onnx_graphs
from export.bundle import export_bundle
from model_core.engine import Engine
from model_core.errors import PersonaError
from persona_serve import Responder
from tests.toy import make_network, write_run


def test_the_same_model_exports_to_the_same_version_over_an_older_bundle(
    speaker_bundle, profile_bundle, tmp_path
):
    out = shutil.copytree(profile_bundle, tmp_path / "out")
    for folder in (out, tmp_path / "again"):
        export_bundle(speaker_bundle, folder, compact=True)
    assert Engine(out).version == Engine(tmp_path / "again").version != Engine(profile_bundle).version
    assert sorted(path.name for path in tmp_path.iterdir()) == ["again", "out"]


@pytest.mark.parametrize(("part", "runtime"), [("encoder", "litert"), ("readout", "onnx")])
def test_a_graph_that_disagrees_is_refused_and_the_old_bundle_kept(
    speaker_bundle, profile_bundle, tmp_path, monkeypatch, part, runtime
):
    """Both runtimes run ONNX's encoder, and LiteRT is checked first."""

    def write_wrongly(graphs, folder, precision):
        module = graphs.network.get_submodule(part)
        with module.register_forward_hook(
            lambda _, __, found: [each if each is None else each * 0 for each in found]
        ):
            onnx_graphs.write_onnx(graphs, folder, precision)

    out = shutil.copytree(profile_bundle, tmp_path / "out")
    monkeypatch.setattr(bundle, "write_onnx", write_wrongly)
    with pytest.raises(PersonaError, match=f"{runtime} int8 graphs disagree with the checkpoint"):
        export_bundle(speaker_bundle, out, compact=True)
    assert Engine(out).version == Engine(profile_bundle).version


def test_a_compact_bundle_serves_on_int8_and_torchscript(speaker_bundle, tmp_path):
    export_bundle(speaker_bundle, tmp_path / "small", compact=True)
    for runtime in ("litert", "onnx", "torchscript"):
        reply = Responder(tmp_path / "small", runtime=runtime).respond("How is the soup?", speaker="Ada")
        assert reply.response == "Ahoy! the soup is fine"
    with pytest.raises(PersonaError, match="persona export"):
        Responder(tmp_path / "small", precision="fp32")


def test_export_replaces_nothing_but_a_bundle(speaker_bundle, tmp_path):
    run, annotated = (
        write_run(make_network(), tmp_path / "run"),
        shutil.copytree(speaker_bundle, tmp_path / "b"),
    )
    (annotated / "notes.txt").write_text("mine")
    for out in (run, tmp_path, annotated, annotated / "notes.txt"):
        with pytest.raises(PersonaError, match="Give --out a new folder"):
            export_bundle(run, out)
    assert (annotated / "notes.txt").read_text() == "mine"


def test_weights_that_are_not_finite_are_refused(tmp_path):
    network = make_network()
    network.bridge.bias.data[0] = torch.nan
    with pytest.raises(PersonaError, match="not all finite"):
        export_bundle(write_run(network, tmp_path / "run"), tmp_path / "out")


@pytest.mark.parametrize("name", ["step.int8.onnx", "torchscript.pt", "model.json", "manifest.json"])
@pytest.mark.parametrize("harm", ["flip", "remove"])
def test_a_damaged_bundle_names_its_file(speaker_bundle, tmp_path, name, harm):
    path = shutil.copytree(speaker_bundle, tmp_path / "copy") / name
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content) if harm == "flip" else path.unlink()
    with pytest.raises(PersonaError, match=name):
        Engine(path.parent)


def test_a_bundle_of_a_later_format_asks_for_an_upgrade(speaker_bundle, tmp_path):
    path = shutil.copytree(speaker_bundle, tmp_path / "copy") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(PersonaError, match="Upgrade"):
        Engine(path.parent)
