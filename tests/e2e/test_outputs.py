"""Each output format, and the views."""

import json
import os
import shutil
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import known
from support.heap_text import raw_heap
from support.process import EXACT
from support.profiles import profile_of
from support.tools import MIB, flat, jeprof_total, refusal, report, run

HOSTILE = "<script>alert(1)</script>]]>&;\"'\x1b[31m\udcff\u202e"


@pytest.fixture
def stored(start, tmp_path):
    run(start("known", conf=EXACT + ",prof_accum:true").core(), "-o", tmp_path / "heap.pb.gz")
    return tmp_path / "heap.pb.gz"


def test_views(stored):
    assert flat(report(stored, "--by", "thread"))["worker one"] == (30, 30 * 2048)
    assert flat(report(stored, "--by", "library"))["subject"][1] == sum(
        size for _, size in known.SITES.values()
    )
    assert flat(report(stored, "--by", "line"))[
        f"site_small known_heap.c:{known.line_of('small')}"
    ] == (1000, 64000)
    assert list(flat(report(stored, "--focus", "inlined_outer"))) == ["inlined_inner"]
    assert flat(report(stored, "--skip", "^inlined_"))["site_inlining"] == (7, 7 * 256)
    assert report(stored, "--sample-type", "inuse_objects")["sites"][0]["name"] == "site_small"
    assert flat(report(stored, "--sample-type", "freed_space"))["site_freed"] == (300, 300 * 4096)
    assert len(report(stored, "--top", 3)["sites"]) == 3
    assert "choose one of inuse_objects" in refusal(stored, "--sample-type", "cpu")
    (recursive,) = (site for site in report(stored)["sites"] if site["name"] == "site_recursive")
    assert recursive["cumulative"] == 1024


def test_folded_and_firefox(stored):
    total = report(stored)["total"]
    rows = dict(line.rsplit(" ", 1) for line in run(stored, "-f", "folded").stdout.splitlines())
    assert sum(map(int, rows.values())) == total
    (inlined,) = (
        stack for stack in rows if stack.endswith(";site_inlining;inlined_outer;inlined_inner")
    )
    assert inlined.startswith("_start;") and rows[inlined] == str(7 * 256)

    dhat = json.loads(run(stored, "-f", "firefox").stdout)
    assert dhat["dhatFileVersion"] == 2 and sum(point["eb"] for point in dhat["pps"]) == total
    assert (
        ": site_large (" in dhat["ftbl"][max(dhat["pps"], key=lambda point: point["eb"])["fs"][0]]
    )


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1"])
@pytest.mark.parametrize("conf", [EXACT, "prof:true,lg_prof_sample:15", "prof:true"])
def test_jeprof_reads_heap_output(start, tmp_path, jemalloc, conf):
    core, output = (
        start("known", "mixed=30000", "small=20", jemalloc=jemalloc, conf=conf).core(),
        tmp_path / "out.heap",
    )
    run(core, "-o", output)
    totals = report(core)["totals"]
    assert jeprof_total(output) == pytest.approx(totals["inuse_space"], rel=1e-6)
    assert jeprof_total(output, "--inuse_objects") == pytest.approx(
        totals["inuse_objects"], rel=0.01
    )
    assert flat(report(output))["site_mixed"][1] == pytest.approx(
        flat(report(core))["site_mixed"][1], abs=4
    )


@pytest.fixture
def hostile(tmp_path):
    """A function's name can hold a newline only in a pprof file."""
    text = raw_heap({(HOSTILE, "main"): MIB, ("line_break", "main"): MIB}, thread=HOSTILE)
    message = profile_of("-", input=text).message
    message.string_table[list(message.string_table).index("line_break")] = "line\nbreak"
    data = message.SerializeToString().replace("\ufffd".encode(), b"\xff\xfe\xfd")
    (tmp_path / "hostile.pb").write_bytes(data)
    return tmp_path / "hostile.pb"


@pytest.mark.parametrize("view", ["function", "thread"])
@pytest.mark.parametrize("form", ["text", "json", "folded", "svg", "html", "heap", "firefox"])
def test_hostile_names_stay_text(hostile, form, view):
    text = run(hostile, "-f", form, "--by", view, text=False).stdout.decode("utf-8", "strict")
    assert "alert(1)" in text and not {"\x1b", "\u202e"} & set(text) and "line\nbreak" not in text
    if form in ("svg", "html"):
        assert "<script>alert" not in text
    if form == "svg":
        assert len(ElementTree.fromstring(text).findall(".//{*}script")) == 1
    if form in ("json", "firefox"):
        assert json.loads(text)
    if form == "folded":
        assert [line.count(";") for line in text.splitlines()] == [1 + (view == "thread")] * 2
    assert any("alert(1)" in string for string in profile_of(hostile).strings)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [
        *flags.split(),
        "disable-sync",
        "window-size=1300,900",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


def frame(browser, name):
    script = "return [...document.querySelectorAll('g.frame')].find(g => g.textContent.startsWith(arguments[0]))"
    return browser.execute_script(script, name + " (").find_element(By.CSS_SELECTOR, "rect")


@pytest.mark.once
@pytest.mark.parametrize("form", ["html", "svg"])
def test_hover_zoom_and_search(browser, stored, tmp_path, form):
    run(stored, "-o", tmp_path / f"flame.{form}")
    browser.get(f"file://{tmp_path}/flame.{form}")
    half = frame(browser, "site_half_freed")
    assert float(half.get_attribute("width")) < 100
    half.click()
    assert browser.find_element(By.ID, "details").text.startswith("site_half_freed (400.0 KiB")
    assert (
        float(half.get_attribute("width")) == 1180
        and not frame(browser, "site_large").is_displayed()
    )
    browser.find_element(By.ID, "reset").click()
    assert frame(browser, "site_large").is_displayed()

    search = browser.find_element(By.ID, "search")
    ActionChains(browser).click(search).send_keys("site_(large|half)").perform()
    share = 100 * (5 * MIB + 409600) / report(stored)["total"]
    assert browser.find_element(By.ID, "matched").text == f"Matched: {share:.1f}%"
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert not browser.find_elements(By.CSS_SELECTOR, ".match")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.once
def test_page_with_hostile_names_and_a_difference(browser, hostile, tmp_path):
    (tmp_path / "before").write_bytes(raw_heap({("gone", "main"): MIB}))
    run("diff", tmp_path / "before", hostile, "-o", tmp_path / "diff.html")
    browser.get(f"file://{tmp_path}/diff.html")
    assert "<script>alert(1)</script>" in browser.find_element(By.TAG_NAME, "table").text
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 1
    grown, shrunk = (
        frame(browser, name).get_attribute("fill") for name in ("line\\x0abreak", "gone")
    )
    assert grown.startswith("rgb(255,") and shrunk.endswith(",255)")


@pytest.mark.once
def test_page_of_100000_stacks(browser, start, tmp_path):
    run(start("stacks=100000", "deep=200").core(), "-o", tmp_path / "large.html")
    assert (tmp_path / "large.html").stat().st_size < 6 * MIB
    browser.get(f"file://{tmp_path}/large.html")
    assert "limit of 128 frames" in browser.find_element(By.CLASS_NAME, "warning").text
    frame(browser, "make_stacks").click()
    browser.find_element(By.ID, "search").send_keys("step_3")
    assert browser.find_element(By.ID, "matched").text.startswith("Matched: at least")
