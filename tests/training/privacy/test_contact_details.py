import pytest

from training.privacy.contact_details import has_contact_details, without_contact_details

DETAILS = """
Write to hob.tarrow@example.com any time.
ada＠example.org
it's ada at example dot com
ada [at] example [dot] org
ada at gmail.com
Call 555 0101 now.
555-0100
٥٥٥-٠١٠٠
(801) 555 0100
801.555.0100
8015550100 is mine
07700 900123
+44 20 7946 0958
+15555550123
06 12 34 56 78
090-1234-5678です
我的手机是13812345678
call me on 612 345 678
4111 1111 1111 1111
378282246310005
pay GB82 WEST 1234 5698 7654 32 today
DE89370400440532013000
My account is 31926819, sort code 60-16-13
078-05-1120
yep its 14 Elm Road
come to 221b baker street
1600 Pennsylvania Ave.
I live at 9 willow close
It is 42 Maple Drive.
350 5th Avenue
Hauptstraße 5
12 rue de la Paix
Calle Mayor 10
450 N 200 E
PO Box 12
SW1A 1AA
https://example.com/reset?token=abc
example.com/d/1aB3dE5fG7hJ9kL/edit
https://ada:hunter@example.com
discord.gg/tavern
https://example.zoom.us/j/1234567890
""".strip().splitlines()
ORDINARY = """
A room costs 4 coins.
That is $1,250,000.
It costs 1250000 gold.
2 500 000
They paid 12.345.678 euros for it.
I have 1000000000 of them.
between 500-1000
It came out in 2009.
The war of 1914-1918, call it what you like.
1999 2000 2001 2002
on 2024-03-14 10:30
born 14.03.1990
Room 101, or rooms 214 215 216.
You are in room 4012.
open 10.30-11.45
pi is 3.14159265
1 2 3 4 5 6 7 8 9 10
10 20 30 40 50
It is a 2 hour drive.
5 miles down the road
I saw 3 cats on the street.
a 4 lane road
The code is 4729.
see you @ 5.30
Look at that dot on the map.
https://en.wikipedia.org/wiki/Apollo_11
https://example.com/news/2024/03/long-headline?page=2
and/or 24/7
My account has 250000 gold.
ISBN 978-0-306-40615-7
""".strip().splitlines()


def test_every_kind_of_detail_is_found():
    assert [text for text in DETAILS if not has_contact_details(text)] == []


def test_prices_years_rooms_and_plain_links_are_not_details():
    assert [text for text in ORDINARY if has_contact_details(text)] == []


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("She hums. Call her on 555 0101. She is tall.", "She hums. She is tall."),
        ("She lives at 4 St. Mary Street, York.", ""),
        ("She hums.  Badly.", "She hums.  Badly."),
    ],
)
def test_a_description_loses_only_the_sentences_with_details(text, rest):
    assert without_contact_details(text) == rest
