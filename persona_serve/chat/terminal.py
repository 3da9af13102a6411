"""Reads a chat's lines and shows its replies. Nothing that it prints is taken as markup or an escape code."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import TextIOWrapper
from itertools import cycle
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from model_core.errors import RequestError, valid_ones
from model_core.request import ExplainedToken
from persona_serve.chat.conversation import Conversation, Exchange

COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
HELP = """\
/set NAME=VALUE    set a persona or a request field, such as n=3 or explain=true; NAME= clears it
/compare [NAME]    answer the last message as each speaker or attribute value; NAME=A,B picks some
/personas          show the model, its personas and what is set
/curl              show the last request as a command for `persona serve`
/new               forget the conversation
/quit              leave; so does Ctrl-D"""


class Terminal:
    def __init__(self, conversation: Conversation) -> None:
        self._chat = conversation
        self._out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._commands: dict[str, Callable[[str], object]] = {
            "/set": self._set,
            "/compare": self._compare,
            "/personas": lambda _: self._show_personas(),
            "/curl": lambda _: self._out.print(_curl(conversation.last().request)),
            "/new": lambda _: conversation.exchanges.clear(),
            "/help": lambda _: self._out.print(HELP),
            "/quit": lambda _: sys.exit(),
        }

    def run(self) -> None:
        self._show_personas()
        self._out.print("Write a message, or /help.", style="dim")
        for line in filter(None, map(str.strip, _lines())):
            try:
                self._handle(line)
            except RequestError as error:
                self._out.print(_plain(f"error: {error}", "red"))

    def _handle(self, line: str) -> None:
        command, _, argument = line.partition(" ")
        if not command.startswith("/"):
            self._show(self._chat.say(line))
        elif command in self._commands:
            self._commands[command](argument.strip())
        else:
            raise RequestError(f"Unknown command. {valid_ones(command, self._commands)}")

    def _set(self, assignment: str) -> None:
        before = self._chat.engine
        self._chat.change([assignment])
        if self._chat.engine is not before:
            self._show_personas()

    def _compare(self, argument: str) -> None:
        table = Table.grid(padding=(0, 2))
        for exchange in self._chat.compare(argument):
            table.add_row(_persona(exchange.request), self._response(exchange), _facts(exchange))
        self._out.print(table, soft_wrap=False)

    def _show_personas(self) -> None:
        engine = self._chat.engine
        others = [f"/set model={other.name}" for other in self._chat.responder.engines if other is not engine]
        self._out.print(
            _plain(engine.name, "bold"), _plain(f"(also: {', '.join(others)})" if others else "", "dim")
        )
        for (name, values), colour in zip(self._chat.choices().items(), cycle(COLOURS)):
            self._out.print(" ", _plain(name, colour) + _plain(f": {', '.join(values)}"))
        if self._chat.fields:
            self._out.print(_plain(f"  set: {json.dumps(self._chat.fields, ensure_ascii=False)}", "dim"))

    def _show(self, exchange: Exchange) -> None:
        self._out.print(_persona(exchange.request) + ">", self._response(exchange), "", _facts(exchange))
        if len(exchange.reply.candidates) > 1:
            for candidate in exchange.reply.candidates:
                self._out.print(_plain(f"{candidate.score:8.2f}  {candidate.text}", "dim"))

    def _response(self, exchange: Exchange) -> Text:
        if not exchange.reply.explain:
            return _plain(exchange.reply.response)
        return Text.assemble(*(_plain(token.text, _style(token)) for token in exchange.reply.explain))


def _lines() -> Iterator[str]:
    if isinstance(sys.stdin, TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # bytes that are no text then get an error message
    interactive = sys.stdin.isatty()
    if interactive:
        with suppress(ImportError):  # Windows has none
            import readline  # noqa: F401 - the import gives `input` line editing and recall
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("you> " if interactive else "")
    if interactive:
        print()


def _plain(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text), style)


def _persona(request: Mapping[str, Any]) -> Text:
    values: Sequence[str] = list(request.get("profile", {}).values())
    name = ", ".join(values) or request.get("speaker", "no persona")
    return _plain(f"{name} to {request['addressee']}" if "addressee" in request else name, "bold")


def _facts(exchange: Exchange) -> Text:
    seed = f", seed {exchange.reply.seed}" if "seed" in exchange.request else ""
    cut = ", input cut to fit the model" if exchange.reply.truncated else ""
    return Text(f"({exchange.seconds * 1000:.0f} ms{seed}{cut})", "dim")


def _style(token: ExplainedToken) -> str:
    """The colour of the heaviest attribute, underlined where the gate favours the persona."""
    weights = zip((token.attributes or {}).values(), cycle(COLOURS))
    colour = max(weights, key=lambda pair: pair[0], default=(0.0, "default"))[1]
    return f"{colour} underline" if token.gate is not None and token.gate < 0.5 else colour


def _curl(request: Mapping[str, Any]) -> str:
    body = shlex.quote(json.dumps(request))
    return f"curl http://127.0.0.1:8000/respond -H 'Content-Type: application/json' -d {body}"
