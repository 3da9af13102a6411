"""Pairs from the scrubbed Chit-Chat corpus: the best for training, and unfiltered ones to hold out."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from random import Random
from typing import NamedTuple

from recipes.character.phrases import Phrases, capitalise
from recipes.character.profiles import draw_facts, show
from recipes.character.records import Persona, Record, record
from recipes.character.screening import StockLines, content_words, is_short, names_something_new, stands_alone
from recipes.chitchat.corpus import Row
from recipes.chitchat.rows import split_sentences
from training.corpus.pairing import read_pairs
from training.corpus.split import split_pairs
from training.settings.data import DataSettings

HELD_OUT_SHARE = 0.02  # as for the trunk in recipes/demos.sh
MOST_REPEATS = 4
PAIRS_A_PERSONA = 4
_FILLER = re.compile(
    r"\b(a?ha(ha?)+|lol+|lmao|hehe+|xd|um+|uh+|hm+|tbh|btw)\b[,.!]*|[:;=]'?-?[()DPp/]+(?!\w)", re.I
)
_LOST_APOSTROPHE = re.compile(
    r"\b(?:(do|does|did|is|was|are|have|would|could|should|ca)(?=nt\b)n|(that|what|there)(?=s\b)|(i)(?=m\b"
    r"|ve\b)|(you|they)(?=re\b))",
    re.I,
)
_UNTIDY = re.compile(
    r"[^A-Za-z ,.?!'-]|[.,?!]\S|(\w)\1\1|[A-Z]{2}|\b(?i:u|ur|r|idk|ya|yea|bc|cuz|tho|rn|omg|ik|w|k|nah|def"
    r"|ppl|dude|bro|rip|ill|id|jk|oo+h?|ooh+|ohh+|yah|ye|imo|nvm|prolly|bout|wanna|gotta)\b"
)
# The speakers were students at one university. A character shares neither their lives nor their chat room.
_OWN_LIFE = re.compile(
    r"\b(major\w*|minor|semesters?|class(es)?|campus|byu|provo|utah|missions?|church|ward|professors?"
    r"|freshman|sophomore|junior|senior|finals|midterms?|homework|roommates?|college|school|graduat\w+"
    r"|internship|chat\w*|conversations?|on here|stake|schooling|scholarships?|serve|messages?|typing"
    r"|bots?|ai|robots?|assistant|names?|years?|degree|stud(y|ying|ent)|my (\w+ )?(wife|husband|mom|dad"
    r"|parents|sisters?|brothers?|family|job|boss|dogs?|cats?|\w+friend|kids)|i(?:'m| am| was) (an?|from"
    r"|in|at)|i (work\w*|live\w*|grew|served|moved|went|have (an?|two|three|four)))\b",
    re.I,
)
_ASKS_FACT = re.compile(
    r"\b(where|how (old|many|long|much)|what year|major\w*|stud(y|ying)|for (work|a living)|your job"
    r"|siblings|married|byu|semester|mission)\b",
    re.I,
)
_YES_NO = re.compile(r"^(so,? )?(do|did|are|have|is|would|can|does|will) (you|it|there|your)\b.*\?$", re.I)
_VERDICT = re.compile(
    r"(yes|yeah|yep|no|nope|not really|not yet|sometimes|of course|I (do|have|did|am|would))\b", re.I
)
_OPEN_QUESTION = re.compile(r"^(so,? )?(what|how|why|which)\b.*\byour?\b.*\?$", re.I)
_ANSWER = re.compile(r"(I|My|Probably|Mostly|Definitely|Pretty|Good|Just|It's|Well,? I)\b")
_REACTION = re.compile(
    r"(Oh|That's|That (is|sounds|must|would)|Wow|Nice|Good luck|I'm sorry|Congrat|I agree|Same|Me too)"
)
_ASKS = re.compile(
    r"((oh|so|well|nice|cool),? )?((what|how|why|where|who|which)\b(?! an?\b)|(do|did|are|have|is|would"
    r"|can) (you|it)\b)",
    re.I,
)
_HAS_CLAUSE = re.compile(r"\b(I|you|it|that|they|we|he|she|is|are|was|there)\b", re.I)
_FRAGMENT = re.compile(
    r"^(and|but|or|because|cause|also|plus|like|which|then)\b|\b(and|but|or|the|a|so|because|like|my|if"
    r"|I)\W*$",
    re.I,
)


class Pair(NamedTuple):
    conversation: str
    earlier: list[str]
    post: str
    reply: str
    whole_turn: bool
    """The post was all that its speaker said, so the reply cannot be to another part of the turn."""


def held_out_conversations(turns: Path, rows: Sequence[Row]) -> dict[str, set[str]]:
    """Those that the recurrent demos' trunk holds out of the same table."""
    settings = DataSettings(
        valid_share=HELD_OUT_SHARE, test_share=HELD_OUT_SHARE, directions="keep", keep_contact_details=True
    )
    with read_pairs([turns], None, settings, "seq2seq") as pairing:
        splits = split_pairs(pairing.keys, pairing.persona, settings)
        return {
            name: {rows[i].conversation for i in pairing.replies[splits[name]]} for name in ("valid", "test")
        }


