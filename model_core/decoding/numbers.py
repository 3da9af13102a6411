"""The numbers that a text states, in digits or in English words."""

import re
from collections.abc import Collection

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ADDED = {word: value for value, word in enumerate(_SMALL.split())}
ADDED |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
FACTORS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
MONEY = "gold|silver|copper|coin|credit|crown|dollar|euro|pound|penny|cent|buck"

_WORD = rf"(?:{'|'.join([*ADDED, *FACTORS])})\b"
NUMBER = re.compile(
    r"(?P<digits>\d+(?:,\d{3})*(?:\.\d+)?)"
    # Alone, "one" is mostly a pronoun.
    rf"|\b(?!one\b(?![ -](?:{_WORD}|(?:{MONEY})\b))){_WORD}"
    rf"(?:(?:(?<=hundred)|(?<=thousand)) and {_WORD}|[ -]{_WORD})*",
    re.IGNORECASE,
)
_SEQUELS = [f"{gap}{word}" for gap in (" ", "-", " and ") for word in (*ADDED, *FACTORS)]


def numbers_in(text: str) -> frozenset[str]:
    """Each as plain digits: "1,000", "1000.0" and "a thousand" are all "1000"."""
    return frozenset(map(_value, NUMBER.finditer(text)))


def states_other(text: str, allowed: Collection[str], whole: bool) -> bool:
    """Unless the text is `whole`, a number at its end may still grow into an allowed one."""
    if not whole:
        text = re.sub(r"(?<=\d),\d{1,2}$", ",", text)  # these digits may become part of 1,000
    for found in NUMBER.finditer(text):
        if (value := _value(found)) in allowed:
            continue
        rest = text[found.end() :].lower()
        if found["digits"]:
            grows = rest in ("", ".", ",") and any(each.startswith(value) for each in allowed)
        else:
            grows = any(sequel.startswith(rest) for sequel in _SEQUELS)
        if whole or not grows:
            return True
    return False


def _value(found: re.Match[str]) -> str:
    if digits := found["digits"]:
        plain = "".join(str(int(digit)) if digit != "." else digit for digit in digits.replace(",", ""))
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    total = group = 0
    for word in re.split("[ -]", found[0].casefold()):
        group = max(group, 1) * FACTORS[word] if word in FACTORS else group + ADDED.get(word, 0)
        if FACTORS.get(word, 0) >= 1000:
            total, group = total + group, 0
    return str(total + group)
