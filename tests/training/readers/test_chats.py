import json
import zipfile
from datetime import UTC, datetime

import pytest

from model_core.errors import PersonaError
from tests.training.readers.reading import Read, read_text, write
from training.readers.files import data_files, source_digest

START = 1_714_600_500  # 1 May 2024, 21:55 UTC
# Minutes from the start, sender, and text: None is a picture.
CHAT = [
    (0, "Inês", "Café tonight?"),
    (1, "Kit", "hm"),
    (2, "Kit", None),
    (3, "Kit", "yes 🙂"),
    (4, "Inês", "Good (at eight)."),
    (1500, "Kit", "Lost my keys"),
    (1501, "Inês", "Again?"),
    (1502, "Kit", None),
    (1503, "Inês", "Nice hat"),
]
PAIRS = [("Café tonight?", "hm yes 🙂"), ("hm yes 🙂", "Good (at eight)."), ("Lost my keys", "Again?")]
WHO = [("Kit", "Inês"), ("Inês", "Kit"), ("Inês", "Kit")]


def stamp(minutes, layout="%Y-%m-%dT%H:%M:%S+00:00"):
    return datetime.fromtimestamp(START + 60 * minutes, UTC).strftime(layout)


def whatsapp(layout, media="<Media omitted>", chat=CHAT):
    return "".join(f"{stamp(at, layout)}{who}: {text or media}\n" for at, who, text in chat)


def telegram(chat=CHAT):
    messages = [
        {"id": n, "type": "message", "date": stamp(at, "%Y-%m-%dT%H:%M:%S"), "from": who, "text": text or ""}
        for n, (at, who, text) in enumerate(chat, 1)
    ]
    return {"name": "Kit", "type": "personal_chat", "id": 7, "messages": messages}


def discord(chat=CHAT):
    messages = [
        {
            "id": str(n),
            "type": "Default",
            "timestamp": stamp(at),
            "content": text or "",
            "author": {"id": who, "name": f"{who}_99", "nickname": who, "isBot": False},
        }
        for n, (at, who, text) in enumerate(chat, 1)
    ]
    return {"guild": {"id": "0"}, "channel": {"id": "1"}, "messages": messages}


def slack(chat=CHAT):
    return [
        {"type": "message", "user": f"U{who[0]}", "ts": f"{START + 60 * at}.000100", "text": text or ""}
        for at, who, text in chat
    ]


def messenger(chat=CHAT):
    def garbled(text):
        return text.encode().decode("latin-1")

    messages = [
        {"sender_name": garbled(who), "timestamp_ms": 1000 * (START + 60 * at)}
        | ({"content": garbled(text)} if text else {"photos": [{"uri": "a.jpg"}]})
        for at, who, text in reversed(chat)
    ]
    return {"participants": [], "messages": messages}


USERS = [{"id": "UI", "name": "ines", "real_name": "Inês"}, {"id": "UK", "profile": {"real_name": "Kit"}}]
INBOX = "your_facebook_activity/messages/inbox/kit_1"
ENCRYPTED = [
    {"senderName": who, "timestamp": 1000 * (START + 60 * at), "text": text or "", "type": "text"}
    for at, who, text in CHAT
]
DISCORD_CSV = (
    "AuthorID,Author,Date,Content,Attachments,Reactions\n1,Kit,2024-05-01T21:54:00,Pinned a message.,,\n"
)
EXPORTS = {
    "whatsapp": {"WhatsApp Chat with Kit.txt": whatsapp("%d/%m/%Y, %H:%M - ")},
    "telegram": {"result.json": telegram()},
    "telegram account": {
        "result.json": {"about": "", "chats": {"list": [telegram(CHAT[:5]), telegram(CHAT[5:])]}}
    },
    "discord": {"a.json": discord()},
    "discord csv": {"a.csv": DISCORD_CSV + "".join(f"1,{w},{stamp(at)},{t or ''},,\n" for at, w, t in CHAT)},
    "slack": {
        "users.json": USERS,
        "channels.json": [{"name": "general"}],
        "general/2024-05-01.json": slack()[:2],
        "general/2024-05-02.json": slack()[2:],
    },
    "messenger": {
        "your_facebook_activity/messages/autofill_information.json": {"a": 1},
        f"{INBOX}/message_1.json": messenger(CHAT[2:]),
        f"{INBOX}/message_2.json": messenger(CHAT[:2]),
    },
    "messenger encrypted": {
        "Kit_1.json": {"participants": ["Kit"], "threadName": "a", "messages": ENCRYPTED}
    },
}


def as_written(content):
    return content if isinstance(content, str) else json.dumps(content, indent=1)


def unpack(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder, name, as_written(content))
    return folder


def read_json(folder, content, **settings):
    return read_text(folder, "a.json", as_written(content), **settings)


