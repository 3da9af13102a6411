"""How well a model predicts the true replies."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from model_core.network.network import Network
from training.evaluation.estimates import Estimate, bootstrap
from training.evaluation.examples import Example, encode
from training.evaluation.likelihood import Posterior, Values, nll, nll_from_posterior, nll_from_prior
from training.evaluation.model import Model
from training.learning.batches import Indices
from training.learning.validation import ACTIVE_KL


class Predictions:
    """Examples as one model sees them."""

    def __init__(self, model: Model, examples: Sequence[Example]) -> None:
        self.model, self.pairs = model, [encode(example, model.spec) for example in examples]
        self.tokens = np.array([len(pair.target) for pair in self.pairs], float)
        self.characters = np.array([len(example.reply) for example in examples], float)

    @cached_property
    def nats(self) -> Values:
        """Of each true reply. A CVAE's z is its prior's mean."""
        return nll(self.model.runtime, self.pairs)


def likelihood_figures(true: Predictions, samples: int = 1) -> dict[str, Estimate]:
    model, pairs, tokens, characters = true.model, true.pairs, true.tokens, true.characters
    if not model.spec.architecture.cvae:
        return true_figures(true.nats, tokens, characters) | paper_figures(true.nats, tokens)
    if not isinstance(model.network, Network):  # a bundle, whose served graphs have no recognition network
        return true_figures(nll_from_prior(model.runtime, pairs, samples), tokens, characters)
    posterior = nll_from_posterior(model.network, pairs, samples)
    figures = true_figures(posterior.nll, tokens, characters)
    return figures | paper_figures(posterior.reconstruction, tokens) | latent_figures(posterior)


def mismatch_figures(true: Predictions) -> dict[str, Estimate]:
    """How much worse the true replies score under another pair's persona, and under its post."""
    runtime, pairs, tokens, plain = true.model.runtime, true.pairs, true.tokens, true.nats
    figures = {}
    # A speaker-addressee pair needs another speaker: a change of addressee alone is hardly a wrong persona.
    places = 1 if runtime.spec.personas.kind == "speaker-addressee" else None
    if (others := unlike([pair.persona[:places] for pair in pairs])) is not None:
        wrong = [pair._replace(persona=pairs[row].persona) for pair, row in zip(pairs, others, strict=True)]
        figures["wrong_persona"] = perplexity_rise(nll(runtime, wrong) - plain, tokens)
    if (others := unlike([tuple(pair.source) for pair in pairs])) is not None:
        wrong = [pair._replace(source=pairs[row].source) for pair, row in zip(pairs, others, strict=True)]
        figures["wrong_post"] = perplexity_rise(nll(runtime, wrong) - plain, tokens)
    return figures


def true_figures(nats: Values, tokens: Values, characters: Values) -> dict[str, Estimate]:
    return {
        "perplexity": bootstrap(lambda rows: np.exp(nats[rows].sum() / tokens[rows].sum()), len(nats)),
        "bits_per_character": ratio(nats / np.log(2), characters),
    }


def paper_figures(nats: Values, tokens: Values) -> dict[str, Estimate]:
    """Liang's perplexities, which count the start marker though nothing predicts it."""
    losses = nats / (tokens + 1)
    return {
        "paper_coarse": bootstrap(lambda rows: np.exp(losses[rows].mean()), len(nats)),
        "paper_fine": ratio(np.exp(losses), np.ones_like(losses)),
    }


def latent_figures(posterior: Posterior) -> dict[str, Estimate]:
    kl, replies = posterior.kl.sum(1), np.ones_like(posterior.nll)
    return {
        "reconstruction": ratio(posterior.reconstruction, replies),
        "kl": ratio(kl, replies),
        "elbo": ratio(-posterior.reconstruction - kl, replies),
        "bow": ratio(posterior.bow, replies),
        "active_units": bootstrap(lambda rows: (posterior.kl[rows].mean(0) > ACTIVE_KL).sum(), len(kl)),
    }


def perplexity_rise(extra_nats: Values, tokens: Values) -> Estimate:
    return bootstrap(lambda rows: np.expm1(extra_nats[rows].sum() / tokens[rows].sum()), len(tokens))


def ratio(amounts: Values, units: Values) -> Estimate:
    return bootstrap(lambda rows: amounts[rows].sum() / units[rows].sum(), len(units))


def unlike(keys: Sequence[Hashable]) -> Indices | None:
    """For each key, the place of a random one that differs from it. None if all are the same."""
    numbers: dict[Hashable, int] = {}
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    if len(numbers) < 2:
        return None
    sizes = np.bincount(groups)
    own_size, own_start = sizes[groups], (np.cumsum(sizes) - sizes)[groups]
    drawn = np.random.default_rng(0).integers(len(keys) - own_size)  # among all but its own group
    others: Indices = np.argsort(groups, kind="stable")[drawn + own_size * (drawn >= own_start)]
    return others
