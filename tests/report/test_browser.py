"""The page in headless Chromium."""

import os

import pytest
from chromium import DESKTOP, PHONE, PROGRAM, started

from longrule.analysis.gate.result import GatedLength, GatedVariant, GateResult
from longrule.api.reporting import report_of, write_gate, write_report
from longrule.reports import page


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if PROGRAM is None or os.name != "posix":
        pytest.skip("needs chromium on PATH")
    with started(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(runs, tmp_path_factory):
    curve = {4096: 100, 8192: 90, 16384: 90, 32768: 70, 65536: 50, 131072: None}
    hostile = runs.labelled(runs.suite({4096: 50}, tasks=["vt"], reply=runs.hostile), runs.hostile)
    grid = runs.needles(range(1000, 36000, 1000), range(0, 70, 2), lambda depth, _: depth, samples=1)
    right = runs.labelled(runs.suite({4096: 100}, tasks=["vt"]), "right")
    contents = {
        "single": [runs.suite(curve)],
        "hostile": [hostile, right],
        "heatmap": [grid],
        "own": [runs.own()],
    }
    folder = tmp_path_factory.mktemp("pages")
    pages = {name: write_report(shown, folder / f"{name}.html")[0] for name, shown in contents.items()}
    return pages | {"gate": write_gate(gated(runs.hostile, curve), folder / "gate.html")[0]}


def gated(name, lengths):
    rows = [
        GatedLength(length=n, verdict="worse", baseline=90, difference=-9, low=-12, high=-6) for n in lengths
    ]
    common = {"model": name, "verdict": "worse", "safe_up_to": 0, "tokens": 1, "lengths": rows}
    variants = [GatedVariant(label=f"{name} ratio={ratio}", **common) for ratio in (0.25, 0.5)]
    return GateResult(
        baseline=name, baseline_model=name, margin=2, tolerance=1, tasks=["vt"], variants=variants
    )


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
@pytest.mark.parametrize("name", ["single", "hostile", "heatmap", "gate"])
def test_the_page_fits_its_width_and_asks_for_nothing(browser, pages, name, size):
    browser.open(pages[name], size)
    browser.value("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert browser.value("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
    asked = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert asked - {"data:,"} == {pages[name].as_uri()}
    assert not browser.seen("Log.entryAdded")  # where a request that the policy blocked would show
    ids = browser.value("[...document.querySelectorAll('[id]')].map(element => element.id)")
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_the_first_screen_answers_the_question(browser, pages, size):
    browser.open(pages["single"], size)
    for selector in ".flags", ".answer", ".lead svg", ".lead .keys":
        assert (
            0
            < browser.value(f"document.querySelector('{selector}').getBoundingClientRect().bottom")
            < size[1]
        )


def test_hostile_replies_and_names_stay_text(browser, pages, runs):
    browser.open(pages["hostile"], DESKTOP)
    assert browser.value("document.querySelectorAll('script, img, [onerror]').length") == 2  # ours
    assert browser.value("document.title") != "run"
    shown = runs.hostile.replace("\u202e", "\\u202e").replace("\x1b", "\\x1b")
    for selector in ".reply", ".pair h4", ".part h1", ".notices", ".answers tbody":
        assert shown in browser.texts(selector)[0]
    assert "</svg><script>" in browser.texts(".context")[0]
    assert browser.texts("mark")[0] == "The number is 9281736."


def test_two_replies_stand_side_by_side_on_a_phone_too(browser, pages):
    browser.open(pages["hostile"], PHONE)
    assert browser.texts("#b-pairs h3") == ["score rose"] * 5
    one, other = browser.value(
        "[...document.querySelector('.pair').children].map(side => side.getBoundingClientRect().toJSON())"
    )
    tops = browser.value("[...document.querySelectorAll('.pair dl')].map(each => each.offsetTop)")
    assert tops[0] == tops[1]
    assert one["top"] == other["top"] and one["right"] < other["left"]


def test_the_keyboard_goes_from_a_cell_to_its_samples_and_filters_them(browser, pages):
    browser.open(pages["single"], DESKTOP)
    assert browser.texts("[data-part=count]") == ["Samples 1 to 10 of 650."]
    browser.value("[...document.querySelectorAll('nav a')].at(-1).focus()")
    browser.press("Tab", "ArrowDown", *["ArrowRight"] * 3, "Enter")
    assert browser.value("document.activeElement.textContent") == "Samples 1 to 10 of 10."
    assert all(text.startswith("niah_single_2 at 32K") for text in browser.texts("article > .caption"))
    assert browser.texts("article .command")[0].endswith("--task niah_single_2 --length 32768 --index 7")
    browser.value("document.querySelector('[data-part=outcome]').focus()")
    browser.press("ArrowDown")
    assert browser.texts("article .reply") == ["no"] * 3
    browser.value("document.querySelector('[data-part=count]').focus()")
    browser.press("Tab", "Enter")
    cell = browser.value("({...document.activeElement.dataset})")
    assert (cell["task"], cell["length"]) == ("niah_single_2", "32768")


def test_a_question_leads_to_its_own_replies(browser, pages):
    browser.open(pages["own"], PHONE)
    # Without its documents a miss is no fault, so those come last.
    bare = ["no documents" in text for text in browser.texts("article > .caption")]
    assert bare == [False] * 8 + [True] * 2
    browser.value("""document.querySelector('[data-question="2"][data-length="8192"]').click()""")
    assert browser.texts("article .reply") == ["Omar"] * 2
    assert browser.texts("[data-part=question] :checked") == ["#2 <b>Who is number 2? (2)"]


def test_samples_without_room_are_counted_and_have_their_command(browser, runs, tmp_path):
    (path := tmp_path / "page.html").write_text(
        page.render(report_of([runs.suite({4096: 50}, tasks=["vt"])]), room=0), "utf-8"
    )
    browser.open(path, PHONE)
    assert "The text of the last 10 is left out" in browser.texts("[data-part=count]")[0]
    assert browser.texts("article .command")[0] == "longrule show FOLDER --task vt --length 4096 --index 5"


@pytest.mark.parametrize(("name", "more"), [("single", "rows ↓"), ("heatmap", "columns → and rows ↓")])
def test_a_phone_fits_six_lengths_and_says_what_else_is_out_of_sight(browser, pages, name, more):
    browser.open(pages[name], PHONE)
    browser.painted()
    assert browser.value("document.querySelector('.hint').offsetHeight")
    assert browser.texts(".hint")[0] == f"Scroll the table for more {more}"


def test_a_table_is_copied_in_rows(browser, pages):
    browser.open(pages["single"], PHONE)
    table = "document.querySelector('.exhibit')"
    browser.value(f"getSelection().selectAllChildren({table}.querySelector('table'))")
    assert [line.count("\t") for line in browser.value("String(getSelection())").strip().splitlines()] == [
        6
    ] * 16
    browser.value(
        "addEventListener('copy', event => window.copied = event.clipboardData.getData('text/plain'))"
    )
    browser.value(f"{table}.querySelector('select').focus()")
    browser.press("ArrowDown", "Tab", "Enter")
    assert browser.value("copied").startswith("task,length,score,low,high")


def test_on_paper_folds_are_open_and_wide_tables_fit(browser, pages):
    browser.open(pages["heatmap"], (700, 1000))
    browser.value("dispatchEvent(new Event('beforeprint'))")
    browser.call("Emulation.setEmulatedMedia", media="print")
    widths = browser.value(
        "[...document.querySelectorAll('table')].map(each => each.getBoundingClientRect().width)"
    )
    browser.call("Emulation.setEmulatedMedia", media="")
    assert all(0 < width <= 701 for width in widths) and not browser.texts("details:not([open])")
