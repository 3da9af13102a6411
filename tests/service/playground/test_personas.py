"""Editing personas, and a character's profile above all."""

from playwright.sync_api import expect

from tests.service.playground.actions import BOAT, SOUP, choose_model, say


def test_the_page_opens_on_the_character_model_with_a_speaker_whose_profile_can_be_overridden(visit, service):
    page = visit(service.url)
    expect(page.get_by_label("Model", exact=True)).to_have_value("toy-character")
    expect(page.get_by_role("group", name="Persona 1")).to_contain_text("Job: pilot")
    for key, value in [("Job", ""), ("__proto__", "<b>Oslo</b>")]:
        page.get_by_role("button", name="Add a key").click()
        page.keyboard.type(key)
        page.keyboard.press("Tab")
        page.keyboard.type(value)
    page.get_by_label("Description").fill("She sings.\nLoudly.")
    page.get_by_label("addressee").select_option("Bo")
    sent = say(page, SOUP)
    assert sent["profile"] == {"Job": None, "__proto__": "<b>Oslo</b>"}
    assert (sent["speaker"], sent["addressee"], sent["description"]) == ("Ada", "Bo", "She sings.\nLoudly.")
    expect(page.locator(".reply h3")).to_have_text("Ada, <b>Oslo</b> to Bo")
    expect(page.locator(".text")).to_have_text(service.respond(**sent)["response"])
    page.get_by_label("speaker", exact=True).select_option("Bo")
    expect(page.get_by_text("Job: pilot")).to_be_hidden()


def test_without_speakers_characters_start_as_examples_and_each_reads_its_own_replies(visit, service):
    page = visit(service.url)
    listed = service.client.get("/models").json()["models"][2] | {"speakers": [], "profiles": {}}
    page.route("**/models", lambda route: route.fulfill(json={"models": [listed]}))
    page.add_init_script("sessionStorage.clear()")
    page.reload()
    page.get_by_label("Value 1").fill("Brom")
    page.get_by_role("button", name="Remove key 3").click()
    page.get_by_role("button", name="Add a persona").click()
    expect(page.locator(".persona select")).to_have_count(0)
    assert say(page, SOUP)["profile"] == {"name": "Brom", "job": "lighthouse keeper"}
    replies, sent = page.locator(".text").all_text_contents(), []
    page.on("request", lambda request: sent.append(request.post_data_json))
    say(page, BOAT)
    assert len(set(replies)) == 2
    assert [(each["profile"]["name"], each["history"]) for each in sent] == [
        ("Brom", [SOUP, replies[0]]),
        ("Tobias", [SOUP, replies[1]]),
    ]


def test_a_double_click_removes_one_persona_and_a_removal_can_be_undone(page):
    for model in ("toy-speaker", "toy-profile", "toy-character"):
        choose_model(page, model)
        for _ in range(2):
            page.get_by_role("button", name="Add a persona").click()
        before = page.locator(".persona select").evaluate_all("all => all.map(e => e.value)")
        page.get_by_role("button", name="Remove persona 1").dblclick()
        expect(page.locator(".persona")).to_have_count(2)
        page.get_by_role("button", name="Undo").click()
        assert page.locator(".persona select").evaluate_all("all => all.map(e => e.value)") == before
    for _ in range(2):
        page.get_by_role("button", name="Add a key").first.click()
    page.get_by_role("button", name="Remove key 1").dblclick()
    expect(page.locator(".row")).to_have_count(1)
