"""The flame graph and the pages, in Chromium and in Firefox."""

import os
import re

import pytest

pytest.importorskip("selenium", reason="make test-browser installs it")

from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

from support import browsers, graphs
from support.heap_text import raw_heap
from support.tools import MIB, report, run

pytestmark = pytest.mark.browser
LONG = "shop::table<" + "shop::very_long_argument, " * 30 + "int>::operator[]"
SHOP = {
    ("fill", "load", "main"): 60 * MIB,
    ("fill", "serve", "main"): 20 * MIB,
    (LONG, "serve", "main"): 10 * MIB,
    ("log", "serve", "main"): 10 * MIB - 1024,
    ("speck", "log", "serve", "main"): 1024,
}


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a command. A dict among its arguments stands for a file of those stacks."""

    def open_page(*arguments, form="html", width=1300, period=1, status=0):
        for index, stacks in enumerate(arguments):
            if isinstance(stacks, dict):
                (tmp_path / str(index)).write_bytes(raw_heap(stacks, period))
        given = [tmp_path / str(i) if isinstance(a, dict) else a for i, a in enumerate(arguments)]
        run(*given, "-o", tmp_path / f"page.{form}", status=status)
        return browsers.Page(browser, tmp_path / f"page.{form}", width)

    return open_page


@pytest.mark.parametrize("form", ["html", "svg"])
def test_zoom_and_search_survive_back_and_reload(browser, show, form):
    page = show(SHOP, form=form)
    page.frame("serve").click()
    assert page.text(".details") == "40.0 MiB, 40.0% of all: serve" and "load" not in page.labels()
    said = "Matched: 80.0 MiB, 80.0% of all (2 frames); in this view, 20.0 MiB of 40.0 MiB"
    assert page.search("fill") == said
    browser.refresh()
    assert page.text(".matched") == said and "load" not in page.labels()
    browser.back()
    assert page.text(".matched") == "" and "load" not in page.labels()
    browser.back()
    assert "load" in page.labels()
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_search_gives_true_bytes_and_a_way_to_each_hit(show):
    page = show(SHOP)
    assert page.search("operator[]").startswith("Matched: 10.0 MiB")
    assert page.search("^(serve|fill)$").startswith("Matched: 100.0 MiB")
    assert page.search("speck").startswith("Matched: 1.0 KiB") and not page.all(".match")
    page.press(Keys.ENTER)
    assert page.labels(".match") == ["speck"]
    page.search("fill")
    for caller in ("load", "serve", "load"):
        page[".next"].click()
        assert page.labels() == ["all", "main", caller, "fill"]
    assert page.search("(") == "No frame matches."
    assert page.search("speck ").startswith("Matched: 1.0 KiB")


@pytest.mark.parametrize("form", ["html", "svg"])
def test_the_button_copies_a_stack(show, form):
    page = show(SHOP, form=form)
    page.frame("serve").click()
    page[".copy"].click()
    assert show(SHOP).clipboard() == "40.0 MiB, 40.0% of all\n  serve\n  main"


def test_a_selection_is_copied_as_a_true_stack(browser, show):
    page = show(SHOP)
    page.frame("serve").click()
    ActionChains(browser).drag_and_drop(page.frame("main"), page.frame("log")).perform()
    page.control("c")
    assert page.clipboard() == "10.0 MiB, 10.0% of all\n  log\n  serve\n  main"


def test_a_row_leads_to_its_frames(show):
    page = show(SHOP)
    assert page.is_in_view(page[".answer"]) and "80.0 MiB) comes from fill" in page.text(".answer")
    page["tr[data-frames=speck] td"].click()
    assert page.labels(".match") == ["speck"] and page.is_in_view(page[".match"])


def test_a_call_path_leads_to_that_very_stack(show):
    page = show(SHOP)
    page.having("tr[data-stack] td", "fill < serve < main").click()
    page.control("c")
    assert page.clipboard() == "20.0 MiB, 20.0% of all\n  fill\n  serve\n  main"


def test_changed_stacks_read_differently_and_each_is_copied(show):
    alike = tuple(f"f{i}" for i in range(8))
    after = {(*alike, f"caller{i}", "main"): i * MIB for i in (1, 2, 3)}
    page = show("diff", {("idle", "main"): 1024}, {("idle", "main"): 1024, **after})
    for i in (1, 2, 3):
        page.having("tr[data-stack] td", f"caller{i}").click()
        page[".copy"].click()
        assert page.clipboard().endswith(f"f7\n  caller{i}\n  main")


def test_a_chosen_stack_outlasts_a_resize_and_a_reload_and_has_lines(browser, show, start):
    page = show(start("known").core())
    page["tr[data-frames=site_large] td"].click()
    browser.set_window_size(900, 900)
    for _ in range(2):
        page[".copy"].click()
        lines = page.clipboard().splitlines()
        assert re.fullmatch(r"  site_large at \S+known_heap.c:\d+", lines[1])
        assert any(re.match(r"  main at \S+subject.c:\d+", line) for line in lines)
        browser.refresh()


def test_a_fall_that_the_graph_hides_is_explained(show):
    before = {("load", "main"): 10 * MIB}
    page = show("diff", before, {("fill", "load", "main"): 30 * MIB})
    assert "-10.0 MiB, in load < main. Together" in page.text(".answer")
    assert "that frame changed by +20.0 MiB" in page.text(".answer")
    assert "+20.0 MiB load" in page.labels()


def test_keyboard_in_a_narrow_window_on_a_deep_stack(browser, show):
    page = show({tuple(f"f{i}" for i in range(66)): MIB}, width=640)
    ActionChains(browser).move_to_element(page.frame("f62")).perform()
    assert page.text(".details").endswith(": f62")
    page.press(Keys.TAB * 4, Keys.DOWN * 66, Keys.ENTER)
    ActionChains(browser).pause(0.5).perform()
    assert page.text(".details").endswith(": f0")
    assert all(map(page.is_in_view, [page.frame("f0"), page["input"], page[".reset"]]))
    assert page.frame("f0").value_of_css_property("font-size") == "12px"
    page.press(Keys.ESCAPE, "/", "f65")
    assert page.labels(".match") == ["f65"]


def test_memory_that_moved_between_callers(show):
    before = {("fill", "old", "main"): (20, 20 * MIB), ("idle", "main"): (20, 20 * 1024)}
    after = {("fill", "new", "main"): (20, 20 * MIB), ("idle", "main"): (21, 21 * 1024)}
    page = show("diff", before, after, period=65536)
    assert "+20.0 MiB, in fill < new" in page.text(".answer")
    assert {"+20.0 MiB new", "-20.0 MiB old"} <= set(page.labels())
    assert {"+20.0 MiB", "-20.0 MiB"} <= set(page.labels("td"))
    assert page.frame("idle").text.startswith("~+")
    assert "228, 228, 228" in page.frame("idle").value_of_css_property("background-color")
    assert page.search("old").startswith("Matched: -20.0 MiB, from 20.0 MiB to 0 B")


def test_hostile_names_stay_text(show, hostile):
    page = show("diff", {("gone", "main"): MIB}, hostile)
    assert "<script>alert(1)</script>" in page.text("table") and len(page.all("script")) == 1
    assert any("<script>alert(1)</script>]]>" in label for label in page.labels())


def test_a_graph_too_large_to_keep_still_has_true_sums(show):
    middle = tuple(f"m{i}" for i in range(99))
    stacks = {("leaf", *middle, f"top{i}"): 1000 + i for i in range(6000)}
    page = show({**stacks, ("rare", "top0"): 64, ("rare", "top1"): 128})
    assert "are left out" in page.text(".legend")
    assert page.search("rare").startswith("Matched: 192 B")
    assert page.search("leaf").startswith(f"Matched: {sum(stacks.values()) / MIB:.1f} MiB")
    assert page.search("^m").startswith("Matched: at least")


def test_page_of_100000_stacks(show, start, tmp_path):
    page = show(start("stacks=100000", "deep=200").core())
    assert (tmp_path / "page.html").stat().st_size < 6 * MIB
    assert "limit of 128 frames" in " ".join(page.labels(".warning"))
    assert page.search("step_3").startswith("Matched: ")


def test_a_partial_result_says_so_first(show, tmp_path):
    (tmp_path / "cut").write_bytes(raw_heap(SHOP).partition(b"\n\nMAPPED")[0][:-20])
    page = show(tmp_path / "cut", status=3)
    assert page["h1 + *"].get_attribute("role") == "alert" and "cut" in page.text(".partial")


def test_print_keeps_the_warning_and_the_bars_legible(browser, show, ready):
    if browser.name == "firefox":
        pytest.skip("its driver cannot emulate print")
    core = ready(graphs.program("held.cpp")).core()
    os.truncate(core, core.stat().st_size - 200000)
    page = show("report", core, status=3)
    assert "every leak here is in doubt" in page.text("#leaks") and "lower bound" not in page.text(
        "#leaks"
    )
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    colour = page[".partial"].value_of_css_property("color")
    adjustment = page[".bar"].value_of_css_property("-webkit-print-color-adjust")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert (colour, adjustment) == ("rgba(0, 0, 0, 1)", "exact")


def test_the_pages_of_threads_and_leaks_open_truly(show, ready):
    core = ready(graphs.program("held.c"), conf="").core()
    assert not any(line.startswith("0.0%") for line in show("threads", core).labels(".answer li"))
    assert "of the lost memory is in objects of 256.0 KiB" in show("leaks", core).text(".answer")


def test_the_report_has_every_part(show, ready):
    core = ready(graphs.program("held.cpp")).core()
    page = show("report", core)
    assert page.labels(".answer li") == report("report", core)["conclusions"]
    assert page.is_in_view(page[".answer"]) and page.is_in_view(page[".bar"])
    assert " ".join(page.labels("nav a")) == "profile holders types leaks arenas threads"
    page.having("nav a", "holders").click()
    page["#holders tr[data-frames='shop::baskets'] td"].click()
    assert page.labels("#holders .match") == ["shop::baskets"] and not page.all("#profile .match")
