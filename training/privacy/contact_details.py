"""Finds contact details: e-mail and street addresses, phone, card and account numbers, links with tokens."""

import re
import unicodedata

import phonenumbers
from stdnum import iban, luhn

REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "IN", "CN", "JP", "BR", "RU", "AU")
"""Whose numbering plans a number without a country code is tried against."""
NEAR = 40  # characters before a number in which a word can announce it


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.VERBOSE)


SIGN = re.compile(r"[0-9@/\[(]")
AT = _pattern(r"@ | at[\])] | \ dot\  | mail | outlook | yahoo | icloud | proton")
OTHER_DIGIT = re.compile(r"[^\D0-9]")
DIGIT = re.compile(r"\d")
EMAIL = _pattern(r"""
    [\w+-] \ ?(@|[\[(]at[\])])\ ? [\w-]{1,63} (\.[\w-]{1,63}){0,4}
      (\.|\ ?[\[(]dot[\])]\ ?|\ dot\ ) [^\W\d]{2}
  | \w(\ at\ |@)(gmail|hotmail|outlook|yahoo|icloud|proton\w*)(\.|\ dot\ )\w
  | \w@(gmail|hotmail|yahoo)\b
  | \w\ at\ [\w-]{1,63}\ dot\ (com|org|net|edu|gov|co)\b
""")
LINK = _pattern(r"(://|\b[\w-]{1,63}\.[a-z]{2,12}(?=/))\S+")
TOKEN = _pattern(r"""
    ^://[^/:]*:[^/]*@ | ^(://)?(discord\.gg|t\.me|wa\.me)/\S | meet\.google\.com/\S
  | /(invite|join|reset)\w*/\S
  | [?&\#]\w{0,30}(token|key|code|sig\w*|secret|auth|pwd|pass\w*|session\w*|sid|invite)=\S
""")
IBAN = _pattern(r"\b[a-z]{2}\d\d(\ ?[a-z\d]){11,30}")
NUMBER = re.compile(r"(?<![\d+])\+?\(?\d(?:[ ().\-‐–/]{0,3}\d){5,}")
NO_CONTACT = _pattern(r"""
    ((1[5-9]|20)\d\d\W{0,3}){2,}                                                          # years
  | ((19|20)\d\d[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](19|20)\d\d) (\W+[\d\W]{1,10})?  # a date
  | \d\d?\.\d\d\W{1,3}\d\d?\.\d\d | [1-9]\d*0\ ?[-–]\ ?[1-9]\d*0                          # a range
""")
QUANTITY = re.compile(r"\d+\.\d+|[1-9][\d .]*000|(\d{1,3}\.){3}\d{1,3}")
COUNTED_BEFORE = _pattern(r"([$€£¥₹]|\d,|\b(usd|eur|gbp|costs?|rooms?|pages?|isbn:?|version|score:?))\ ?$")
COUNTED_AFTER = _pattern(r"""\ ?([$€£¥₹%円元]
  | (dollars?|euros?|pounds?|usd|eur|gbp|yen|coins?|gold|credits?|points?|people|km|miles|years|times)\b)""")
ACCOUNT_WORD = _pattern(r"\b(account|acct|a/c|card|iban|routing|sort\ code|ssn|social\ security|passport)\b")
PHONE_WORD = _pattern(
    r"\b(call|ring|dial|text|(tele)?phone|tel|mobile|cell|fax|whatsapp|number|reach)\b|電話|电话|手机"
)
USUAL_SHAPE = re.compile(r"\d{3}[-. ]\d{4}|\d{3}-\d\d-\d{4}|(\d{4}[- ]){3}\d{4}")
_NAME = r"""(?!(the|a|an|of|on|in|at|to|for|by|and|or|is|was|my|your|this|that|down|up|from|off|per|more|way
  |mph|lanes?|miles?|km|blocks?|min(ute)?s?|hours?|days?|years?|[ap]m|o'clock)\b)[\w'.-]{1,20}\ """
