"""The page in a real Chromium, against real servers."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.processes import Service, require_program
from export.bundle import export_bundle
from tests.lines import VILLAGE, export
from tests.service.playground.actions import choose_model
from tests.toy import make_network, write_run

BROWSERS = ("chromium", "chromium-browser", "google-chrome")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    program = require_program(next(filter(shutil.which, BROWSERS), BROWSERS[0]))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="package")
def service(speaker_bundle, profile_bundle, character_bundle, village_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("playground")
    export_bundle(write_run(make_network("seq2seq"), folder / "run"), folder / "toy-plain")
    export(profile_bundle, folder / "moody", "--lines", VILLAGE / "lines.csv", "--attributes", "stage")
    bundles = [speaker_bundle, profile_bundle, character_bundle, folder / "toy-plain"]
    with Service([*bundles, village_bundle, folder / "moody"], folder) as service:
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
    """On the speaker model."""
    page = visit(service.url)
    choose_model(page, "toy-speaker")
    return page
