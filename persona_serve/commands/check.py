"""`persona check`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def check(
    bundle: Annotated[Path, typer.Argument(help="A bundle that was exported with --lines.")],
    questions: Annotated[
        Path,
        typer.Argument(help="A .txt with one on each line, or a table: speaker, question, expected."),
    ],
    speaker: Annotated[str | None, typer.Option(help="Ask only this speaker.")] = None,
    min_match: Annotated[
        float | None, typer.Option(min=0, max=1, help="The least match for a line. Default: the bundle's.")
    ] = None,
) -> None:
    """Show a cast's answer to each question, with its source and its match, worst first.

    The exit status is 1 if a reply lacks the text in its question's `expected` column.
    """
    from persona_serve.lines.questions import answer_questions
    from persona_serve.responder import Responder

    answers = answer_questions(Responder(bundle, min_match=min_match), questions, speaker)
    for answer in answers:
        question, reply = answer
        typer.echo(f"{reply.match or 0:.2f} {reply.source:9} {question.post}")
        details = [f"{question.speaker or 'reply'}: {reply.response}"]
        details += [f"cue: {reply.cue}"] if reply.cue else []
        details += [f"WRONG, expected: {question.expected}"] if answer.wrong else []
        typer.echo("".join(f"{'':15}{detail}\n" for detail in details), nl=False)
    authored = sum(answer.reply.source == "line" for answer in answers)
    typer.echo(f"Authored: {authored}. Generated: {len(answers) - authored}.")
    if wrong := sum(answer.wrong for answer in answers):
        sys.exit(
            f"error: {wrong} of the replies lack the expected text. Add their questions to the sheet as cues."
        )
