"""What a reply may not say: a blocked word, a number that it was not given, or a loop."""

import math
from enum import Enum, auto

from model_core.decoding.blocklist import BlockList
from model_core.decoding.drafts import Draft
from model_core.decoding.numbers import states_other
from model_core.decoding.repeats import Repeat, repeated_characters, repeated_words
from model_core.decoding.strategies import Task

SURE = math.log(0.5)
"""A model is sure of what it finds more likely than not."""
NO_CHOICE = math.log(0.95)
"""Where a token is this likely, the others are slips of the pen."""


class Fault(Enum):
    FORBIDDEN = auto()
    LOOP = auto()
    """A repeat that the model was not sure of."""
    LAST_WORD = auto()
    """A loop that costs only its last word or character, such as one that the model is sure of."""


def fault_in(draft: Draft, before: Draft, whole: bool, task: Task, block_list: BlockList) -> Fault | None:
    """What the last token brought to light. A word is judged only once it is complete."""
    if not block_list.first_words.isdisjoint(draft.words) and block_list.blocks(draft.text, whole):
        return Fault.FORBIDDEN
    if task.numbers is not None and states_other(draft.text, task.numbers, whole):
        return Fault.FORBIDDEN
    if not task.strategy.blocks_repeats:
        return None
    for count in range(len(before.words) + 1, len(draft.words) + 1):
        repeat = repeated_words(draft.words[:count])
        # The last token only shows that the word has ended, so its own chance does not count.
        if repeat and (loop := _loop(repeat, draft.log_probs[draft.begun[count - repeat.words] : -1])):
            return loop
    if draft.text != before.text and (repeat := repeated_characters(draft.text)):
        return _loop(repeat, draft.log_probs[-2:])
    return None


def would_loop(draft: Draft) -> bool:
    """Whether it is a loop if its partial word ends here."""
    repeat = draft.partial and repeated_words((*draft.words, draft.partial))
    return bool(repeat and _loop(repeat, draft.log_probs[draft.begun[-repeat.words] :]))


def _loop(repeat: Repeat, log_probs: tuple[float, ...]) -> Fault | None:
    return Fault.LAST_WORD if repeat.endless else Fault.LOOP if sum(log_probs) < SURE else None


def doomed_start(before: Draft, fault: Fault, chance: float) -> tuple[int, ...] | None:
    """The start of a draft that search gives up, given a fault's chance at this step.

    Refusing only the last token would make it spell the same word another way. So it goes back to the
    word's start, if that was bound for the fault, and on to the last real choice.
    """
    length, least = len(before.tokens), 1
    if fault is Fault.LAST_WORD:
        least += before.begun[-1] if before.partial else max(0, length - len(before.pending))
    if (odds := math.log(max(chance, 1e-30))) < SURE or length < least:
        return None
    word_start = before.begun[-1] if before.begun else 0
    while length > least:
        odds += (log_prob := before.log_probs[length - 1])
        if log_prob < NO_CHOICE and (length <= word_start + 1 or odds < SURE):
            break
        length -= 1
    return before.tokens[:length]
