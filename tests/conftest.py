import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test models are too small to gain from threads

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def speaker_bundle(tmp_path_factory):
    from tests.toy import write_bundle

    return write_bundle(tmp_path_factory.mktemp("bundles") / "toy-speaker", cvae=True)


@pytest.fixture(scope="session")
def profile_bundle(tmp_path_factory):
    from tests.toy import write_bundle

    return write_bundle(tmp_path_factory.mktemp("bundles") / "toy-profile", kind="profile", history=0)


@pytest.fixture(scope="session")
def base_folder(tmp_path_factory):
    from tests.llama import write_base

    return write_base(tmp_path_factory.mktemp("bases") / "tiny-llama")


@pytest.fixture(scope="session")
def character_bundle(base_folder, tmp_path_factory):
    """A random backbone that lists Ada, who has a profile, and Bo."""
    from dataclasses import replace

    from export.bundle import export_bundle
    from model_core.personas import Choices, Personas
    from tests.llama import adapted
    from tests.toy import write_run

    network, folder = adapted(base_folder), tmp_path_factory.mktemp("bundles")
    profiles = {"Ada": {"Job": "pilot", "description": "She hums."}}
    network.spec = replace(network.spec, personas=Personas("character", Choices(("Ada", "Bo")), {}, profiles))
    export_bundle(write_run(network, folder / "run"), folder / "toy-character")
    return folder / "toy-character"


@pytest.fixture(scope="session")
def village_bundle(character_bundle, tmp_path_factory):
    """The example cast, on the random backbone."""
    from tests.lines import VILLAGE, export

    out = tmp_path_factory.mktemp("bundles") / "village"
    tables = "--lines", VILLAGE / "lines.csv", "--speakers", VILLAGE / "speakers.csv"
    export(character_bundle, out, *tables, "--attributes", "stage")
    return out
