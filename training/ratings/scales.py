"""The questions that each paper put to its raters."""

from typing import Literal, NamedTuple

ScaleName = Literal["zheng", "liang"]


class Scale(NamedTuple):
    questions: dict[str, str]  # by column name
    scores: range
    accepted: int  # the least score that counts as accepted
    legend: str


SCALES: dict[ScaleName, Scale] = {
    "zheng": Scale(
        {
            "fluency": "The reply is grammatical and reads naturally.",
            "appropriateness": "The reply fits the conversation, and any use of the persona is reasonable.",
        },
        range(1, 6),
        4,
        "From 1, strongly disagree, to 5, strongly agree.",
    ),
    "liang": Scale(
        {"quality": "How good is the reply?"},
        range(-2, 3),
        1,
        "-2 poor, -1 weird, 0 fair or hard to judge, 1 makes sense, 2 in character.",
    ),
}
