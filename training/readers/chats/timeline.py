"""From an app's messages to turns: bursts, silences, replies and threads."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.messages import flagged_field
from training.readers.records import Record, as_text, field_of
from training.readers.source import NOBODY, Attributes, Source, Turn
from training.readers.times import Clock, is_dated

NOTICE = "notice from the app"
MEDIA = "media without text"
DELETED = "deleted or forwarded message"
BOT = "message from a bot"
LINKS = re.compile(r"(\s*https?://\S+)*\s*")


@dataclass(frozen=True)
class Message:
    line: int
    speaker: str
    text: str
    time: str
    unspoken: str | None = None
    """Why it is not speech. A notice is passed over; anything else still takes its sender's turn."""
    id: str = ""
    reply_to: str = ""
    thread: str = ""
    """A thread's messages answer each other. If this is a message's id, the first of them answers that."""
    attributes: Attributes = ()


@dataclass
class Burst:
    """What one person sent before anybody else did."""

    position: int
    turn: Turn
    time: float
    texts: list[str] = field(default_factory=list)
    closed: bool = False
    """It has started a thread, which would not answer anything added to it."""


def with_chosen_fields(source: Source, message: Message, record: Record) -> Message:
    """The message with the fields of its record that the column flags and `--attributes` name."""
    speaker, text = (flagged_field(source, record, role) for role in ("speaker", "text"))
    values = ((name, field_of(record, fold(name))) for name in source.settings.attributes)
    return replace(
        message,
        speaker=message.speaker if speaker is None else as_text(speaker),
        text=text if isinstance(text, str) else message.text,
        attributes=tuple((name, as_text(value)) for name, value in values if value is not None),
    )


def chat_turns(source: Source, chats: Iterable[Iterable[Message]]) -> Iterator[Turn]:
    """The turns of some chats, each given as its messages, oldest first."""
    source.applied.add("silence_minutes")
    source.lone_turns_are_usual = True
    bursts: list[Burst] = []
    for chat in chats:
        _gather(source, list(_without_notices(source, chat)), bursts)
    for burst in bursts:
        yield burst.turn._replace(text=" ".join(burst.texts) or None)


def _without_notices(source: Source, messages: Iterable[Message]) -> Iterator[Message]:
    for message in messages:
        if message.unspoken == NOTICE:
            source.drop(NOTICE, message.line)
        else:
            yield message


def _gather(source: Source, messages: list[Message], bursts: list[Burst]) -> None:
    latest: dict[str, Burst] = {}  # of each thread
    holding: dict[str, Burst] = {}  # each message
    threads = {message.thread for message in messages} - {""}
    for message, time in zip(messages, _times(source, messages), strict=True):
        last, root = latest.get(message.thread), holding.get(message.thread)
        if last and not root and time - last.time > 60 * source.settings.silence_minutes:
            last = None
        target = holding.get(message.reply_to) if message.reply_to else last or root
        if last and _continues(last, message, target):
            burst = last
        else:
            conversation: Hashable = target.turn.conversation if target else len(bursts)
            answers = target.position if target else NOBODY
            answers_self = target is not None and fold(target.turn.speaker) == fold(message.speaker)
            turn = Turn(
                conversation, message.line, message.speaker, "", message.attributes, answers, not answers_self
            )
            bursts.append(burst := Burst(len(bursts), turn, time))
        burst.time, burst.closed = time, message.id in threads
        latest[message.thread] = burst
        if message.id:
            holding[message.id] = burst
        if reason := _unspoken(source, message):
            source.drop(reason, message.line)
        else:
            burst.texts.append(message.text)


def _continues(last: Burst, message: Message, target: Burst | None) -> bool:
    same_target = target is not None and target.position in (last.position, last.turn.answers)
    return fold(last.turn.speaker) == fold(message.speaker) and same_target and not last.closed


def _unspoken(source: Source, message: Message) -> str | None:
    wanted = message.unspoken == BOT and fold(message.speaker) in map(fold, source.settings.only_speaker)
    if message.unspoken and not wanted:
        return message.unspoken
    return MEDIA if LINKS.fullmatch(message.text) else None


def _times(source: Source, messages: list[Message]) -> list[float]:
    clock = Clock()
    for message in messages:
        clock.add(message.time)
        if message.time and not is_dated(message.time):
            source.malformed(message.line, f"{message.time[:40]!r} is not a date and a time")
    if not (readings := clock.readings()):
        raise PersonaError(
            f"{source.path} has dates with the day first and others with the month first. Export it again."
        )
    times: list[float] = readings[0].tolist()
    return times
