import numpy as np
import pytest
import torch

from model_core.subwords import Subwords
from recipes.rare_words import calibrate
from tests.toy import make_network
from training.corpus.corpus import Pairs


def test_each_group_of_words_ends_with_its_share_of_the_validation_split():
    network = make_network("seq2seq", tie_embeddings=False)
    with torch.no_grad():
        network.vocabulary.weight.zero_()
        network.vocabulary.bias.fill_(-60)[[Subwords.eos, 280, 281, 282]] = torch.tensor(
            [0.5, 0.4997, 2e-4, 1e-4]
        ).log()
    counts = np.zeros(len(network.spec.tokenizer))
    counts[[Subwords.eos, 280, 281, 282]] = 900, 100, 3, 2
    # One reply: 280 three times, the rare 281 once, and the end marker.
    calibrate(
        network, counts, Pairs(*map(np.array, ([270, 280, 280, 280, 281], [0, 1, 5], [-1, 0], [1], [[]])))
    )
    shares = network.vocabulary.bias.softmax(0)[[Subwords.eos, 280, 281, 282]].tolist()
    assert shares == pytest.approx([0.4, 0.4, 0.2 * 2 / 3, 0.2 / 3], abs=0.002)
