"""What matters stays in view, on a desktop and on a phone."""

from playwright.sync_api import expect

from tests.service.playground.actions import MODELS, SOUP, choose_model, say

WIDEST = "Math.max(...[...document.querySelectorAll('*')].map(e => e.getBoundingClientRect().right))"
TOO_SMALL = "all => all.filter(e => Math.min(e.offsetWidth, e.offsetHeight) < 44).map(e => e.outerHTML)"
TARGETS = ":is(button, select, textarea, summary, .check, input:not([type=checkbox])):visible"


def test_a_new_reply_and_opened_details_come_into_view(page):
    page.set_viewport_size({"width": 1000, "height": 640})
    for post in (SOUP, SOUP, "soup\n" * 40):
        say(page, post)
        expect(page.locator(".reply").last).to_be_in_viewport(ratio=1)
    page.get_by_text("Details").last.click()
    expect(page.locator("details[open] table").last).to_be_in_viewport(ratio=1)


def test_on_a_small_phone_all_fits_can_be_tapped_and_the_settings_give_way(visit, service):
    page = visit(service.url, viewport={"width": 320, "height": 600}, is_mobile=True, has_touch=True)
    for model in MODELS:
        page.get_by_text("Model and personas").tap()
        choose_model(page, model)
        if model != "toy-plain":
            page.get_by_role("button", name="Add a persona").tap()
        if model == "toy-character":
            page.get_by_role("button", name="Add a key").first.tap()
            page.get_by_text("Decoding").tap()
        assert page.locator(TARGETS).evaluate_all(TOO_SMALL) == []
        assert page.evaluate(WIDEST) <= 320
        say(page, "soup" * 100)
        expect(page.get_by_label("Model", exact=True)).to_be_hidden()
        expect(page.locator(".reply").first).to_be_in_viewport(ratio=1)
        page.get_by_text("Details").first.tap()
        assert page.locator(TARGETS).evaluate_all(TOO_SMALL) == []
        assert page.evaluate(WIDEST) <= 320
        expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
