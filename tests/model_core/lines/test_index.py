import numpy as np

from model_core.lines import index
from model_core.lines.encoder import unit
from model_core.lines.index import NO_INTENT, Index, quantized


def test_a_shortlist_finds_what_scoring_every_line_finds(monkeypatch):
    random = np.random.default_rng(0)
    cues, replies = unit(random.standard_normal((2, 5000, 100), np.float32))
    intents = np.where(np.arange(5000) == 4001, 0, NO_INTENT)
    wording = unit(random.standard_normal((1, 100), np.float32))
    found = Index(*(np.array(list(map(quantized, each))) for each in (cues, replies)), intents, wording, [0])
    rows = np.arange(1001, 5000, 2)
    posts = [*unit(cues[rows[:20]] + unit(random.standard_normal((20, 100), np.float32))), wording[0]]

    def best():
        return [(ranked[0], scores[0]) for ranked, scores in (found.nearest(post, rows) for post in posts)]

    shortlisted = best()
    assert len(found.nearest(posts[0], rows)[0]) <= index.SHORTLIST + 1 < len(rows)
    monkeypatch.setattr(index, "SHORTLIST", len(rows))
    assert shortlisted == best()
    assert [row for row, _ in shortlisted] == [*rows[:20], 4001]
