"""`persona chat`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from model_core.options import Device, RuntimeName


def chat(
    bundles: Annotated[list[Path] | None, Argument(help="Default: the demos.", show_default=False)] = None,
    speaker: Annotated[str | None, Option(help="Who replies.")] = None,
    addressee: Annotated[str | None, Option(help="Who you are.")] = None,
    profile: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A character model takes any key, such as job=baker. Repeatable."),
    ] = None,
    description: Annotated[str | None, Option(help="Free text about a character who replies.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A profile attribute or a request field. Repeatable."),
    ] = None,
    device: Annotated[Device, Option(envvar="PERSONA_DEVICE")] = "auto",
    runtime: Annotated[RuntimeName, Option(envvar="PERSONA_RUNTIME")] = "auto",
    block_list: Annotated[
        Path | None, Option(envvar="PERSONA_BLOCK_LIST", help="Replaces the block list.")
    ] = None,
    block_extra: Annotated[
        Path | None, Option(envvar="PERSONA_BLOCK_EXTRA", help="Adds to the block list.")
    ] = None,
) -> None:
    """Chat with a model in the terminal. It needs no server. Type /help for the commands."""
    from persona_serve.chat.conversation import PROFILE, Conversation
    from persona_serve.chat.terminal import Terminal
    from persona_serve.responder import Responder

    responder = Responder(
        bundles, device=device, runtime=runtime, block_list=block_list, block_extra=block_extra
    )
    texts = {"speaker": speaker, "addressee": addressee, "description": description}
    fields = [f"{name}={text}" for name, text in texts.items() if text]
    conversation = Conversation(responder)
    conversation.change([*fields, *(PROFILE + pair for pair in profile or []), *(settings or [])])
    Terminal(conversation).run()
