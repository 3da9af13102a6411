"""WhatsApp's "Export chat", from Android or iOS, in any locale."""

import re
from collections.abc import Iterator

from training.readers.chats.timeline import DELETED, MEDIA, NOTICE, Message, chat_turns
from training.readers.source import Source, Turn
from training.readers.times import CLOCK, DATE

STAMP = rf"{DATE}\D{{1,16}}?{CLOCK}"
STYLES = (
    re.compile(rf"\[(?P<time>{STAMP}[^\d\]]{{0,16}})\]\s(?P<rest>.*)"),
    re.compile(rf"(?P<time>{STAMP}[^\d:]{{0,16}}?)\s[-–]\s(?P<rest>.*)"),
    re.compile(rf"(?P<time>{STAMP}(?i:\s[ap]\.?\s?m\.?)?):\s(?P<rest>.*)"),
)
"""iOS, Android, and early iOS."""
MARK = "\u200e"
"""iOS writes this invisible mark before its own words, in every language."""
INVISIBLE = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
SENDER = re.compile(r'(?:~\s)?((?:[^:"“„«]|["“][^:"”]*["”]){1,80}?)[:：](?:\s|$)(.*)')
"""A notice has no sender, though it may quote a group's name that has a colon."""
FILE_NAME = r"(?:[A-Z]{3}-\d{8}-WA\d+\.?\w*|[^:]{1,200}\.(?:pdf|vcf|docx?|xlsx?|pptx?|jpe?g|png|mp[34]|zip))"
FILE = re.compile(rf"\s*{FILE_NAME}(\s•.*)?\s*")
PLACEHOLDER = re.compile(
    rf"<[^\W\d][^<>]*>|{FILE_NAME} \([^()]+\)|null|\w+: https://maps\.google\.com/\S*"
    r"|(image|video|audio|sticker|GIF|Contact card|video note|(.* )?document) omitted"
    r"|live location shared|Missed (group )?(voice|video) call"
)
EDITED = re.compile(r"\s*<(?:[^\W\d][^<>]* [^<>]+ [^<>]+|[^\x00-\x7f][^<>]*|\w+ \w*(?:edit|modif)\w*)>$")
GONE = re.compile(
    r"(This message was deleted|You deleted this message|Waiting for this message"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht"
    r"|Se eliminó este mensaje|Eliminaste este mensaje|Este mensaje fue eliminado"
    r"|Ce message a été supprimé|Vous avez supprimé ce message"
    r"|Mensagem apagada|Es[st]a mensagem foi apagada|Você apagou es[st]a mensagem"
    r"|Questo messaggio è stato eliminato|Hai eliminato questo messaggio"
    r"|Dit bericht is verwijderd|(Je hebt|U hebt) dit bericht verwijderd"
    r"|Данное сообщение удалено|Вы удалили данное сообщение"
    r"|Bu mesaj silindi|Bu mesajı sildiniz|Pesan ini (telah )?dihapus|Anda (telah )?menghapus pesan ini)\.?"
)
ENCRYPTED = re.compile(r"Messages (and calls are|to this \w+ are now secured with) end-to-end encrypt")


def is_whatsapp(head: list[str]) -> bool:
    """A title may stand above the first message, but then more than one must follow."""
    stamped = [_style(line) is not None for line in head if line.strip()]
    return any(stamped[:1]) or (any(stamped[:5]) and sum(stamped) > len(stamped) / 2)


def read_whatsapp(source: Source) -> Iterator[Turn]:
    source.reading = "WhatsApp chat"
    return chat_turns(source, [(_message(*entry) for entry in _entries(source))])


def _style(line: str) -> re.Pattern[str] | None:
    return next((style for style in STYLES if style.match(INVISIBLE.sub("", line))), None)


def _entries(source: Source) -> list[tuple[int, str, str, list[str]]]:
    """For each message: its line, its time, what follows the time, and its lines as they were written."""
    entries: list[tuple[int, str, str, list[str]]] = []
    style = None  # the first line's: a message may quote lines from another phone
    for line, written in enumerate(source.lines(), 1):
        style = style or _style(written)
        if style and (found := style.match(INVISIBLE.sub("", written))):
            entries.append((line, found["time"], found["rest"].strip(), [written]))
        elif entries:
            entries[-1][3].append(written)
        elif written.strip():
            source.drop("above the header", line)
    return entries


def _message(line: int, time: str, rest: str, written: list[str]) -> Message:
    sent = SENDER.fullmatch(rest)
    if not sent or ENCRYPTED.match(sent[2]):
        return Message(line, "", "", time, NOTICE)
    speaker, first = sent[1].strip(), sent[2].strip()
    if GONE.fullmatch(first):
        return Message(line, speaker, "", time, DELETED)
    if first == "POLL:":
        return Message(line, speaker, "", time, MEDIA)
    more = INVISIBLE.sub("", " ".join(written[1:]))
    body = " ".join(written).partition(": ")[2]
    if written[0].startswith(MARK + "[") and MARK in body:  # an attachment, after its caption if it has one
        first, more = "", INVISIBLE.sub("", body.partition(MARK)[0])
    elif written[0].startswith("[") and body.startswith(MARK) and not PLACEHOLDER.fullmatch(first):
        return Message(line, speaker, "", time, NOTICE)
    if not first or PLACEHOLDER.fullmatch(first):
        first, more = "", "" if FILE.fullmatch(more) else more
    return Message(line, speaker, EDITED.sub("", f"{first} {more}".strip()), time)
