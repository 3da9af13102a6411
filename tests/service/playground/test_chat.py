"""The page in a real Chromium, against real servers."""

import json
import shlex
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import Service, environment, require_program

SOUP, BOAT = "How is the soup?", "Did you see the boat?"
KEY = "sésame-1234"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require_program(next(filter(shutil.which, BROWSERS), BROWSERS[0]))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def service(speaker_bundle, profile_bundle, tmp_path_factory):
    with Service([speaker_bundle, profile_bundle], tmp_path_factory.mktemp("playground")) as service:
        yield service


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails on a script error, a breach of the CSP or a request to another host."""
    pages, faults = [], []

    def visit(url, **options):
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
        pages.append(page)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def page(visit, service):
    page = visit(service.url)
    expect(page.get_by_label("Message")).to_be_focused()
    return page


def say(page, post):
    """Send a post and wait for its replies. Returns the first request's body."""
    before = page.locator(".exchange:has(.reply)").count()
    page.get_by_label("Message").fill(post)
    with page.expect_request("**/respond") as sent:
        page.keyboard.press("Enter")
    expect(page.locator(".exchange:has(.reply)")).to_have_count(before + 1)
    return sent.value.post_data_json


def choose_model(page, name):
    page.get_by_label("Model", exact=True).select_option(name)


def run_copied_command(page, folder, **settings):
    page.get_by_role("button", name="Copy as curl").last.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    require_program("curl")
    env = environment(**settings) | {"no_proxy": "*"}
    ran = subprocess.run(["sh", "-c", command], cwd=folder, env=env, capture_output=True, check=True)
    return command, json.loads(ran.stdout)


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


def test_a_model_without_personas_offers_none(page, service):
    listed = service.client.get("/models").json()["models"][0] | {"kind": "seq2seq", "speakers": []}
    page.route("**/models", lambda route: route.fulfill(json={"models": [listed]}))
    page.reload()
    assert set(say(page, SOUP)) == {"model", "post", "n"}
    expect(page.get_by_text("Add a persona")).to_be_hidden()


def test_each_token_takes_the_colour_of_its_heaviest_attribute(page, service):
    choose_model(page, "toy-profile")
    page.get_by_label("place").select_option("south")
    reply = service.respond(**say(page, BOAT))
    colours = "tokens => tokens.map(token => getComputedStyle(token).borderBottomColor)"
    legend = dict(zip(("mood", "place"), page.locator("#legend .token").evaluate_all(colours), strict=True))
    heaviest = [max(token["attributes"], key=token["attributes"].get) for token in reply["explain"]]
    assert legend["mood"] != legend["place"]
    assert page.locator(".text .token").evaluate_all(colours) == [legend[name] for name in heaviest]
    assert page.locator(".text").text_content() == reply["response"]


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


def test_a_refused_post_shows_the_reason_and_returns_to_the_box(page):
    page.get_by_text("Decoding").click()
    page.get_by_label("Beam size").fill("99")
    page.get_by_label("Message").fill(SOUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("beam_size")
    expect(page.get_by_label("Message")).to_have_value(SOUP)
    page.get_by_label("Beam size").clear()
    assert "history" not in say(page, SOUP)
    expect(page.locator("#error")).to_be_empty()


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


def test_the_key_is_asked_for_used_and_never_copied(visit, speaker_bundle, tmp_path):
    service = Service([speaker_bundle], tmp_path, api_key=KEY)
    service.start()
    try:
        page = visit(service.url)
        for key, message in (("wrong", "needs its API key"), (KEY, "refused that key")):
            expect(page.get_by_role("alert")).to_contain_text(message)
            page.keyboard.type(key)
            page.keyboard.press("Enter")
        expect(page.get_by_label("Message")).to_be_focused()
        page.reload()
        say(page, SOUP)
        command, reply = run_copied_command(page, tmp_path, api_key=KEY)
        assert KEY not in command + page.content() + page.url
        expect(page.locator(".text")).to_have_text(reply["response"])
    finally:
        service.stop()
    page.get_by_label("Message").fill(SOUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")


def test_the_keyboard_alone_compares_personas_and_opens_details(page):
    def tab_to(target):
        for _ in range(30):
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


def test_nothing_is_wider_than_a_small_phone(visit, service):
    page = visit(service.url, viewport={"width": 320, "height": 600}, is_mobile=True, has_touch=True)
    page.get_by_text("Model and personas").tap()
    choose_model(page, "toy-profile")
    page.get_by_role("button", name="Add a persona").tap()
    say(page, "soup" * 100)
    page.get_by_text("Details").first.tap()
    widest = "Math.max(...[...document.querySelectorAll('*')].map(e => e.getBoundingClientRect().right))"
    assert page.evaluate(widest) <= 320
    expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
