"""What a user does on the page."""

import json
import subprocess

from playwright.sync_api import expect

from benchmarks.processes import environment, require_program

SOUP, BOAT = "How is the soup?", "Did you see the boat?"
MODELS = ("toy-speaker", "toy-profile", "toy-character", "toy-plain")


def submit(page, post):
    page.get_by_label("Message").fill(post)
    page.keyboard.press("Enter")


def say(page, post):
    """Send a post and wait for its replies. Returns the first request's body."""
    before = page.locator(".exchange:has(.reply)").count()
    with page.expect_request("**/respond") as sent:
        submit(page, post)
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
