"""Heap snapshots, in Chromium's own reader."""

import pytest

pytest.importorskip("selenium", reason="make test-browser installs it")

from support import browsers, graphs
from support.tools import report, run

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def chromium():
    with browsers.chromium() as driver:
        yield driver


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


def load_in_devtools(chromium, path):
    chromium.get("devtools://devtools/bundled/inspector.html")
    chooser = chromium.execute_script(
        "return document.body.appendChild(Object.assign(document.createElement('input'), {type: 'file'}))"
    )
    chooser.send_keys(str(path))
    chromium.set_script_timeout(200)
    total, classes = chromium.execute_async_script(LOAD_SNAPSHOT, chooser)
    return total, dict(classes)


def test_devtools_reads_a_heap_snapshot(chromium, ready, tmp_path):
    core = ready(graphs.program("typed.cpp", "-std=c++17"), conf="").core()
    run("types", core, "-o", tmp_path / "a.heapsnapshot")
    total, classes = load_in_devtools(chromium, tmp_path / "a.heapsnapshot")
    assert total == report("types", core)["live_bytes"]
    assert classes["shop::Shopper"] == [3000, 3000 * 32, 3000 * (32 + 1024)]


def test_a_large_snapshot_is_pruned_and_still_adds_up(chromium, ready, tmp_path):
    core = ready(graphs.program("web.c"), 10**6, conf="").core()
    assert "500,000 objects" in run("holders", core, "-o", tmp_path / "a.heapsnapshot").stderr
    total, classes = load_in_devtools(chromium, tmp_path / "a.heapsnapshot")
    assert total == report("types", core)["live_bytes"]
    assert 499990 <= classes["node"][0] <= 500000 and classes["(smaller objects)"][1] >= 32 * 500000
