"""An engineer's work in the report of a real server and of a Python program, without the core."""

import re
import shlex

import pytest

pytest.importorskip("selenium", reason="make test-browser installs it")

from selenium.webdriver.common.keys import Keys

from support import browsers, builds
from support.process import Process, is_listening, wait_until
from support.redis import redis_options
from support.tools import call, report, run

pytestmark = pytest.mark.browser
ORDERS = """import os
class Order:
    def __init__(self, n): self.name, self.lines = f"order-{n}", [n + 1000]
ORDERS = {n: Order(n) for n in range(50000)}
print(flush=True); os.read(0, 1)"""


def write_page(process, folder):
    core = process.gcore()
    run("report", core, "-o", folder / "report.html")
    return core, folder / "report.html"


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    server = builds.copy_to(folder, "/usr/bin/redis-check-rdb").rename(folder / "redis-server")
    options = [*redis_options(folder / "s"), "--logfile", "/dev/null"]
    with Process(server, *options, folder=folder, conf="") as process:
        wait_until(lambda: is_listening(folder / "s"))
        fill = "for i = 1, 60000 do redis.call('hset', 'sessions', i, ('t'):rep(90)) end"
        call("redis-cli", "-s", folder / "s", "eval", fill, 0)
        core, page = write_page(process, folder)
    yield core, page
    core.unlink()


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    with Process("/usr/bin/python3", "-c", ORDERS, folder=folder) as process:
        process.answer()
        core, page = write_page(process, folder)
    yield core, page
    core.unlink()


def address_in(page):
    return page.text("#object h2").split()[-1]


@pytest.mark.parametrize("width", [1300, 520])
def test_from_the_first_sentence_to_an_element_and_back_to_the_root(browser, redis, width):
    core, path = redis
    page = browsers.Page(browser, path, width)
    assert len(page.all(".answer a[href]")) == len(page.all(".answer li"))
    page[".answer a"].click()
    first = address_in(page)
    assert page.is_in_view(page["#object h2"])
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    truth = report("holders", core, "--address", first)
    assert page.labels("#object .references a")[:3] == [
        row["address"] for row in truth["references"][:3]
    ]
    assert f"Referrers ({truth['referrer_count']}" in page.text("#object")

    page["#object .references a"].click()
    assert address_in(page) == truth["references"][0]["address"]
    browser.refresh()
    assert first in page.labels("#object .referrers a")
    browser.back()
    for step in reversed(truth["path"][1:]):
        assert address_in(page) == step["address"]
        if step is not truth["path"][1]:
            page["#object .referrers a"].click()
    assert page.labels("#object .referrers td.n")[0].startswith("server")
    page["#object .close"].click()
    assert not page["#object"].is_displayed()


def test_what_is_left_out_has_a_command_that_runs(browser, python):
    page = browsers.Page(browser, python[1])
    page[".answer a"].click()
    for _ in range(2):
        page.all("#object .references a")[-1].click()
    page["#object .command button"].click()
    words = shlex.split(page.clipboard())
    assert words[0] == "heapinspect"
    assert f"{address_in(page)} is 0 bytes into a live allocation" in run(*words[1:]).stdout
    browser.get(f"file://{python[1]}#object=0x10")
    assert "only some of the" in page.text("#object") and "--address 0x10 " in page.text("#object")


def test_a_bar_opens_the_tree_and_the_tree_leads_to_an_object(browser, python):
    page = browsers.Page(browser, python[1])
    page[".key a[data-name='__main__.ORDERS']"].click()
    assert page.is_in_view(page.having(".tree button", "dict"))
    page.having(".tree button", "dict").click()
    row = page.having(".tree td.n", "Order").find_element("xpath", "..")
    holds, retains, objects = [cell.text for cell in row.find_elements("css selector", ".r")]
    assert objects == "50,000" and holds == retains
    row.find_element("css selector", "a").click()
    assert page.text("#object h2").startswith("Order at ")
    assert page.text("#object .path") == "__main__.ORDERS > dict > Order"
    page.press(Keys.ESCAPE)
    page.having(".tree button", "ORDERS").click()
    assert "Order" not in page.labels(".tree td.n")


def test_tables_sort_filter_and_show_the_rest(browser, python):
    page = browsers.Page(browser, python[1])
    rows = "#types tr:not([hidden]) td:nth-child(3)"
    counts = sorted((row["objects"] for row in report("types", python[0])["types"]), reverse=True)
    assert len(page.all(rows)) == 20
    page.having("nav a", "types").click()
    page.having("#types th button", "objects").click()
    assert page.labels(rows) == [f"{count:,}" for count in counts[:20]]
    page["#types .more"].click()
    assert len(page.all(rows)) == len(counts)
    page["#types .filter"].send_keys("python order ")
    assert page.labels(rows) == ["50,000"]
    page["#types tr:not([hidden]) a"].click()
    assert re.match(r"Order at 0x", page.text("#object h2"))


def test_navigation_stays_in_view_and_back_returns(browser, redis):
    page = browsers.Page(browser, redis[1])
    for part in ("types", "threads"):
        page.having("nav a", part).click()
        assert page.is_in_view(page[f"#{part} h2"]) and page.is_in_view(page["nav a"])
    browser.back()
    wait_until(lambda: page.is_in_view(page["#types h2"]), 5)
    browser.back()
    wait_until(lambda: page.is_in_view(page["h1"]), 5)
