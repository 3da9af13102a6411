"""Posts, replies and their details."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from tests.service.playground.actions import BOAT, MODELS, SOUP, choose_model, run_copied_command, say

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_a_chat_sends_the_persona_and_the_turns_that_the_model_reads(page, service):
    page.get_by_label("speaker", exact=True).select_option("Bo")
    page.get_by_label("addressee").select_option("Cy")
    assert say(page, SOUP) == {
        "model": "toy-speaker",
        "post": SOUP,
        "speaker": "Bo",
        "addressee": "Cy",
        "n": 3,
    }
    expect(page.locator(".reply h3")).to_have_text("Bo to Cy")
    expect(page.locator(".text")).to_have_text(
        service.respond(SOUP, speaker="Bo", addressee="Cy")["response"]
    )
    expect(page.locator(".reply")).to_contain_text("ms round trip")

    read = service.client.get("/models").json()["models"][0]["history"]
    for _ in range(read):
        turns = page.locator(".post, .text").all_text_contents()
        assert say(page, BOAT)["history"] == turns[-read:]
    page.get_by_role("button", name="New chat").click()
    assert "history" not in say(page, SOUP)


def test_personas_answer_side_by_side_with_their_candidates(page, service):
    for _ in range(3):
        page.get_by_role("button", name="Add a persona").click()
    page.get_by_role("button", name="Remove persona 4").click()
    say(page, SOUP)
    replies = [service.respond(SOUP, speaker=name, n=3) for name in ("Ada", "Bo", "Cy")]
    expect(page.locator(".text")).to_have_text([reply["response"] for reply in replies])
    assert len({card.bounding_box()["y"] for card in page.locator(".reply").all()}) == 1
    page.get_by_text("Details").last.click()
    scores = page.locator(".reply").last.locator("td:last-child").all_inner_texts()
    assert list(map(float, scores)) == pytest.approx(
        [c["score"] for c in replies[-1]["candidates"]], abs=0.006
    )


@pytest.mark.parametrize(
    ("model", "always", "in_beam_search"),
    [
        ("toy-speaker", {"speaker", "history"}, {"seed"}),
        ("toy-profile", {"profile", "explain"}, set()),
    ],
)
def test_only_fields_that_apply_are_sent(page, model, always, in_beam_search):
    page.get_by_text("Decoding").click()
    page.get_by_label("Beam size").fill("2")
    page.get_by_label("Strategy").select_option("sample")
    for label, value in {"Temperature": "0.5", "Top p": "0.8", "Seed": "7"}.items():
        page.get_by_label(label).fill(value)
    choose_model(page, model)
    say(page, SOUP)
    always = always | {"model", "post", "n", "strategy"}
    assert set(say(page, SOUP)) == always | {"temperature", "top_p", "seed"}
    page.get_by_label("Strategy").select_option("paper")
    assert set(say(page, SOUP)) == always | {"beam_size"} | in_beam_search


def test_markup_from_the_user_or_the_model_stays_text(page):
    def with_markup(route):
        reply = route.fetch().json()
        reply["response"] = reply["candidates"][0]["text"] = MARKUP
        route.fulfill(json=reply)

    page.route("**/respond", with_markup)
    say(page, MARKUP)
    expect(page.locator(".post, .text")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("img, b")).to_have_count(0)


def test_the_copied_command_repeats_a_sampled_reply_whatever_the_post_holds(page, tmp_path):
    post = "it's $(touch a) `touch b` '; touch c; ' \\ \" !! 雨 \x9b\u202e\U000e0041"
    page.get_by_text("Decoding").click()
    page.get_by_label("Strategy").select_option("sample")
    say(page, post)
    command, reply = run_copied_command(page, tmp_path)
    assert not any(tmp_path.iterdir())
    assert command.replace("\n", "").isprintable()
    assert json.loads(shlex.split(command)[-1])["post"] == post
    expect(page.locator(".text")).to_have_text(reply["response"])
    expect(page.locator(".reply")).to_contain_text(f"seed {reply['seed']}")


def test_without_a_clipboard_the_command_is_selected(page):
    say(page, SOUP)
    page.evaluate("delete Navigator.prototype.clipboard")
    page.get_by_role("button", name="Copy as curl").click()
    assert page.evaluate("getSelection().toString()").startswith("curl ")


def test_a_reply_that_arrives_after_a_new_chat_began_is_discarded(page):
    held = []
    page.route("**/respond", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="How was your day?").click()
    expect(page.locator(".post")).to_have_count(1)
    page.get_by_role("button", name="New chat").click()
    with page.expect_event("requestfinished"):
        held[0].continue_()
    assert "history" not in say(page, SOUP)
    expect(page.locator(".reply")).to_have_count(1)


def test_the_keyboard_alone_compares_personas_and_opens_details(page):
    def tab_to(target):
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {target}")

    tab_to(page.get_by_role("button", name="Add a persona"))
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    tab_to(page.get_by_label("Message"))
    page.keyboard.type(SOUP + "\n")
    expect(page.locator(".reply h3")).to_have_text(["Ada", "Cy"])
    tab_to(page.get_by_text("Details").first)
    page.keyboard.press("Enter")
    expect(page.locator("pre").first).to_be_visible()


def test_a_model_without_personas_offers_none(page):
    choose_model(page, "toy-plain")
    assert set(say(page, SOUP)) == {"model", "post", "n"}
    expect(page.get_by_text("Add a persona")).to_be_hidden()


def test_each_token_takes_the_colour_of_the_heaviest_attribute_that_is_given(page, service):
    def colours(selector):
        return page.locator(selector).evaluate_all(
            "all => all.map(e => getComputedStyle(e).borderBottomColor)"
        )

    choose_model(page, "toy-profile")
    legend = dict(zip(("mood", "place"), colours("#legend .token"), strict=True))
    assert legend["mood"] != legend["place"]
    for profile in ({"mood": "sad", "place": "south"}, {"mood": "sad"}, {"place": "south"}):
        page.get_by_role("button", name="New chat").click()
        for name in legend:
            page.get_by_label(name).select_option(profile.get(name, ""))
        reply = service.respond(**say(page, BOAT))
        heaviest = [max(profile, key=token["attributes"].get) for token in reply["explain"]]
        assert colours(".text .token") == [legend[name] for name in heaviest]
        assert page.locator(".text").text_content() == reply["response"]


def test_details_mark_the_picked_reply_and_a_cut_off_one_is_marked_outside_them(page, service):
    page.get_by_text("Decoding").click()
    for label, value in {"Candidates": "1", "Pick": "2", "Min tokens": "2", "Max tokens": "2"}.items():
        page.get_by_label(label).fill(value)
    for model in MODELS:
        choose_model(page, model)
        reply = service.respond(**say(page, SOUP))
        assert reply["response"] == reply["candidates"][1]["text"]
        assert page.locator(".tag").all_inner_texts() == ["cut off"] * is_cut_off(reply["candidates"][1])
        page.get_by_text("Details").click()
        expect(page.locator("tr[aria-current]")).to_contain_text(f"{reply['response']} (the reply")
    choose_model(page, "toy-speaker")
    expect(page.locator(".tag")).to_have_text("cut off")


def is_cut_off(candidate):
    return candidate["finish_reason"] == "length"


def test_shift_enter_and_a_paste_break_the_line_and_only_the_message_box_sends(page):
    page.get_by_label("Message").fill("one")
    page.keyboard.press("Shift+Enter")
    page.evaluate("navigator.clipboard.writeText('two\\nthree')")
    page.keyboard.press("ControlOrMeta+v")
    page.get_by_text("Decoding").click()
    page.get_by_label("Beam size").press("Enter")
    expect(page.get_by_label("Message")).to_have_value("one\ntwo\nthree")
    with page.expect_request("**/respond") as sent:
        page.get_by_label("Message").press("Enter")
    assert sent.value.post_data_json["post"] == page.locator(".post").inner_text() == "one\ntwo\nthree"
