"""Conversations with generated characters: about their facts, about what they are, and small talk."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from recipes.character.phrases import Phrases, load, uncapitalise
from recipes.character.profiles import Fact, Kind, draw_fact, draw_facts, draw_value, show, value_of
from recipes.character.records import Exchange, Persona, Record, record

LACKING_SHARE = 0.19
CONTINUOUS_SHARE = 0.4  # of characters, whose exchanges form one conversation and so have a history
LONGEST_CONVERSATION = 3  # exchanges: four turns before the last post
Maker = Callable[[Phrases], Iterator[Record]]


def facts_records(phrases: Phrases) -> Iterator[Record]:
    """One character, asked about facts that it has and facts that it lacks."""
    facts = draw_facts(phrases, phrases.random.choices(range(8), [2, 4, 8, 18, 24, 22, 14, 8])[0])
    persona = show(phrases, facts)
    # Nearly every profile has a name, which would otherwise take a fifth of the questions.
    asked = [fact for fact in facts if fact.kind.name != "name" or len(facts) < 3 or phrases.chance(0.45)]
    phrases.random.shuffle(asked)
    exchanges = []
    for fact in asked[:5]:
        exchanges.append(_lacking(phrases, facts) if phrases.chance(LACKING_SHARE) else known(phrases, fact))
    if len(facts) < 2:
        exchanges.append(_lacking(phrases, facts))
    if len(facts) > 1 and value_of(facts, "name") and phrases.chance(0.15):
        exchanges.append(_about(phrases, facts))
    if phrases.chance(0.06):
        exchanges.append(_welcome(phrases, value_of(facts, "name")))
    if phrases.chance(0.09):
        yield record(persona, _recall(phrases, exchanges[-1:]))
    yield from arrange(phrases, persona, exchanges)


def identity_records(phrases: Phrases) -> Iterator[Record]:
    """One character, taken for a machine. A fifth of them are."""
    frames, machine = load("talk")["frames"], phrases.chance(0.2)
    facts = draw_facts(phrases, phrases.random.randint(0, 4))
    name = value_of(facts, "name")
    if machine:
        what = phrases.fill(frames["machine"])
        persona = Persona({**({"name": name} if name else {}), phrases.fill(frames["machine_key"]): what})
        if name and phrases.chance(0.3):
            persona = Persona({}, phrases.say("You are {n}, a~ {v}.|I am {n}, a~ {v}.", n=name, v=what))
        pairs = [("ask_machine", "admit"), ("ask_human", "not_human")]
    else:
        persona, what = show(phrases, facts), name
        pairs = [("doubt", "deny_named" if name and phrases.chance(0.5) else "deny")]
        pairs.append(phrases.random.choice([("real", "affirm"), ("origin", "puzzled"), ("doubt", "deny")]))
    exchanges = [(phrases.ask(frames[post]), phrases.say(frames[reply], v=what)) for post, reply in pairs]
    if not machine:
        exchanges.append(_talk(phrases, _topics("identity")[0], "plain"))
    yield from arrange(phrases, persona, exchanges)


def either_records(phrases: Phrases) -> Iterator[Record]:
    """Offered a choice, a small model would repeat the last one, and so call itself a machine."""
    frames, facts = load("talk")["frames"], draw_facts(phrases, phrases.random.randint(0, 3))
    yield record(show(phrases, facts), [(phrases.ask(frames["either"]), phrases.say(frames["neither"]))])


def talk_records(phrases: Phrases) -> Iterator[Record]:
    """One character in small talk, often in a manner that its profile gives."""
    facts = draw_facts(phrases, phrases.random.randint(0, 4))
    facts = [fact for fact in facts if fact.kind.name not in ("feeling", "traits", "weather", "request")]
    (profile, description), manners, manner = show(phrases, facts), load("talk")["manners"], "plain"
    topics = _topics("talk")
    if phrases.chance(0.4):
        manner = phrases.random.choice([name for name in manners if name != "keys"])
        profile = {**profile, phrases.fill(manners["keys"]): phrases.fill(manners[manner])}
        topics = [topic for topic in topics + _topics("identity") if manner in topic]
    drawn = phrases.random.choices(topics, [topic.get("weight", 1) for topic in topics], k=4)
    exchanges = [_talk(phrases, topic, manner) for topic in {t["post"]: t for t in drawn}.values()]
    if facts and manner == "plain" and phrases.chance(0.5):
        exchanges.insert(1, known(phrases, phrases.random.choice(facts)))
    yield from arrange(phrases, Persona(profile, description), exchanges)


def arrange(phrases: Phrases, persona: Persona, exchanges: Sequence[Exchange]) -> Iterator[Record]:
    size = LONGEST_CONVERSATION if phrases.chance(CONTINUOUS_SHARE) else 1
    for start in range(0, len(exchanges), size):
        yield record(persona, exchanges[start : start + size])


def _question(phrases: Phrases, patterns: str, **given: str) -> str:
    frames, pattern = load("talk")["frames"], phrases.random.choice(patterns.split("|"))
    if phrases.chance(0.22):
        lead_in, question = phrases.fill(frames["lead_in"]), phrases.fill(pattern, **given)
        pattern = f"{lead_in} {question if lead_in[-1] in '.!' else uncapitalise(question)}"
    elif phrases.chance(0.06):
        pattern += " " + phrases.fill(frames["tail"])
    return phrases.ask(pattern, **given)


def known(phrases: Phrases, fact: Fact) -> Exchange:
    frames, (kind, key, value) = load("talk")["frames"], fact
    if kind.check and phrases.chance(0.18):
        guess = value if phrases.chance(0.5) else draw_value(phrases, kind)
        verdict = phrases.fill(frames["yes" if guess == value else "no"])
        statement = uncapitalise(kind.statement).replace("I am ", phrases.fill("I am|I'm") + " ")
        reply = phrases.say(f"{verdict} {statement}", v=value, x=kind.x)
        return _question(phrases, kind.check, v=guess, x=kind.x), reply
    by_key = kind.noun and phrases.chance(0.5)
    ask, say = (frames["ask_noun"], frames["say_noun"]) if by_key else (kind.ask, kind.say)
    return _question(phrases, ask, k=key, x=kind.x), phrases.say(say, k=key, v=value, x=kind.x)


def _lacking(phrases: Phrases, facts: Sequence[Fact]) -> Exchange:
    return declined(phrases, draw_fact(phrases, facts, lacking=True).kind)


def declined(phrases: Phrases, kind: Kind) -> Exchange:
    replies = load("talk")["frames"]["decline" if kind.lack.startswith("my ") else "unknown"]
    return _question(phrases, kind.ask, x=kind.x), phrases.say(replies, t=phrases.fill(kind.lack, x=kind.x))


def _about(phrases: Phrases, facts: Sequence[Fact]) -> Exchange:
    own = [f for f in facts if f.kind.name != "name" and f.kind.statement.startswith(("I ", "My "))]
    sentences = [phrases.say("I'm {v}.|My name is {v}.", v=value_of(facts, "name"))]
    for kind, _, value in sorted(own, key=lambda fact: (bool(fact.kind.each), -fact.kind.weight))[:2]:
        sentence = phrases.say(kind.statement.replace("I am ", "I'm "), v=value, x=kind.x)
        if len(" ".join([*sentences, sentence])) <= 85:
            sentences.append(sentence)
    return _question(phrases, load("talk")["frames"]["about"]), " ".join(sentences)


def _welcome(phrases: Phrases, name: str) -> Exchange:
    frames, user = load("talk")["frames"], phrases.fill("{first}")
    replies = frames["welcome_named" if name and phrases.chance(0.6) else "welcome"]
    return phrases.ask(frames["introduce"], u=user), phrases.say(replies, u=user, v=name)


def _recall(phrases: Phrases, between: Sequence[Exchange]) -> list[Exchange]:
    """The user asks about themself, usually after having said the answer."""
    told = phrases.random.choices(load("talk")["told"], [3, 1, 1, 1, 1])[0]
    value, question = phrases.fill(told["value"]), phrases.ask(told["ask"])
    if phrases.chance(0.2):
        return [(question, phrases.say("You haven't told me yet.|I don't think you've said."))]
    opening = phrases.say(told["tell"], v=value), phrases.say(told["hear"], v=value)
    return [opening, *(between if phrases.chance(0.5) else ()), (question, phrases.say(told["say"], v=value))]


def _topics(part: str) -> list[dict[str, Any]]:
    return [topic for topic in load("talk")["exchange"] if topic.get("part", "talk") == part]


def _talk(phrases: Phrases, topic: dict[str, Any], manner: str) -> Exchange:
    shared = phrases.fill(topic.get("with", ""))
    return phrases.ask(topic["post"], w=shared), phrases.say(topic[manner], w=shared)