@pytest.mark.parametrize("app", EXPORTS)
def test_every_app_gives_the_same_pairs_from_its_folder_and_its_zip_file(tmp_path, app):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in EXPORTS[app].items():
            archive.writestr(f"export/{name}", as_written(content))
    for path in (unpack(tmp_path / "export", EXPORTS[app]), tmp_path / "a.zip"):
        read = Read(path)
        assert (read.pairs, read.who, read.conversations) == (PAIRS, WHO, 2)
        assert read.dropped["media without text"] == 2


@pytest.mark.parametrize(
    ("layout", "media"),
    [
        ("%m/%d/%y, %I:%M\u202f%p - ", "IMG-20240501-WA0001.jpg (file attached)"),
        ("%d.%m.%y, %H:%M - ", "<Medien ausgeschlossen>"),
        ("%d-%m-%Y %H:%M - ", "<Media weggelaten>"),
        ("%d/%m/%Y à %H:%M - ", "<Médias omis>"),
        ("%d/%m/%y %H.%M - ", "null"),
        ("%Y/%m/%d %H:%M - ", "<メディアなし>"),
        ("%Y. %m. %d. %H:%M - ", "<미디어 파일 제외됨>"),
        ("[%d/%m/%Y, %H:%M:%S] ", "\u200eimage omitted"),
        ("[%m/%d/%y, %I:%M:%S\u202f%p] ~\u202f", "<attached: 00000012-PHOTO-2024-05-01.jpg>"),
        ("[%d.%m.%Y klo %H.%M.%S] ", "\u200e<liite: 1.jpg>"),
        ("%d/%m/%Y, %H:%M:%S: ", "<image omitted>"),
    ],
)
def test_whatsapp_is_read_in_any_locale(tmp_path, layout, media):
    read = read_text(tmp_path, "a.txt", whatsapp(layout, media).replace("\n", "\r\n"))
    assert (read.pairs, read.who) == (PAIRS, WHO)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1/5/24, 11:59 p. m.", "2/5/24, 12:01 a. m."),
        ("5/1/24, 12:59 PM", "5/1/24, 1:01 PM"),
        ("2024/5/1 上午11:59", "2024/5/1 中午12:01"),
        ("١\u200f/٥\u200f/٢٠٢٤، ١٢:٥٩ م", "١\u200f/٥\u200f/٢٠٢٤، ١:٠١ م"),
    ],
)
def test_noon_and_midnight_are_no_silence(tmp_path, before, after):
    content = f"{before} - A: a\n{after} - B: b\n{after} - A: c\n"
    assert read_text(tmp_path, "a.txt", content, silence_minutes=5).pairs == [("a", "b"), ("b", "c")]


def test_whatsapps_own_words_are_not_speech_on_android(tmp_path):
    said = [
        "Messages and calls are end-to-end encrypted.",
        'Kit changed the group name to "Plan: B"',
        "Kit: List:\nmilk: two\n\n[1/5/24, 10:00:00] Bo: pasted <This message was edited>",
        "Inês: IMG-20240501-WA0002.jpg (Datei angehängt)\nThese? <3",
        "Kit: Diese Nachricht wurde gelöscht",
        "Kit: POLL:\nWhen?\nOPTION: Now (0 votes)",
        "Kit: location: https://maps.google.com/?q=1,2",
        "Inês: Never mind",
    ]
    read = read_text(tmp_path, "a.txt", "".join(f"1/5/24, 10:00 - {text}\n" for text in said))
    assert read.pairs == [("List: milk: two [1/5/24, 10:00:00] Bo: pasted", "These? <3")]
    assert read.who == [("Inês", "Kit")]


def test_whatsapps_own_words_are_not_speech_on_ios_in_any_language(tmp_path):
    content = """[1.5.24, 10:00:00] Verein: @Nachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt.
[1.5.24, 10:01:00] Kit: Schau @<Diese Nachricht wurde bearbeitet.>
@[1.5.24, 10:02:00] Kit: @Bild weggelassen
@[1.5.24, 10:02:00] Kit: Plan.pdf • @3 Seiten @Dokument weggelassen
[1.5.24, 10:03:00] Bo: @Bo ist beigetreten.
@[1.5.24, 10:04:00] Inês: Meins @Bild weggelassen
"""
    read = read_text(tmp_path, "_chat.txt", content.replace("@", "\u200e"))
    assert (read.pairs, read.who) == ([("Schau", "Meins")], [("Inês", "Kit")])


GROUP = [(0, "Inês", "Who has the map?"), (1, "Bo", "Lunch?"), (900, "Kit", "I do"), (901, "Inês", "Thanks")]
GROUP_PAIRS = [("Who has the map?", "Lunch?"), ("Who has the map?", "I do"), ("I do", "Thanks")]


