"""The leaderboard's page, in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import bar_pictures

import zoo
from zoo.cli import main
from zoo.evaluation.leaderboard import boards

pytestmark = pytest.mark.slow


@pytest.fixture
def opened(tmp_path):
    """Write the page and open it. It must ask for no other file, and raise no error."""
    if not (program := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    faults = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(offline=True)
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.on("console", faults.append)
        page.on("pageerror", faults.append)

        def open_page(*options):
            path = tmp_path / "board.html"
            assert main(["leaderboard", "--html", str(path), *map(str, options)]) == 0
            page.goto(path.as_uri())
            return page

        yield open_page
    assert faults == []


def names(table):
    return table.locator("tbody b").all_text_contents()


def test_it_shows_every_board_with_its_samples_and_plots(opened):
    page, expected = opened(), [[entry.name for entry in board.entries] for board in boards()]
    assert [names(table) for table in page.locator("table").all()] == expected
    assert page.locator("td img").count() == sum(map(len, expected))
    assert page.locator("img.plot").count() == 2 * sum(len(rows) > 1 for rows in expected)
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_columns_sort_as_numbers_with_the_unknown_last(opened, model, bars, tmp_path, tiny_backbone):
    hostile = '</td><img src=x onerror=alert(1)>"$x^'
    zoo.enter(model, board := tmp_path / "board", bars, hostile, n=30)
    for name, divisor in (("copy 10", 1), ("copy 9", 2)):
        zoo.enter(bar_pictures(30)[0] // divisor, board, bars, name)
    table = opened("--board", board).locator("table")
    ranked = [entry.name for entry in boards(board)[0].entries]

    def after_a_click_on(heading):
        table.get_by_role("button", name=heading).click()
        return names(table)

    assert names(table) == ranked
    assert after_a_click_on("name") == [hostile, "copy 9", "copy 10"]
    assert (after_a_click_on("fid"), after_a_click_on("fid")) == (ranked, ranked[::-1])
    assert after_a_click_on("recall")[0] == "copy 10"
    assert after_a_click_on("minutes")[0] == after_a_click_on("minutes")[0] == hostile
