"""The report, driven in headless Chromium from file://."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright
from support.helpers import ROOT, chain, cli, generated, linear, rebuild, save_lines
from support.models import middling

from neurarch_bench.tracks import TRACKS, load_track

MARKUP = '</script><img src="http://127.0.0.1:1/x" onerror="alert(1)"> %%DATA%% <!-- ?a=1#/%'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"viewport": {"width": 360, "height": 740}}
# For each track, a run in which the first attempt fails.
RUNS = {
    "design": "--providers=game-eraser,reference --only=dlrm-ctr-ranking,cnn-cifar",
    "proposals": "--track=proposals --providers=faulty,reference --only=e2:spam --samples=2",
    "systems": "--track=systems --providers=chain,reference --only=e2:flash-sale",
    "intuition": "--track=intuition --providers=rule-largest,reference --tier=choices",
}


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", ""), "chromium", "google-chrome", "chromium-browser")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "the full tests need Chromium: put it on PATH, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def every_track(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-track")
    for track, flags in RUNS.items():
        assert cli(*flags.split(), f"--out={folder / track}.json").status == 0
    shutil.copy(ROOT / "results" / "edition-2" / "trained.json", folder)
    docs = "--docs=https://example.org/docs/"
    assert cli("report", folder, docs, f"--out={folder / 'report.html'}").status == 0
    return folder / "report.html"


@pytest.fixture
def visit(browser):
    """Any error, dialog or request for another file fails the test."""
    trouble, contexts = [], []

    def open_page(file, route="", **options):
        address = Path(file).resolve().as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("request", lambda asked: asked.url.startswith(address) or trouble.append(asked.url))
        page.goto(address + route)
        page.wait_for_selector("h1")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def report_of(*paths):
    assert cli("report", *paths).status == 0
    return "report.html"


def table(page, name):
    return page.get_by_role("table", name=name, exact=True)


def names(page, name):
    return table(page, name).locator("tbody th")


def open_failure(page):
    page.get_by_label("Status", exact=True).select_option("FAIL")
    task_id = (opener := names(page, "Attempts").first.locator("a")).inner_text()
    opener.press("Enter")
    expect(page.locator("h1")).to_have_text(task_id)
    return task_id


def test_the_overview_explains_every_track_and_links_to_the_docs(visit, every_track):
    page = visit(every_track)
    for name, card in zip(TRACKS, page.locator(".card").all(), strict=True):
        about = load_track(name).about
        expect(card).to_contain_text(about.asks + about.graded)
        assert (ROOT / "docs" / about.page.partition("#")[0]).exists()
    link = page.get_by_role("link", name="How the figures")
    expect(link).to_have_attribute("href", "https://example.org/docs/results.md")


@pytest.mark.parametrize("track", TRACKS)
@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_links_reload_back_and_the_keyboard(visit, every_track, track, device):
    page = visit(every_track, **device)
    page.get_by_role("navigation").get_by_role("link", name=track).press("Enter")
    expect(page.locator("h1")).to_have_text(f"The {track} track")
    expect(page.locator("h1")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    task_id = open_failure(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    transcript, shared = page.locator("main").inner_text(), page.url
    page.go_back()
    expect(names(page, "Attempts").first.locator("a")).to_be_focused()
    expect(names(page, "Attempts").first).to_be_in_viewport()
    expect(page.get_by_label("Status", exact=True)).to_have_value("FAIL")
    page.go_forward()
    page.reload()
    expect(page.locator("h1")).to_have_text(task_id)
    assert page.locator("main").inner_text() == transcript
    page.go_back()
    page.go_back()
    expect(page.locator("h1")).to_contain_text("Can a model")
    assert (
        visit(every_track, "#" + shared.partition("#")[2], **device).locator("main").inner_text()
        == transcript
    )


def test_on_a_phone_row_names_stay_and_no_figure_overflows(visit, every_track):
    page = visit(every_track, "#/proposals", **PHONE)
    wide = table(page, "Graphs that would not run")
    wide.locator("tbody td").last.scroll_into_view_if_needed()
    assert wide.evaluate("table => table.parentNode.scrollLeft") > 0
    expect(wide.locator("tbody th").last).to_be_in_viewport(ratio=0.95)
    cells = page.locator("td, th").evaluate_all(
        "all => all.map(c => c.scrollWidth - c.clientWidth)"
    )
    assert max(cells) <= 1


def test_the_theme_is_remembered(visit, every_track):
    page = visit(every_track, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 30)")
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("route", ["#/nope", "#/design/nope", "#/%E0%A4%A", "#/constructor/x/y"])
def test_a_wrong_address_says_so(visit, every_track, route):
    expect(visit(every_track, route).locator("h1")).to_have_text("Nothing is at this address")


def test_a_broken_requirement_marks_its_layer_with_one_rule_and_can_be_zoomed(visit, every_track):
    page = visit(every_track, "#/design")
    open_failure(page)
    expect(page.locator(".findings li")).to_contain_text("spliced0 is a dropout with p=1")
    assert len(page.locator(".findings li").inner_text()) < 130
    marked = page.locator(".side g.fault .name")
    expect(marked).to_contain_text("spliced0")
    height = marked.bounding_box()["height"]
    page.locator(".side").get_by_role("button", name="Zoom in").click()
    assert marked.bounding_box()["height"] > height >= 12


def test_two_contenders_stand_side_by_side(visit, every_track):
    page = visit(every_track, "#/design")
    open_failure(page)
    page.get_by_label("Compare with").focus()
    page.get_by_label("Compare with").select_option(label="reference: PASS")
    expect(page.locator(".side h2")).to_have_text(["game-eraser", "reference"])
    expect(page.get_by_label("Compare with")).to_be_focused()
    page.reload()
    expect(page.locator(".side h3")).to_contain_text(["FAIL", "PASS"])
    left, right = (side.bounding_box() for side in page.locator(".side").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_each_other_track_shows_the_evidence_of_a_failure(visit, every_track):
    open_failure(page := visit(every_track, "#/intuition"))
    rows = table(page, "The recipes, as they trained").locator("tbody tr")
    best, picked = (
        rows.filter(has_text=word).locator("td").nth(1) for word in ("the best", "picked")
    )
    assert float(best.inner_text()) < float(picked.inner_text())

    open_failure(page := visit(every_track, "#/systems"))
    expect(page.locator("g.fault .label").first).to_contain_text("lost ")
    expect(table(page, "Where requests were lost")).to_contain_text("refused")
    expect(page.locator(".plot polyline")).to_have_count(4)

    page = visit(every_track, "#/trained")
    expect(table(page, "For scale").get_by_role("columnheader", name="Score")).to_have_count(1)
    assert "-0" not in table(page, "For scale").inner_text()
    open_failure(page)
    expect(page.locator(".plot")).to_be_visible()


def test_a_picture_keeps_its_number_after_a_malformed_graph(visit):
    graphs = [{"components": 5}, chain([1, 9], linear("odd", 7, 2)).to_json()]
    lines = [{"taskId": "e2:spam", "reply": json.dumps({"graphs": graphs})}]
    cli("grade", save_lines("r.jsonl", lines), "--track=proposals", "--out=r.json")
    open_failure(page := visit(report_of("r.json"), "#/proposals"))
    first, second = page.locator(".exhibit").all()
    expect(first.locator("svg")).to_have_count(0)
    expect(second).to_contain_text("Graph 2: odd: inFeatures is 7")
    expect(second.locator("g.fault")).to_contain_text("odd")


def test_a_reply_with_no_graph_shows_the_start_and_an_edit_what_it_changed(visit):
    task = load_track("design").find("e2:fix-broken-attention")
    lines = [{"taskId": task.id, "reply": reply} for reply in ("No idea.", str(task.reference))]
    cli("grade", save_lines("r.jsonl", lines), "--out=r.json")
    open_failure(page := visit(report_of("r.json"), "#/design"))
    expect(page.locator(".side .exhibit")).to_contain_text(
        "The starting graphNo plan could be read"
    )
    expect(page.locator(".side g.plain").first).to_be_visible()
    page.get_by_label("Contender").select_option(label="r, try 2: PASS")
    changed = names(page, "What changed from the starting graph")
    expect(changed).to_have_text([action["name"] for action in task.reference])
    expect(page.locator(".side g.changed")).to_have_count(len(task.reference))


def test_markup_in_a_reply_or_a_name_is_text(visit):
    reply = MARKUP + "\n" + json.dumps({"actions": rebuild(chain([1, 32], linear(MARKUP, 31, 1)))})
    replies = save_lines("r.jsonl", [{"taskId": "mlp-tabular", "reply": reply}])
    who = [word for flag in ("--model", "--as", "--conditions") for word in (flag, MARKUP)]
    cli("grade", replies, *who, "--out=r.json")
    page = visit(report_of("r.json"))
    expect(page.locator(".leader")).to_contain_text(MARKUP)
    page.locator(".leader a").click()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_label("Contender", exact=True)).to_have_value(MARKUP)
    open_failure(page)
    expect(page.locator("details[open] pre")).to_have_text(reply)
    expect(page.locator(".side .fault .name")).to_contain_text("</script><img")
    assert page.locator("img").count() == 0


@pytest.fixture
def release(server):
    server.answer = middling(generated(62))
    flags = "--generate=62 --seed=7 --turns=2 --control --out=a.json"
    cli("--providers=noop,claude,reference", *flags.split())
    cli("--out=b.json")
    return report_of("a.json", "b.json")


def test_models_are_ranked_apart_and_each_chart_saves_as_svg(visit, release):
    page = visit(release, "#/design", color_scheme="dark")
    expect(names(page, "Models")).to_have_text(["claude-opus-5-6"])
    expect(names(page, "For scale")).to_have_text(["reference", "noop"])
    for name in ("Pass rate by level", "Lift by turn", "Score against cost"):
        with page.expect_download() as saving:
            page.get_by_role("button", name=f"Save SVG: {name}").click()
        text = Path(saving.value.path()).read_text(encoding="utf-8")
        assert ElementTree.fromstring(text).findall(".//{*}circle") and "var(" not in text

    board = page.get_by_label("Board")
    board.press("ArrowDown")
    expect(page.get_by_text("No model has entered")).to_be_visible()
    expect(board).to_be_focused()
    page.go_back()
    expect(names(page, "Models")).to_have_count(1)
    assert "62-generated" in board.input_value()


def test_a_cell_lists_its_attempts_and_search_reads_the_failures(visit, release):
    page = visit(release, "#/design")
    page.get_by_label("Show").select_option("score")
    row = table(page, "Family").locator("tr", has_text="unet-skips")
    expect(row.locator("td").nth(1)).to_have_text("100")
    row.locator("td a").last.click()
    expect(names(page, "Attempts")).to_contain_text(["unet-skips"] * 2)
    expect(page.get_by_role("heading", name="Attempts", exact=True)).to_be_in_viewport()
    page.get_by_label("Family", exact=True).last.select_option("")
    page.get_by_label("Search").press_sequentially("KV Cache TAKES")
    expect(names(page, "Attempts").first).to_contain_text("gqa-retrofit")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("KV Cache TAKES")


def test_paging_and_sorting_keep_the_focus_and_are_in_the_address(visit, release):
    page = visit(release, "#/design")
    table(page, "Attempts").get_by_role("button", name="Score").press("Enter")
    following = page.get_by_role("button", name="Next")
    following.focus()
    place = following.bounding_box()
    for _ in range(9):
        page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("176\u2013186 of 186")
    expect(following).to_be_focused()
    assert following.bounding_box() == place
    last = names(page, "Attempts").all_inner_texts()
    page.reload()
    expect(names(page, "Attempts")).to_have_text(last)