_HOUSE = r"(?<![\w$€£.:])\d{1,5}[a-z]?,?\ "
_ALSO_WORDS = "Drive|Dr|Court|Ct|Way|Place|Pl|Close|Circle|Square|Row|Gardens|Grove|Hill|Park|Mews|Trail|Loop"
STREET = _pattern(rf"""
    {_HOUSE}({_NAME}){{1,3}}(street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|terrace|crescent|parkway)\b
  | {_HOUSE}(?-i:([A-Z][\w'.]{{0,20}}\ ){{1,3}}({_ALSO_WORDS}))\b
  | \b(live|lives|address|come\ to)\b\D{{0,20}}{_HOUSE}({_NAME}){{1,3}}({_ALSO_WORDS})\b
  | \b(live|lives|address)\b\D{{0,40}}\b(street|road|avenue|lane)\ \d
  | {_HOUSE}(rue|avenue|boulevard|chemin|allée)\ (de|du|des|d'|(?-i:[A-Z]))
  | (stra(ß|ss)e|str\.|gasse|straat|gatan|(?<=\w\w\w)(weg|platz|allee|laan))\ \d
  | \b(calle|avenida|rua|(?-i:Via)|piazza)\ (de\ )?(?-i:[A-Z])\w+(\ \w+){{0,2}},?\ \d
  | \b\d{{2,5}}\ ?(n|s|e|w|north|south|east|west)\.?\ \d{{2,5}}\ ?(n|s|e|w|north|south|east|west)\b
  | \bp\.?\ ?o\.?\ box\ \d
  | (?-i:\b[A-Z][A-Z]?\d[A-Z\d]?\ \d[ABD-HJLNP-UW-Z]{{2}}\b | ,\ [A-Z]{{2}}\ \d{{5}}\b)
  | 〒\ ?\d | \d丁目\d | [路街]\d+号
""")
CONTACT_COLUMN = _pattern(r"""
    \b(e\ ?mail|mail|(tele|cell)?phone|tel|mobile|fax|whatsapp|address|addr|street|post(al)?\ ?code|zip(code)?
      |iban|ssn|passport|(account|card|contact|cell)\ (number|no)|credit\ card|password)s?(\ ?\d)?\b
""")


def has_contact_details(text: str) -> bool:
    if not text.isascii():
        text = _with_ascii_digits(unicodedata.normalize("NFKC", text))
    if not SIGN.search(text) and " at " not in text:  # nearly every turn ends here
        return False
    if AT.search(text) and EMAIL.search(text):
        return True
    if "/" in text and any(_carries_token(link[0]) for link in LINK.finditer(text)):
        return True
    return bool(DIGIT.search(text)) and (
        any(_is_contact_number(text, number) for number in NUMBER.finditer(text))
        or any(_starts_with_iban(found[0]) for found in IBAN.finditer(text))
        or STREET.search(text) is not None
    )


def without_contact_details(text: str) -> str:
    """The sentences that hold none. A detail that spans sentences costs the whole text."""
    if not has_contact_details(text):
        return text
    sentences = re.split(r"(?<=\w{4}[.!?])\s+", text)  # not after an abbreviation
    rest = " ".join(sentence for sentence in sentences if not has_contact_details(sentence))
    return "" if has_contact_details(rest) else rest


def _with_ascii_digits(text: str) -> str:
    return OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)


def _carries_token(link: str) -> bool:
    """A token is announced, or is a long part that no person would write."""
    parts = re.findall(r"[A-Za-z\d]{8,}", link.removeprefix("://").partition("/")[2])
    return bool(TOKEN.search(link)) or any(
        len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]", part)) > 2 or re.search(r"\d{9}", part)
        for part in parts
    )


def _starts_with_iban(text: str) -> bool:
    return any(iban.is_valid(text[: end.end()], check_country=False) for end in re.finditer(r"\w\b", text))


def _is_contact_number(text: str, found: re.Match[str]) -> bool:
    number, before = found[0], text[max(0, found.start() - NEAR) : found.start()]
    groups = re.findall(r"\d+", number)
    digits = phonenumbers.normalize_digits_only(number)
    if (
        COUNTED_BEFORE.search(before)
        or COUNTED_AFTER.match(text, found.end())
        or NO_CONTACT.fullmatch(number)
    ):
        return False
    announced = ACCOUNT_WORD.search(before) or (len(digits) >= 7 and PHONE_WORD.search(before))
    if announced and not (QUANTITY.fullmatch(number) and len(digits) < 10):
        return True
    if USUAL_SHAPE.fullmatch(number) or (
        13 <= len(digits) <= 19 and digits[0] > "1" and luhn.is_valid(digits)
    ):
        return len(groups) <= 5 and not QUANTITY.fullmatch(number)
    if number.lstrip("(").startswith(("+", "0")):
        return len(digits) >= 9 and not number.startswith("0.") and _is_phone(number, possible_is_enough=True)
    if len(digits) < 9 or len(groups) > 5 or (len(groups) > 3 and max(map(len, groups)) < 3):
        return False
    north_american = list(map(len, groups))[-3:] == [3, 3, 4]
    return not QUANTITY.fullmatch(number) and _is_phone(number, north_american)


def _is_phone(number: str, possible_is_enough: bool) -> bool:
    leniency = phonenumbers.Leniency.POSSIBLE if possible_is_enough else phonenumbers.Leniency.VALID
    return any(phonenumbers.PhoneNumberMatcher(number, region, leniency).has_next() for region in REGIONS)
