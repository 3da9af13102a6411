import pytest

from training.corpus import casting


@pytest.fixture(autouse=True)
def everyone_is_listed(monkeypatch):
    """These files are a few lines long, and their tests ask who wrote each post."""
    monkeypatch.setattr(casting, "LEAST_ADDRESSED", 1)