def adjacent_pairs(rows: Sequence[Row]) -> Iterator[Pair]:
    for conversation, own in groupby(rows, lambda row: row.conversation):
        turns = [[row.text for row in turn] for _, turn in groupby(own, lambda row: row.speaker)]
        for index in range(1, len(turns)):
            earlier = [turn[-1] for turn in turns[max(0, index - 3) : index - 1]]
            yield Pair(
                conversation, earlier, turns[index - 1][-1], turns[index][0], len(turns[index - 1]) == 1
            )


def held_out_records(pairs: Sequence[Pair], random: Random, wanted: int) -> list[Record]:
    distinct = list({pair.post.casefold(): pair for pair in pairs}.values())
    drawn = random.sample(distinct, min(wanted, len(distinct)))
    return [record(Persona({}), [(pair.post, pair.reply)], pair.earlier) for pair in drawn]


def chat_records(pairs: Sequence[Pair], phrases: Phrases, wanted: int) -> Iterator[Record]:
    """The pairs that most evidently belong together, under profiles that have nothing to do with them."""
    counts = Counter(word for pair in pairs for word in content_words(pair.reply))
    rarity = {word: math.log(len(pairs) / count) for word, count in counts.items()}
    tidied = [pair._replace(reply=tidy(pair.reply)) for pair in pairs]
    scored = [(_score(pair, rarity), pair) for pair in tidied if is_usable(pair.post, pair.reply)]
    stock, chosen = StockLines(MOST_REPEATS), list[Pair]()
    for score, pair in sorted(scored, key=lambda entry: -entry[0]):
        if score >= 1 and len(chosen) < wanted and (reply := stock.thin(pair.reply)):
            chosen.append(pair._replace(reply=reply))
    phrases.random.shuffle(chosen)
    for start in range(0, len(chosen), PAIRS_A_PERSONA):
        persona = bystander(phrases)
        for pair in chosen[start : start + PAIRS_A_PERSONA]:
            alone = stands_alone(pair.post) and phrases.chance(0.9)
            yield record(persona, [(pair.post, pair.reply)], () if alone else pair.earlier)


def bystander(phrases: Phrases) -> Persona:
    """Chat touches on tastes and moods, so this profile has none that a reply could contradict."""
    facts = draw_facts(phrases, phrases.random.choice([0, 0, 2, 3, 4, 5]))
    return show(phrases, [fact for fact in facts if fact.kind.lack])


def tidy(text: str) -> str:
    """Without chat fillers, and with apostrophes, capitals and end punctuation."""
    text = _LOST_APOSTROPHE.sub(lambda match: match[0] + "'", _FILLER.sub("", text))
    text = re.sub(r"\bi\b", "I", re.sub(r"\b([Ii])ts\b(?! own)", r"\1t's", " ".join(text.split())))
    text = re.sub(r" ?([,.?!])[?!,]*", r"\1", text).lstrip(" ,.?!").rstrip(" ,")
    text = re.sub(
        r"^(yeah|yes|yep|nope|wow|oh (?:yeah|wow|nice|cool|man|okay)) (?=\w)", r"\1, ", text, flags=re.I
    )
    if text and text[-1] not in ".?!":
        text += "?" if _ASKS.match(split_sentences(text)[-1]) else "."
    return capitalise(text)


def is_usable(post: str, reply: str) -> bool:
    return (
        len(reply.split()) >= 4
        and 3 <= len(post.split()) <= 35
        and is_short(reply)
        and all(len(clause.split()) <= 16 for clause in re.split(r"[,.?!]", reply))
        and bool(_HAS_CLAUSE.search(reply))
        and not (_UNTIDY.search(reply) or _FRAGMENT.search(reply) or _OWN_LIFE.search(reply))
        and not ("?" in tidy(post) and _ASKS_FACT.search(post))
        and not names_something_new(reply, post)
    )


def _score(pair: Pair, rarity: dict[str, float]) -> float:
    post = tidy(pair.post)
    if not post:
        return 0
    last, first = split_sentences(post)[-1], split_sentences(pair.reply)[0]
    shared = content_words(post) & content_words(pair.reply)
    overlap = min(math.fsum(rarity.get(word, 0) for word in shared) / 5, 2)
    if last.endswith("?"):
        answers = (_YES_NO.match(last) and _VERDICT.match(first)) or (
            _OPEN_QUESTION.match(last) and _ANSWER.match(first)
        )
        form = 1.2 if answers else -1 if first.endswith("?") else 0
    else:
        form = 0.6 if _REACTION.match(first) or (shared and pair.reply.endswith("?")) else 0
    third_party = bool(re.search(r"\b(he|she|him|her)\b", pair.reply, re.I)) and not shared
    clear = 0.4 * stands_alone(post) + 0.3 * pair.whole_turn
    return overlap + form + clear - third_party - 0.02 * len(pair.reply.split())
