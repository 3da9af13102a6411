"""A Discord channel, as DiscordChatExporter writes it in JSON or CSV."""

import re
from collections.abc import Iterator

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.chats.timeline import BOT, NOTICE, Message, chat_turns, with_chosen_fields
from training.readers.records import RECORDS, Record, as_text, field_of, first_of, objects_in, read_records
from training.readers.source import Source, Turn
from training.readers.tables import open_table

COLUMNS = ("author", "date", "content", "attachments")
SPOKEN_TYPES = ("", "default", "reply", "0", "19", "20", "23")
"""By name, or by Discord's number. The last two are a bot's answers to commands."""
CSV_NOTICE = re.compile(
    r"(Pinned a message|Joined the server|Started a (thread|call( that lasted [\d,]+ minutes)?)"
    r"|Left the group|(Added|Removed) (a recipient|.+ (to|from) the group)|Changed the channel (icon|name))\."
    r"|Changed the channel name: .*"
)
"""The CSV has no column for a message's type."""
MENTION = re.compile(r"<@!?(\d+)>")
EMOJI = re.compile(r"<a?(:\w+:)\d+>")


def is_discord(record: Record) -> bool:
    return {"guild", "channel", "messages"} <= record.keys()


def is_discord_table(cells: list[str]) -> bool:
    return {*COLUMNS} <= {fold(cell) for cell in cells}


def read_discord(source: Source) -> Iterator[Turn]:
    source.reading = "Discord export"
    if source.suffix not in RECORDS:
        return chat_turns(source, [_rows(source)])
    records = [record for _, record in read_records(source) if record]
    source.unit = "message"
    return chat_turns(source, (_messages(source, record) for record in records))


def _messages(source: Source, channel: Record) -> Iterator[Message]:
    for number, entry in enumerate(objects_in(channel.get("messages")), 1):
        notice = fold(as_text(entry.get("type"))) not in SPOKEN_TYPES
        message = Message(
            number,
            as_text(field_of(entry, "author.nickname") or field_of(entry, "author.name")),
            _text(entry),
            as_text(entry.get("timestamp")),
            NOTICE if notice else BOT if field_of(entry, "author.isbot") else None,
            as_text(entry.get("id")),
            as_text(field_of(entry, "reference.messageid")),
        )
        yield with_chosen_fields(source, message, entry)


def _text(entry: Record) -> str:
    people = objects_in(entry.get("mentions"))
    names = {as_text(person.get("id")): as_text(first_of(person, "nickname", "name")) for person in people}
    text = MENTION.sub(lambda found: "@" + names.get(found[1], "someone"), as_text(entry.get("content")))
    return EMOJI.sub(r"\1", text)


def _rows(source: Source) -> Iterator[Message]:
    grid = open_table(source)
    if not is_discord_table(grid.header):
        raise PersonaError(f"{source.path} lacks one of the columns {', '.join(COLUMNS)}. Drop --format.")
    header = [fold(name) for name in grid.header]
    for line, cells in grid.rows:
        if cells is None:
            yield Message(line, "", "", "")
        elif [fold(cell) for cell in cells[:2]] == header[:2]:
            source.drop("repeated header", line)
        else:
            row = dict(zip(header, cells, strict=False))
            notice = NOTICE if CSV_NOTICE.fullmatch(row["content"].strip()) else None
            message = Message(line, row["author"], _text(row), row["date"], notice)
            yield with_chosen_fields(source, message, row)
