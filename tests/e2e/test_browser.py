"""The flame graph and the page, in Chromium."""

import os
import shutil

import pytest

pytest.importorskip("selenium", reason="make test-browser installs it")

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import graphs
from support.heap_text import raw_heap
from support.tools import MIB, report, run

pytestmark = pytest.mark.browser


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


def test_page_of_100000_stacks(browser, start, tmp_path):
    run(start("stacks=100000", "deep=200").core(), "-o", tmp_path / "large.html")
    assert (tmp_path / "large.html").stat().st_size < 6 * MIB
    browser.get(f"file://{tmp_path}/large.html")
    assert "limit of 128 frames" in browser.find_element(By.CLASS_NAME, "warning").text
    frame(browser, "make_stacks").click()
    browser.find_element(By.ID, "search").send_keys("step_3")
    assert browser.find_element(By.ID, "matched").text.startswith("Matched: at least")


# The reader behind the Memory panel, as Chromium ships it.
LOAD_SNAPSHOT = """
const [input, done] = arguments;
(async () => {
    const worker = await import("./entrypoints/heap_snapshot_worker/heap_snapshot_worker.js");
    const loader = new worker.HeapSnapshotLoader.HeapSnapshotLoader({sendEvent() {}});
    loader.write(await input.files[0].text());
    loader.close();
    const channel = new MessageChannel();
    new worker.HeapSnapshot.SecondaryInitManager(channel.port2);
    const snapshot = await loader.buildSnapshot(channel.port1);
    const classes = Object.values(snapshot.aggregatesWithFilter({}));
    return [snapshot.totalSize, classes.map(row => [row.name, [row.count, row.self, row.maxRet]])];
})().then(done, error => done([error.stack, []]));
"""


def load_in_devtools(browser, path):
    browser.get("devtools://devtools/bundled/inspector.html")
    chooser = browser.execute_script(
        "return document.body.appendChild(Object.assign(document.createElement('input'), {type: 'file'}))"
    )
    chooser.send_keys(str(path))
    browser.set_script_timeout(200)
    total, classes = browser.execute_async_script(LOAD_SNAPSHOT, chooser)
    return total, dict(classes)


def test_devtools_reads_a_heap_snapshot(browser, ready, tmp_path):
    core = ready(graphs.program("typed.cpp", "-std=c++17"), conf="").core()
    run("types", core, "-o", tmp_path / "a.heapsnapshot")
    total, classes = load_in_devtools(browser, tmp_path / "a.heapsnapshot")
    assert total == report("types", core)["live_bytes"]
    assert classes["shop::Shopper"] == [3000, 3000 * 32, 3000 * (32 + 1024)]


def test_a_large_snapshot_is_pruned_and_still_adds_up(browser, ready, tmp_path):
    core = ready(graphs.program("web.c"), 10**6, conf="").core()
    assert "500,000 objects" in run("holders", core, "-o", tmp_path / "a.heapsnapshot").stderr
    total, classes = load_in_devtools(browser, tmp_path / "a.heapsnapshot")
    assert total == report("types", core)["live_bytes"]
    assert 499990 <= classes["node"][0] <= 500000 and classes["(smaller objects)"][1] >= 32 * 500000
