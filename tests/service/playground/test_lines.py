"""Authored lines, over a character model and over a recurrent one."""

import pytest
from playwright.sync_api import expect

from tests.lines import LANTERN, OFF_TOPIC
from tests.service.playground.actions import SOUP, choose_model, say


@pytest.mark.parametrize("model", ["village", "moody"])
def test_authored_replies_are_marked_and_chosen_by_speaker_and_attribute(page, model):
    choose_model(page, model)
    last = page.locator(".reply").last
    assert say(page, "how much is a lantern")["speaker"] == "Hilda"
    expect(last.locator(".text, .tag")).to_have_text([LANTERN, "authored"])
    expect(last).to_contain_text("match 1.00")
    expect(last.locator(".cue")).to_have_text("Cue: How much is a lantern?")

    say(page, OFF_TOPIC)
    expect(last).to_contain_text("generated · best match 0.")
    expect(last).not_to_contain_text("authored")

    page.get_by_label("stage").select_option("goat found")
    say(page, "Do you have any work for me?")
    expect(last.locator(".text")).to_contain_text("the goat is home")

    page.get_by_label("speaker", exact=True).select_option("Tobin")
    say(page, OFF_TOPIC)
    expect(last.locator(".tag")).to_have_text("authored fallback")


def test_each_source_sends_only_the_fields_that_apply_to_it(page):
    choose_model(page, "village")
    page.get_by_text("Decoding").click()
    for label, value in {"Description": "Tired.", "Min match": "0.9", "Max tokens": "3", "Seed": "1"}.items():
        page.get_by_label(label).fill(value)
    always = {"model", "post", "speaker", "n"}
    for source, fields in [
        ("a line if close", {"min_match", "seed", "description", "max_length"}),
        ("lines only", {"source", "min_match", "seed"}),
        ("generated only", {"source", "description", "max_length"}),
    ]:
        page.get_by_label("Source").select_option(label=source)
        assert set(say(page, SOUP)) - {"history"} == always | fields
    choose_model(page, "toy-plain")
    expect(page.get_by_text("Authored lines")).to_be_hidden()
    assert set(say(page, SOUP)) == {"model", "post", "n", "max_length"}