def test_an_explicit_reply_follows_its_target_even_after_a_silence(tmp_path):
    chats = telegram(GROUP), discord(GROUP), slack(GROUP)
    chats[0]["messages"][2]["reply_to_message_id"] = 1
    chats[1]["messages"][2] |= {"type": "Reply", "reference": {"messageId": "1"}}
    for message in (chats[2][0], *chats[2][2:]):
        message["thread_ts"] = chats[2][0]["ts"]
    for chat in chats:
        read = read_json(tmp_path, chat)
        assert (read.pairs, read.conversations) == (GROUP_PAIRS, 1)


def test_a_reply_to_a_message_outside_the_export_answers_nobody(tmp_path):
    chat = telegram(CHAT[:5])
    chat["messages"][1]["reply_to_message_id"] = 404
    assert read_json(tmp_path, chat).pairs == PAIRS[1:2]


def test_the_topics_of_a_telegram_forum_do_not_answer_each_other(tmp_path):
    chat = telegram([(0, "A", "a"), (1, "B", "x"), (2, "C", "b"), (3, "D", "y")])
    for message in chat["messages"][1::2]:
        message["reply_to_message_id"] = 50
    chat["messages"].insert(0, {"id": 50, "type": "service", "action": "topic_created"})
    assert read_json(tmp_path, chat).pairs == [("a", "b"), ("x", "y")]


def test_telegrams_spans_join_without_spaces_and_a_forward_is_not_speech(tmp_path):
    spans = ["Im", {"type": "bold", "text": "poss"}, "ible."]
    chat = telegram([(0, "A", "Well?"), (1, "B", "News"), (2, "B", spans)])
    chat["messages"][1]["forwarded_from"] = "A paper"
    assert read_json(tmp_path, chat).pairs == [("Well?", "Impossible.")]


def test_a_bot_is_read_only_on_request(tmp_path):
    chat = discord([(0, "A", "Roll <:d20:123>"), (1, "Dice", "Seven"), (2, "A", "Bad"), (3, "B", "Very")])
    chat["messages"][1]["author"]["isBot"] = True
    assert read_json(tmp_path, chat).pairs == [("Bad", "Very")]
    assert read_json(tmp_path, chat, only_speaker=("dice",)).pairs == [("Roll :d20:", "Seven")]


def test_a_flag_chooses_another_field_of_an_export_or_is_refused(tmp_path):
    assert read_json(tmp_path, discord(), speaker_column="author.name").who[0] == ("Kit_99", "Inês_99")
    with pytest.raises(PersonaError, match=r"--speaker-column author\.nick applies to nothing.*Discord"):
        read_json(tmp_path, discord(), speaker_column="author.nick")


def test_slacks_markup_and_notices_are_not_speech(tmp_path):
    chat = slack(
        [
            (0, "I", "<@UK> see <https://a.example|this> &amp; ask <@UK> in <#C1|ops>"),
            (1, "B", "x"),
            (2, "K", "ok"),
        ]
    )
    chat[1] |= {"subtype": "channel_join", "ts": "1.0"}
    channel = unpack(tmp_path, {"users.json": USERS, "general/2024-05-01.json": chat}) / "general"
    for path in (channel, channel / "2024-05-01.json"):
        assert Read(path).pairs == [("see this & ask @Kit in #ops", "ok")]


def test_messengers_notices_are_not_speech(tmp_path):
    chat = [
        (0, "A", "Up?"),
        (1, "B", "Reacted 👍 to your message "),
        (2, "B", "B sent an attachment."),
        (3, "B", "Yes"),
    ]
    assert read_json(tmp_path, messenger(chat)).pairs == [("Up?", "Yes")]


def test_only_speaker_learns_one_persons_replies_and_names_nobody_else(tmp_path):
    read = read_json(tmp_path, telegram(), only_speaker=("inês",))
    assert read.pairs == PAIRS[1:]
    assert (read.personas.kind, read.personas.speakers.labels) == ("speaker", ("Inês",))
    assert "kit" not in repr(read.personas).lower()
    with pytest.raises(PersonaError, match=r"--only-speaker names 'Ines'.*Inês"):
        read_json(tmp_path, telegram(), only_speaker=("Ines",))


@pytest.mark.parametrize("changed", ["users.json", "general/2024-05-02.json"])
def test_a_chats_digest_covers_every_file_that_is_read(tmp_path, changed):
    [channel] = data_files([unpack(tmp_path, EXPORTS["slack"])], None)
    before = source_digest(channel)
    write(tmp_path, changed, "[]")
    assert source_digest(channel) != before


def test_a_time_that_a_spreadsheet_turned_into_a_number_is_refused(tmp_path):
    with pytest.raises(PersonaError, match=r"line 3: '45413\.9' is not a date"):
        read_text(tmp_path, "a.csv", DISCORD_CSV + "1,Kit,45413.9,Hello,,\n")


def test_a_broken_zip_file_gets_a_message(tmp_path):
    with pytest.raises(PersonaError, match="not a whole zip"):
        read_text(tmp_path, "a.zip", "PK")
