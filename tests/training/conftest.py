import pytest

from tests.training.commands import train, write_talk


@pytest.fixture(scope="session")
def talk(tmp_path_factory):
    return write_talk(tmp_path_factory.mktemp("talk") / "talk.csv")


@pytest.fixture(scope="session")
def trained_run(talk):
    """Trained with the default schedule and batches."""
    return train(talk, talk.with_name("plain"), "--set=training.learning_rate=0.01")
