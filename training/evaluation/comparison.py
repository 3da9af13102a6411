"""How models differ on the same pairs, and what makes a comparison unfair."""

from collections.abc import Sequence

from training.evaluation.estimates import Estimate, paired_difference
from training.evaluation.evaluation import Evaluation
from training.evaluation.examples import same_pairs
from training.evaluation.metrics import METRICS

UNEQUAL = 1.05  # the ratio of training tokens from which budgets count as different


def differences(evaluation: Evaluation, baseline: Evaluation) -> dict[str, Estimate]:
    """Each figure less the baseline's, where the two compare."""
    if evaluation is baseline or not same_pairs([evaluation.examples, baseline.examples]):
        return {}
    same_tokens = evaluation.tokenizer == baseline.tokenizer
    return {
        key: paired_difference(evaluation.figures[key], baseline.figures[key])
        for key, metric in METRICS.items()
        if key in evaluation.figures and key in baseline.figures
        if metric.paired and (same_tokens or not metric.per_token)
    }


def caveats(evaluations: Sequence[Evaluation]) -> list[str]:
    found = []
    if not same_pairs([each.examples for each in evaluations]):
        found.append(
            "These runs have different test splits, so their figures do not compare. Give DATA to all."
        )
    if len({each.tokenizer for each in evaluations}) > 1:
        found.append("These models have different tokenizers. Compare bits per character, not perplexity.")
    tokens = [each.budget.tokens for each in evaluations if each.budget]
    if tokens and max(tokens) > UNEQUAL * min(tokens):
        found.append(
            "These runs trained on different numbers of tokens. training.max_tokens gives equal ones."
        )
    return found
