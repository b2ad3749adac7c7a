"""Every way in gives the same result for the same instant."""

import re
import time

import pytest

from support import known
from support.memory import Memory
from support.process import wait_until
from support.tools import flat, report, run
from support.watcher import Watch

pytestmark = pytest.mark.threads


def overwrite_tables(memory):
    for table in (memory.roots["bt2gctx"], *map(memory.thread_table, memory.threads())):
        address, size = memory.table(table)
        memory.write(address, b"A" * size)


def overwrite_tables_and_roots(memory):
    overwrite_tables(memory)
    memory.write(memory.roots["tdatas"], b"A" * 80)


def every_way(spawn, process, folder, damage=None, command=(), status=0):
    """The files that each way in makes of a process that does not change until it aborts."""
    watcher = Watch(spawn, folder / "heaps", "-p", process.pid, conf=None)
    wait_until(watcher.snapshots)
    watcher.popen.terminate()
    watcher.finish()
    if damage:
        damage(Memory(process.pid))
    paths = {name: folder / f"{name}.pb.gz" for name in ("paused", "running", "core")}
    run(*command, "-p", process.pid, "-o", paths["paused"], status=status)
    run(*command, "-p", process.pid, "--no-stop", "-o", paths["running"], status=status)

    watcher = Watch(spawn, folder / "last", "-p", process.pid, conf=None)
    wait_until(watcher.snapshots)
    core = process.core()
    process.popen.kill()
    watcher.finish(status)
    (paths["final"],) = watcher.folder.glob("*final*")
    run(*command, core, "-o", paths["core"], status=status)
    with open(core, "rb") as file:
        run("core-handler", "-d", folder / "crash", 4194305, stdin=file, status=status)
    (paths["handler"],) = (folder / "crash").glob("heap.*")
    return paths


def heap_coverage(data):
    return re.search(r"\d+% of the allocated heap \(.*?\)", " ".join(data["facts"])).group()


def test_a_sound_heap(kernel_cores, start, spawn, tmp_path):
    paths = every_way(spawn, start("known"), tmp_path)
    first = report(paths["paused"])
    known.assert_exact(flat(first))
    for name, path in paths.items():
        data = report(path)
        assert (flat(data), heap_coverage(data)) == (flat(first), heap_coverage(first)), name
        changes = report("diff", paths["paused"], path, "--by", "thread")["sites"]
        assert not changes, name
    for name in ("running", "final"):
        assert flat(report(paths[name], "--by", "thread")) == flat(
            report(paths["paused"], "--by", "thread")
        )
    assert "subject" in flat(report(paths["core"], "--by", "thread"))


@pytest.mark.parametrize("damage", [overwrite_tables, overwrite_tables_and_roots])
@pytest.mark.matrix
def test_overwritten_tables(kernel_cores, start, spawn, tmp_path, damage):
    for name, path in every_way(spawn, start("known"), tmp_path, damage, status=3).items():
        data = report(path, status=3)
        assert known.own_sites(flat(data)) == known.SITES, name
        assert "memory_reaped" not in data["warning_codes"], name


def test_tables_that_are_overwritten_under_a_watch(start, spawn, tmp_path):
    process = start("known")
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, conf=None)
    wait_until(watcher.snapshots)
    overwrite_tables_and_roots(Memory(process.pid))
    process.tell("abort")
    assert "kernel" not in watcher.finish(3)
    known.assert_exact(watcher.final().sites())


def test_a_census(kernel_cores, start, spawn, tmp_path):
    process = start("known", "small=8", conf="dirty_decay_ms:-1")
    paths = every_way(spawn, process, tmp_path, command=["arenas"])
    assert len({str(report(path)["sites"]) for path in paths.values()}) == 1


def test_threads_that_start_after_the_last_snapshot_have_their_names(start, spawn, tmp_path):
    process = start()
    watcher = Watch(spawn, tmp_path / "heaps", "-p", process.pid, "--interval", "0", conf=None)
    wait_until(watcher.snapshots)
    process.send("known")
    time.sleep(1.5)
    process.popen.kill()
    watcher.finish()
    names = {sample.labels.get("thread") for sample in watcher.final().at("site_worker")}
    assert names == {"worker one", "kernel-name"}
