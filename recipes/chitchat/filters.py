"""Rules for text that the demos must not learn: contact details, junk and talk about the contest."""

import re

from training.privacy.contact_details import has_contact_details

# A published model gets a wide margin around contact details: handles, links and whatever may be a place.
_IDENTIFYING = re.compile(
    r"""
      @ | \#\w | \w_\w | https?: | www\. | \w\.(com|org|net|edu|gov|io|co|me|ly|be|gg|tv|us)\b | \bdot\ com\b
    | \b(gmail|hotmail|yahoo|user\ ?name|net\ ?id|password|gamer\ ?tag|p\.?o\.?\ box)\b
    | \b(my|your)\ (e-?mail|number|phone\ number|address|handle|insta(gram)?|snap(chat)?|venmo)\b
    | \d{5} | \d{3}[-. )]+\d{3} | (\d[-. ()]*){7} | [a-z]{3}\d{2}
    | \b\d+\ (\w+\ ){1,3}(street|st|avenue|ave|road|rd|lane|ln|blvd|boulevard|drive|court|circle)\b
    | \b\d{2,}\ ?(n|s|e|w|north|south|east|west)\b(?<!0s) | \b(apt|apartment|room|building)\.?\ \#?\d
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CONTEST = re.compile(
    r"""\b(
      chit[- ]?chat\w* | leader\ ?boards? | score\ ?boards? | prompts? | prizes? | i\ ?pads? | points
    | contest | (this|the)\ (competition|challenge|site|website|chat|study) | (first|1st|second|2nd)\ place
    | (word|message|point)\ count | (my|your|our)\ (scores?|ratings?) | gift\ ?cards? | spam\w*
    | (end|ending|new|another)\ (chat|convo) | (this|the)\ chat\ ?(room|thing) | ranks | rankings?
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_JUNK = re.compile(
    r"""
      \b(\w+)(\W+\1\b){2}                   # a word three times running
    | ([^.!?])\3{5} | \S{25}                # a held key
    | ^\W*(?!i\b|k\b)\w\W*$ | ^[^a-z]*$     # a lone letter, or none
    | \b(asd|sdf|df|fd|sd|jkl)\w{0,2}\b | \b[a-z]\ [a-z]\ [a-z]\b
    | ^\*[\w' ]{1,20}$ | ^[\w' ]{1,20}\*+$  # the correction of a typo
    | ^the(\ [\w-]+){3}\ \w+ly\.$           # one contestant's sentence generator
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_identifying(text: str) -> bool:
    return has_contact_details(text) or _IDENTIFYING.search(text) is not None


def is_about_contest(text: str) -> bool:
    """The corpus was gathered in a contest that gave points and prizes for chatting about prompts."""
    return _CONTEST.search(text) is not None


def is_junk(text: str) -> bool:
    return _JUNK.search(text) is not None
