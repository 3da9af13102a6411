"""Nothing is lost to a reload, a change of model, a refused key or a server that fails."""

import signal

from playwright.sync_api import expect

from benchmarks.processes import Service
from tests.service.playground.actions import BOAT, MODELS, SOUP, choose_model, run_copied_command, say, submit

KEY = "sésame-1234"


def shown(page):
    expect(page.locator(".reply").first).to_be_visible()
    values = page.locator("#playground :is(input, select, textarea)").evaluate_all("a => a.map(e => e.value)")
    return page.locator("#thread").inner_text(), values


def test_chats_personas_and_the_draft_outlast_a_change_of_model_a_reload_and_going_back(page, service):
    page.get_by_text("Decoding").click()
    page.get_by_label("Max tokens").fill("4")
    before = {}
    for model in MODELS:
        choose_model(page, model)
        if model != "toy-plain":
            page.get_by_role("button", name="Add a persona").click()
        if model == "toy-character":
            page.get_by_label("Description").last.fill("He naps.")
        say(page, SOUP)
        page.get_by_label("Message").fill("A draft")
        before[model] = shown(page)
    page.reload()
    assert shown(page) == before[MODELS[-1]]
    page.goto(f"{service.url}/healthz")
    page.go_back()
    for model in reversed(MODELS):
        assert shown(page) == before[model]
        page.get_by_label("Model", exact=True).press("ArrowUp")
    assert say(page, BOAT)["history"][0] == SOUP


def test_a_message_that_a_reload_interrupts_can_be_edited(page):
    page.route("**/respond", lambda route: None)
    submit(page, SOUP)
    page.keyboard.type("More")
    page.reload()
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_label("Message")).to_have_value(f"{SOUP}\nMore")
    expect(page.locator(".post")).to_have_count(0)


def test_a_stalled_server_times_out_and_the_message_can_be_sent_again(page, service):
    page.clock.install()
    for model in MODELS:
        choose_model(page, model)
        service.send(signal.SIGSTOP)
        try:
            submit(page, SOUP)
            submit(page, BOAT)
            expect(page.get_by_role("alert")).to_contain_text("no reply yet")
            page.clock.fast_forward(30_000)
            expect(page.locator(".failure")).to_contain_text("did not answer within 30 seconds")
        finally:
            service.send(signal.SIGCONT)
        page.get_by_role("button", name="Try again").click()
        expect(page.locator(".exchange:has(.reply) .post")).to_have_text(SOUP)
        expect(page.get_by_label("Message")).to_have_value(BOAT)


def test_the_key_is_asked_for_and_never_copied_and_a_restart_renews_the_models(
    visit, speaker_bundle, profile_bundle, tmp_path
):
    first = Service([speaker_bundle], tmp_path, api_key=KEY)
    first.start()
    try:
        page = visit(first.url)
        expect(page.get_by_role("alert")).to_contain_text("needs its API key")
        page.keyboard.type("wrong\n")
        expect(page.locator(".error:visible")).to_have_text("The server refused that key.")
        expect(page.locator("[aria-invalid=true]")).to_have_value("wrong")
        page.keyboard.type(KEY + "\n")
        expect(page.get_by_label("Message")).to_be_focused()
        page.reload()
        say(page, SOUP)
        command, reply = run_copied_command(page, tmp_path, api_key=KEY)
        expect(page.locator(".text")).to_have_text(reply["response"])
        page.get_by_text("Details").click()
        expect(page.get_by_text("put your key in PERSONA_API_KEY")).to_be_visible()
        assert KEY not in command + page.content() + page.url
        assert page.context.storage_state() == {"cookies": [], "origins": []}
    finally:
        first.stop()
    submit(page, BOAT)
    expect(page.locator(".failure")).to_contain_text("did not answer")

    second = Service([profile_bundle], tmp_path, api_key=KEY, port=first.port)
    second.start()
    try:
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#model option")).to_have_text(["toy-profile", "toy-speaker (no longer served)"])
        expect(page.locator(".post")).to_have_text([SOUP, BOAT])
        choose_model(page, "toy-profile")
        assert say(page, SOUP)["model"] == "toy-profile"
    finally:
        second.stop()
