"""The figures that a report can hold, in its order."""

from typing import NamedTuple


class Metric(NamedTuple):
    label: str
    style: str  # a format specification
    per_token: bool = False  # so it compares only between models of one tokenizer
    paired: bool = True  # every model's figure is of the same pairs


METRICS = {
    "perplexity": Metric("Perplexity", ".2f", per_token=True),
    "bits_per_character": Metric("Bits per character", ".3f"),
    "paper_coarse": Metric("Coarse, paper formula", ".2f", per_token=True),
    "paper_fine": Metric("Fine, paper formula", ".2f", per_token=True),
    "reconstruction": Metric("Reconstruction, nats", ".2f"),
    "kl": Metric("KL, nats", ".2f"),
    "elbo": Metric("ELBO, nats", ".2f"),
    "bow": Metric("Bag of words, nats", ".2f", per_token=True),
    "active_units": Metric("Active units", ".0f"),
    "wrong_persona": Metric("Rise with wrong persona", ".1%", per_token=True),
    "wrong_post": Metric("Rise with wrong post", ".1%", per_token=True),
    "distinct_1": Metric("Distinct-1", ".3f"),
    "distinct_2": Metric("Distinct-2", ".3f"),
    "commonest_reply": Metric("Commonest reply", ".1%"),
    "copied": Metric("Long replies copied", ".1%", paired=False),
}
