"""The HTML reports, in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.testing.commands import LOG, STOCK, WAREHOUSE, argguard, write_log

MARKUP = '</dd><script>document.title="run"</script><img src="x.png">&amp;'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open a command's page. It may fetch nothing and log nothing."""
    events = []

    def open_page(*arguments):
        argguard(*arguments, "--html", tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    page = browser.new_page()
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    yield open_page
    page.close()
    assert set(events) == {(tmp_path / "page.html").as_uri()}


def test_bars_are_as_long_as_their_shares(show):
    page = show("audit", LOG, "--tools", WAREHOUSE)
    bar = page.get_by_role("img", name="clean 55.0%, repaired 20.0%, refused 25.0%")
    widths = [part.bounding_box()["width"] for part in bar.locator("i").all()]

    assert [width / sum(widths) for width in widths] == pytest.approx([0.55, 0.2, 0.25], abs=0.01)
    assert page.get_by_role("row", name="/quantity").inner_text().split()[:3] == [
        "ship",
        "/quantity",
        "type",
    ]
    assert "A-1" not in page.content()


def test_a_repair_is_marked(show):
    page = show("audit", LOG, "--tools", WAREHOUSE, "--show-values")

    assert page.locator("mark").all_inner_texts() == [",", "'", "```json"]


def test_model_text_stays_text(show, tmp_path):
    record = {"model": MARKUP, "tool": "stock", "arguments": f"{{'sku': '{MARKUP}'}}"}
    page = show(
        "audit", write_log(tmp_path / "log", [record]), "--tools", WAREHOUSE, "--show-values"
    )

    assert (page.title(), page.locator("script, img").count()) == ("argguard audit", 0)
    assert page.locator("td.label").first.inner_text() == MARKUP
    assert page.locator("dd").first.inner_text() == record["arguments"]


def test_light_dark_and_narrow(show):
    page = show("audit", LOG, "--tools", WAREHOUSE, "--show-values")
    page.set_viewport_size({"width": 375, "height": 700})
    red = "name => parseInt(getComputedStyle(document.body)[name].slice(4))"
    contrast = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        contrast[scheme] = page.evaluate(red, "backgroundColor") - page.evaluate(red, "color")

    assert contrast["light"] > 150 > -150 > contrast["dark"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_fuzz_page_shows_inputs_only_on_request(show):
    fuzz = ("fuzz", "--schema", STOCK, "--parser", "json:loads", "--seed", 1, "--examples", 200)
    page = show(*fuzz)

    assert page.get_by_role("row", name="truncated").get_by_role("img", name="refused 100").count()
    assert "--fault conflicting_key" in page.locator("main").inner_text()
    assert "item_sku" not in page.content()
    assert "item_sku" in show(*fuzz, "--show-values").content()
    assert page.locator("article", has_text="trailing_comma").locator("mark").inner_text() == ","
