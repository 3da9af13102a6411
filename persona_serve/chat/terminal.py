"""Reads a chat's lines and shows its replies. Nothing that it prints is taken as markup or an escape code."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from io import TextIOWrapper
from itertools import cycle
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from model_core.errors import RequestError, valid_ones
from model_core.lines.sheet import FALLBACK
from model_core.personas import DESCRIPTION, fold
from model_core.request import ExplainedToken
from persona_serve.chat.conversation import Conversation, Exchange

COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
HELP = """\
/set NAME=VALUE    set a persona or a request field, such as n=3 or explain=true; NAME= clears it
/set profile.KEY=VALUE, /set description=TEXT
                   describe a character model's persona, with any keys
/compare [NAME]    answer the last message as each speaker or attribute value; NAME=A,B picks some
/compare profile.KEY=A,B
                   the same for a character; put a value that holds a comma in double quotes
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
        for value, exchange in self._chat.compare(argument).items():
            table.add_row(_plain(value or "not given", "bold"), self._response(exchange), _facts(exchange))
        self._out.print(table, soft_wrap=False)

    def _show_personas(self) -> None:
        engine = self._chat.engine
        others = [f"/set model={other.name}" for other in self._chat.responder.engines if other is not engine]
        self._out.print(
            _plain(engine.name, "bold"), _plain(f"(also: {', '.join(others)})" if others else "", "dim")
        )
        colours = dict(zip(engine.spec.personas.attributes, cycle(COLOURS)))
        for name, values in self._chat.choices().items():
            self._out.print(" ", _plain(name, colours.get(name, "bold")) + _plain(f": {', '.join(values)}"))
        for speaker, stored in engine.spec.personas.profiles.items():
            self._out.print(_plain(f"  {speaker}: {json.dumps(stored, ensure_ascii=False)}"))
        if engine.spec.personas.kind == "character":
            self._out.print("  Any profile: /set profile.name=Maren, /set description=I keep a lighthouse.")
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
        given = set(map(fold, exchange.request.get("profile", ())))
        return Text.assemble(*(_plain(token.text, _style(token, given)) for token in exchange.reply.explain))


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
    profile: Mapping[str, str] = request.get("profile", {})
    named = next((value for key, value in profile.items() if fold(key) == "name"), request.get("speaker"))
    name = named or ", ".join(profile.values()) or ("character" if DESCRIPTION in request else "no persona")
    return _plain(f"{name} to {request['addressee']}" if "addressee" in request else name, "bold")


def _facts(exchange: Exchange) -> Text:
    reply = exchange.reply
    authored = reply.source == "line"
    facts = {
        "authored fallback" if reply.cue == FALLBACK else "authored": authored,
        f"{'' if authored else 'generated, best '}match {reply.match or 0:.2f}": reply.match is not None,
        f"{exchange.seconds * 1000:.0f} ms": True,
        f"seed {reply.seed}": "seed" in exchange.request,
        "cut off": any(c.text == reply.response and c.finish_reason == "length" for c in reply.candidates),
        "input cut to fit the model": reply.truncated,
    }
    return Text(f"({', '.join(fact for fact, holds in facts.items() if holds)})", "dim")


def _style(token: ExplainedToken, given: Collection[str]) -> str:
    """The colour of the heaviest attribute that was given, underlined where the gate favours the persona."""
    coloured = zip((token.attributes or {}).items(), cycle(COLOURS))
    weights = [(weight, colour) for (name, weight), colour in coloured if fold(name) in given]
    colour = max(weights, key=lambda pair: pair[0], default=(0.0, "default"))[1]
    return f"{colour} underline" if token.gate is not None and token.gate < 0.5 else colour


def _curl(request: Mapping[str, Any]) -> str:
    body = shlex.quote(json.dumps(request))
    return f"curl http://127.0.0.1:8000/respond -H 'Content-Type: application/json' -d {body}"
