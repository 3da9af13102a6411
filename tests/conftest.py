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
