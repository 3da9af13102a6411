"""The usual names of a table's columns and of a message's fields."""

import re
from functools import lru_cache

from model_core.personas import fold
from training.settings.data import DataSettings

NONE = "none"
_GROUPS = ("conversation", "conv", "episode", "scene", "season", "session", "thread")
_PEOPLE = ("speaker", "character", "author", "user")
USUAL = {
    "text": {"text", "line", "dialogue", "dialog", "utterance", "message", "content", "sentence"},
    "speaker": {
        *("name", "role", "sender", "from", "responder", "persona"),
        *(who + end for who in _PEOPLE for end in ("", "id", "name")),
    },
    "conversation": {
        *_GROUPS,
        *(
            group + end
            for group in (*_GROUPS, "dialogue", "dialog", "chat")
            for end in ("id", "no", "number")
        ),
    },
    "post": {"post", "prompt", "question", "query", "input", "context", "source", "instruction"},
    "response": {"response", "reply", "answer", "output", "completion", "target"},
    "addressee": {"addressee", "poster"},
    "time": {
        *("timestamp", "time", "date", "datetime", "t", "timestampm"),  # `ts` and `timestamp_ms`, made plain
        *("created", "createdat", "createdutc", "createtime", "sent", "sentat", "datesent", "messagedate"),
    },
}
ENDINGS = {
    "text": USUAL["text"] | {"word", "speech", "body", "msg"},
    "speaker": {*_PEOPLE, "sender", "responder", "persona", "npc", "who", "username", "nickname", "creator"},
    "conversation": set(_GROUPS),
    "post": {"post", "prompt", "question", "query", "input", "instruction", "cue", "trigger"},
    "response": USUAL["response"] - {"target"},
}
"""Last words that suggest a role, as in `Player Line`. They count where no column has a usual name."""
SYSTEM = {"system", "systemprompt", "systemmessage"}
LABELS = ("id", "name", "no", "number", "title")
LISTENER = {"to", "target", "addressed", "receiving", "other", "parent"}
ANNOTATIONS = {"emotion", "mood", "sentiment", "condition", "act", "intent", "label", "type", "language"}
"""Their values can look like names that take turns."""
HEADING = re.compile(r"\s*\w{1,40}([ .-]\w{1,40}){0,2}\s*")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A column's name without case, punctuation or plural."""
    return re.sub("ies$", "y", re.sub(r"[\W_]", "", fold(name))).removesuffix("s")


def words_of(name: str) -> list[str]:
    return [plain(word) for word in re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))]


def ends_as(name: str, role: str) -> bool:
    """Whether a name's last word suggests a role. `NPC Name` and `Scene Title` end in their first word."""
    words = words_of(name)
    if role in ("speaker", "conversation") and words and words[-1] in LABELS:
        words.pop()
    if not words or plain(name) in SYSTEM or (role == "speaker" and LISTENER & {*words}):
        return False
    return words[-1] in ENDINGS.get(role, ())


def flagged(role: str, settings: DataSettings) -> str | None:
    name: str | None = getattr(settings, f"{role}_column")
    return name


def speech_score(cells: list[str], settings: DataSettings) -> int:
    """How well a row would do as the header of a table of turns or pairs."""
    names = {plain(cell) for cell in cells if len(cell) < 200} - {""}
    roles = [role for role in USUAL if role != "time"]
    named = sum(bool(names & {*USUAL[role], plain(flagged(role, settings) or "")}) for role in roles)
    if named > 1:
        return named
    short = [cell for cell in cells if HEADING.fullmatch(cell)]
    suggested = [{role for role in ENDINGS if ends_as(cell, role)} for cell in short]
    if sum(map(bool, suggested)) > 1 and any(roles & {"text", "response"} for roles in suggested):
        return 2
    return named if holds_speech(cells, settings) else 0


def holds_speech(cells: list[str], settings: DataSettings) -> bool:
    names = {plain(name) for name in (settings.text_column, settings.response_column) if name}
    return any(plain(cell) in USUAL["text"] | USUAL["response"] | names for cell in cells if len(cell) < 200)
