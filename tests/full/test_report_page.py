"""The report, driven in headless Chromium."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support.helpers import chain, cli, generated, linear, rebuild, save_lines
from support.models import middling

MARKUP = '</script><img src="http://127.0.0.1:1/x" onerror="alert(1)"> %%DATA%% <!--'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", ""), "chromium", "google-chrome", "chromium-browser")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "the full tests need Chromium: put it on PATH, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_report(browser):
    trouble, contexts = [], []

    def open_page(*paths, **options):
        assert cli("report", *paths).status == 0
        address = Path("report.html").resolve().as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def column(page, table, index):
    return (
        page.get_by_role("table", name=table)
        .first.locator(f"td:nth-child({index})")
        .all_inner_texts()
    )


def test_markup_in_a_reply_or_a_name_is_text(open_report):
    reply = MARKUP + "\n" + json.dumps({"actions": rebuild(chain([1, 32], linear(MARKUP, 31, 1)))})
    replies = save_lines("r.jsonl", [{"taskId": "mlp-tabular", "reply": reply}])
    cli("grade", replies, "--model", MARKUP, "--as", MARKUP, "--out=r.json")
    page = open_report("r.json")
    assert column(page, "Ranking", 1) == column(page, "Ranking", 2) == [MARKUP]
    page.get_by_role("button", name="mlp-tabular").click()
    expect(page.locator("dialog details[open] pre")).to_have_text(reply)
    expect(page.locator("dialog .fault .name")).to_contain_text("</script><img")
    expect(page.locator("dialog li")).to_contain_text("inFeatures is 31")
    expect(page.locator("dialog .shape").first).to_have_text("[1, 32]")
    assert page.locator("img").count() == 0


def test_sorting_filtering_and_opening_by_keyboard(open_report, server):
    server.answer = middling(generated(24))
    cli(
        "--providers=noop,claude,reference",
        "--generate=24",
        "--seed=7",
        "--turns=2",
        "--control",
        "--out=a.json",
    )
    cli("--out=b.json")
    page = open_report("a.json", "b.json")
    assert page.get_by_role("heading", name="Lift by turn").count() == 0
    page.get_by_label("Board").press("ArrowDown")
    assert column(page, "Ranking", 1) == ["reference", "claude-opus-5-6", "noop"]
    assert column(page, "Lift by turn", 4)[1].startswith("+")
    page.get_by_role("button", name="Model").first.press("Enter")
    assert column(page, "Ranking", 1) == ["claude-opus-5-6", "noop", "reference"]

    page.get_by_label("Task or failure").press_sequentially("UNET")
    page.get_by_label("Contender").select_option("noop")
    (task_id,) = column(page, "Tasks", 1)
    page.get_by_role("button", name=task_id).press("Enter")
    expect(page.locator("dialog svg")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name=task_id)).to_be_focused()


def test_a_phone_in_the_dark(open_report):
    cli("--providers=reference,noop,game-bottleneck", "--out=r.json")
    page = open_report("r.json", viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 30)")
    page.get_by_role("button", name="Light / dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_two_thousand_rows_are_shown_a_page_at_a_time(open_report):
    cli("--providers=reference,noop", "--generate=1000", "--out=r.json")
    page = open_report("r.json")
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("status")).to_contain_text("100 of 2,000")
    assert page.locator("*").count() < 1500


def test_other_tracks_show_their_own_tables_and_drawings(open_report):
    cli("--track=proposals", "--providers=faulty", "--only=spam", "--samples=2", "--out=p.json")
    cli("--track=systems", "--providers=chain", "--only=kiln", "--out=s.json")
    page = open_report("p.json", "s.json")
    expect(page.get_by_role("table", name="Graphs that would not run")).to_contain_text("100.0%")
    page.get_by_role("button", name="spam").first.click()
    expect(page.locator("dialog .graph")).to_have_count(6)
    page.keyboard.press("Escape")
    page.select_option("#board", index=1)
    page.get_by_role("button", name="kiln").click()
    expect(page.locator("dialog .plot polyline")).to_have_count(2)
