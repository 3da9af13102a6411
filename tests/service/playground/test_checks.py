"""What the server would refuse is said plainly, and nothing typed is dropped."""

from playwright.sync_api import expect

from model_core.request import Request
from tests.service.playground.actions import MODELS, SOUP, choose_model, say, submit


def expect_refusal(page, post, message):
    submit(page, post)
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.get_by_label("Message")).to_have_value(post)
    expect(page.locator("[aria-invalid]:visible")).to_be_focused()


def test_an_empty_or_a_long_message_is_refused(page):
    for model in MODELS:
        choose_model(page, model)
        expect_refusal(page, " ", "Write a message first.")
        expect_refusal(page, "x" * 5000, "The message has 5,000 characters. Shorten it to 4,000.")
    say(page, "\N{CAT}" * 4000)
    expect(page.locator("#error")).to_be_empty()


def test_a_number_out_of_bounds_is_refused_by_its_label(page):
    page.get_by_text("Decoding").click()
    page.get_by_label("Strategy").select_option("sample")
    page.get_by_label("Max tokens").fill("5")
    for label, value, message in [
        ("Candidates", "17", "Candidates must be a whole number from 1 to 16."),
        ("Pick", "1.5", "Pick must be a whole number"),
        ("Top p", "0", "Top p must be a number above 0 and at most 1."),
        ("Min tokens", "6", "Min tokens is above Max tokens."),
    ]:
        page.get_by_label(label).fill(value)
        page.get_by_text("Decoding").click()
        expect_refusal(page, SOUP, message)
        page.get_by_label(label).clear()


def test_a_half_written_profile_is_refused(page):
    choose_model(page, "toy-character")
    for _ in range(2):
        page.get_by_role("button", name="Add a key").click()
    for label, text, message in [
        ("Description", "x" * 2001, "The description has 2,001 characters"),
        ("Value 2", "baker", "This value has no key"),
        ("Key 1", "job", "This value has no key"),
        ("Key 2", "Job", "“Job” twice"),
    ]:
        page.get_by_label(label, exact=True).fill(text)
        expect_refusal(page, SOUP, message)


def test_the_pages_limits_are_the_requests(page):
    schema = Request.model_json_schema()["properties"]
    fields = {name: field.get("anyOf", [field])[0] for name, field in schema.items()}
    assert page.evaluate("import('./playground/checks.js').then(checks => checks.LIMITS)") == {
        "post": fields["post"]["maxLength"],
        "description": fields["description"]["maxLength"],
        "name": fields["profile"]["propertyNames"]["maxLength"],
    }
    bounds = "all => all.map(e => [e.id, 'aboveMin' in e.dataset, +e.min, +e.max])"
    for name, above, least, most in page.locator("[type=number]").evaluate_all(bounds):
        field = fields[name]
        assert (field["exclusiveMinimum" if above else "minimum"], field["maximum"]) == (least, most)
