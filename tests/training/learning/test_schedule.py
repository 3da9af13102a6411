import pytest

from training.learning.schedule import TrainingState, kl_weight, learning_rate, progress
from training.settings.training import TrainingSettings

SETTINGS = TrainingSettings(epochs=4, max_tokens=1000, max_minutes=2, learning_rate=1.0)


@pytest.mark.parametrize(
    ("state", "done"),
    [
        (TrainingState(pairs=20, tokens=100, seconds=12), 0.5),
        (TrainingState(pairs=4, tokens=700, seconds=12), 0.7),
        (TrainingState(pairs=4, tokens=100, seconds=108), 0.9),
        (TrainingState(pairs=4, tokens=100, seconds=500), 1.0),
    ],
)
def test_progress_follows_the_nearest_limit(state, done):
    assert progress(state, SETTINGS, epoch_pairs=10) == pytest.approx(done)


@pytest.mark.parametrize(
    ("step", "done", "rate"),
    [(0, 0, 0.01), (49, 0.01, 0.5), (4, 0.05, 0.5), (150, 0.15, 1), (600, 0.6, 0.5), (1000, 1, 0.01)],
)
def test_the_rate_warms_up_holds_and_falls_to_near_zero(step, done, rate):
    assert learning_rate(step, done, SETTINGS) == pytest.approx(rate)


def test_the_kl_weight_rises_over_the_first_half():
    assert [kl_weight(done, SETTINGS) for done in (0, 0.25, 0.5, 1)] == [0, 0.5, 1, 1]
    assert kl_weight(0, TrainingSettings(kl_anneal_share=0)) == 1
