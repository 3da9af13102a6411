import pytest

from benchmarks.processes import Service


@pytest.fixture(scope="session")
def service(speaker_bundle, profile_bundle, tmp_path_factory):
    """Both toy models, with default settings."""
    with Service([speaker_bundle, profile_bundle], tmp_path_factory.mktemp("service")) as service:
        yield service
