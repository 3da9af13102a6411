"""Which reader a file needs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.chats.discord import is_discord, is_discord_table, read_discord
from training.readers.chats.messenger import is_messenger, read_messenger
from training.readers.chats.parts import SLACK_DAY, parts_of
from training.readers.chats.slack import is_slack, read_slack
from training.readers.chats.telegram import is_telegram, read_telegram
from training.readers.chats.whatsapp import is_whatsapp, read_whatsapp
from training.readers.convai2 import is_convai2, read_convai2
from training.readers.convokit import is_utterance, read_convokit
from training.readers.files import TABLES
from training.readers.grids import HEADER_WITHIN, header_score
from training.readers.message_lists import LISTS, holds_messages
from training.readers.messages import read_messages
from training.readers.names import NONE, plain, speech_score
from training.readers.parlai import is_parlai, read_parlai
from training.readers.personaldialog import is_dialog, read_personaldialog
from training.readers.records import RECORDS, NotText, first_record
from training.readers.screenplays import read_screenplay, screenplay_turns
from training.readers.scripts import HEADING, NO_SPEAKER, read_script, script_lines, script_turns
from training.readers.source import Dropped, Source, Turn
from training.readers.speech import without_directions
from training.readers.tables import open_table, read_table
from training.readers.unread import CONVERT, refuse_by_content, refuse_by_keys, refuse_by_name
from training.readers.workbooks import WORKBOOKS
from training.readers.yarn import is_yarn, read_yarn
from training.readers.yarn_lines import is_yarn_strings, read_yarn_strings
from training.settings.data import Format

READERS: dict[Format, Callable[[Source], Iterator[Turn]]] = {
    "table": read_table,
    "messages": read_messages,
    "convokit": read_convokit,
    "personaldialog": read_personaldialog,
    "convai2": read_convai2,
    "parlai": read_parlai,
    "script": read_script,
    "screenplay": read_screenplay,
    "yarn": lambda source: (read_yarn_strings if source.suffix in TABLES else read_yarn)(source),
    "whatsapp": read_whatsapp,
    "telegram": read_telegram,
    "discord": read_discord,
    "slack": read_slack,
    "messenger": read_messenger,
}
SCRIPT_WITHIN = 1000
FIELD_NAMES = {"id", "date", "subject", "to", "from", "text", "url", "type", "tag", "name", "description"}
"""A file with several of these before its colons lists fields, not speeches."""


def read_turns(source: Source) -> Iterator[Turn]:
    chosen = source.settings.format
    if source.path.is_dir():
        folder: Format = "slack" if parts_of(source.path, SLACK_DAY) else "messenger"
        if chosen not in ("auto", folder):
            raise PersonaError(
                f"{source.path} is a {folder.title()} export. Drop --format, or name its files."
            )
        chosen = folder
    try:
        if chosen == "auto":
            chosen = _recognise(replace(source, dropped=Dropped(), warnings=[]))
        turns = READERS[chosen](source)
        if fold(source.settings.speaker_column or "") == NONE and chosen != "table":
            source.applied.add("speaker_column")
            turns = (turn._replace(speaker="") for turn in turns)
        yield from turns
    except NotText as error:
        raise PersonaError(f"In {source.path}, {error}. Check --attributes and the column flags.") from None


def _recognise(source: Source) -> Format:
    refuse_by_name(source)
    if source.suffix in RECORDS:
        return _kind_of_records(source)
    if source.suffix in TABLES:
        return _kind_of_table(source)
    if source.suffix in (".yarn", ".fountain"):
        return "yarn" if source.suffix == ".yarn" else "screenplay"
    head = list(islice(source.lines(), SCRIPT_WITHIN))
    if is_whatsapp(head[:HEADER_WITHIN]):
        return "whatsapp"
    if any(map(is_parlai, head[:HEADER_WITHIN])):
        return "parlai"
    if header_score(source, lambda cells: speech_score(cells, source.settings)) > 1:
        return _kind_of_table(source)
    if is_yarn(head):
        return "yarn"
    refuse_by_content(source, head[:100])
    numbered = [is_convai2(line) for line in head[:HEADER_WITHIN] if line.strip()]
    return "convai2" if sum(numbered) > len(numbered) / 2 else _kind_of_script(source)


def _kind_of_records(source: Source) -> Format:
    first = first_record(source, lists_as=LISTS[0])
    refuse_by_keys(source, first)
    signs: dict[Format, bool] = {
        "personaldialog": is_dialog(first),
        "telegram": is_telegram(first),
        "discord": is_discord(first),
        "messenger": is_messenger(first),
        "slack": is_slack(first),
        "messages": holds_messages(first, source.settings),
        "convokit": is_utterance(first),
    }
    return next((name for name, fits in signs.items() if fits), "table")


def _kind_of_table(source: Source) -> Format:
    """A flag that only a plain table can follow asks for one."""
    if source.suffix in WORKBOOKS or source.settings.conversation_column:
        return "table"
    header = open_table(source).header
    refuse_by_keys(source, dict.fromkeys(map(fold, header)))
    return "discord" if is_discord_table(header) else "yarn" if is_yarn_strings(header) else "table"


def _kind_of_script(source: Source) -> Format:
    """A script has speakers who come back, and more speeches than other prose."""
    lines = list(islice(script_lines(source), SCRIPT_WITHIN))
    if not "".join(lines).strip():
        raise PersonaError(f"{source.path} is empty.")
    above = [turn.speaker for turn in screenplay_turns(replace(source, dropped=Dropped()), lines)]
    names = [turn.speaker for turn in script_turns(source, lines)]
    has_scenes = any(HEADING.match(line.strip()) and "#" not in line for line in lines)
    if len(above) > max(1, len(names)) and (has_scenes or _come_back(above)):
        return "screenplay"
    directions = sum(bool(line.strip()) and not without_directions(line).strip(" \t\n.") for line in lines)
    prose = source.dropped.counts[NO_SPEAKER] - directions
    if len(names) < prose / (3 if has_scenes else 1) or not names:
        cause = "too few of its lines start with a name and a colon"
    elif len({plain(name) for name in names} & FIELD_NAMES) > 1:
        cause = "the words before its colons are names of fields"
    elif len(names) > 4 and not (has_scenes or _come_back(names)):
        cause = "hardly any name before a colon comes again"
    else:
        return "script"
    raise PersonaError(
        f"{source.path} is in no known format. It does not look like a `Name: line` script: {cause}. "
        f"{CONVERT} Or name its format with --format."
    )


def _come_back(names: list[str]) -> bool:
    return len({fold(name) for name in names}) <= 0.8 * len(names)
