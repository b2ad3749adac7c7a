"""What grew between two snapshots, and what grows over many."""

import os
import random

import pytest

from support import builds
from support.heap_text import raw_heap
from support.tools import MIB, pprof_top, refusal, report, run


def changes(data):
    return {site["name"]: site["flat"] for site in data["sites"]}


@pytest.mark.matrix
def test_rust_buffers(spawn, tmp_path):
    process = spawn(builds.rust_program("-O", "-Cdebuginfo=1", "-Clto=thin"))
    process.answer()
    before, after = tmp_path / "before.pb.gz", tmp_path / "after.pb.gz"
    for path in (before, after):
        process.send("")
        run("-p", process.pid, "-o", path)
    expected = {
        "buffers::make_buffer": 5 * MIB,
        "buffers::fill_cache": -5 * MIB,
        "buffers::new_site": 8 * MIB,
    }
    assert changes(report("diff", before, after)) == expected
    grew, _, shrank = run("diff", before, after).stdout.partition("Shrank")
    assert "+8.0 MiB" in grew and "+5.0 MiB" in grew and "-5.0 MiB" in shrank
    # pprof knows no wrappers, so it is told to show only the program's own functions.
    assert pprof_top("-show=^buffers::(make|fill|new)", "-diff_base", before, after) == expected

    run("diff", before, after, "-o", tmp_path / "diff.pb.gz")
    assert changes(report(tmp_path / "diff.pb.gz")) == expected
    run("diff", before, after, "--fail-above", "8M")
    assert "--fail-above" in run("diff", before, after, "--fail-above", "7.9MiB", status=4).stderr


def test_across_a_rebuild_and_kinds_of_input(start):
    before = start("known").dump()
    after = start("known", "spike=3", program=builds.subject("-O1", "-no-pie")).core()
    assert changes(report("diff", before, after)) == {"site_spike": 3 * MIB}


def test_noise_is_marked_and_callers_are_told_apart(tmp_path):
    def write(name, steady, leak, left, right):
        stacks = {
            ("steady", "main"): steady,
            ("leak", "main"): leak,
            ("copy", "left"): left,
            ("copy", "right"): right,
        }
        (tmp_path / name).write_bytes(
            raw_heap({k: (n, 64 * n) for k, n in stacks.items()}, period=1 << 19)
        )
        return tmp_path / name

    files = write("a", 100, 10, 200, 1), write("b", 110, 90, 1, 200)
    assert {site["name"]: site["within_noise"] for site in report("diff", *files)["sites"][:2]} == {
        "leak": False,
        "steady": True,
    }
    text = run("diff", *files).stdout
    assert "~noise" in text and "copy < right" in text and "copy < left" in text


def write_series(folder, count, pid=7, period=1):
    generator = random.Random(count)
    for i in range(count):
        sizes = {
            "leak": 10 + i,
            "leak_under_waves": 40 + 3 * i + 6 * (i % 2),
            "cache": 1 + min(i, count // 3) * 400,
            "one_step": 1 if i < count // 2 else 900,
            "late_step": 1 if i < count - 1 else 900,
            "waves": 1 + (i % 4) * 300,
            "hill": 1 + min(i, count - 1 - i) * 200,
            "jitter": 500 + generator.randrange(50),
            "fixed": 700,
        }
        path = folder / f"jeprof.{pid}.{i}.i{i}.heap"
        path.write_bytes(
            raw_heap(
                {(name, "main"): size * MIB for name, size in sizes.items()},
                period,
                base=0x1000 * (i + 1),
            )
        )
        os.utime(path, (1e9 + 60 * i,) * 2)


@pytest.mark.parametrize("count", [8, 12, 40])
def test_a_leak_ranks_first(tmp_path, count):
    write_series(tmp_path, count)
    sites = report("trend", tmp_path)["sites"]
    assert [site["name"] for site in sites if site["growth"] == "steady"] == [
        "leak_under_waves",
        "leak",
    ]
    assert sites[1]["name"] == "leak" and sites[1]["rate"] == pytest.approx(MIB / 60)
    assert report("trend", *sorted(tmp_path.iterdir()))["sites"] == sites
    (row,) = (line for line in run("trend", tmp_path).stdout.splitlines() if line.endswith(" leak"))
    assert "+1.0 MiB/min" in row and "▁" in row and "█" in row


def test_a_folder_with_other_things_in_it(tmp_path):
    assert "at least two" in refusal("trend", tmp_path)
    write_series(tmp_path, 9)
    write_series(tmp_path, 3, pid=8)
    data = report("trend", tmp_path)
    assert len(data["snapshots"]) == 9 and "2 processes" in data["warnings"][0]
    for path in tmp_path.glob("jeprof.8.*"):
        path.unlink()
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "jeprof.7.9.i9.heap").write_text("heap_v2/1\n")
    assert len(report("trend", tmp_path, status=3)["snapshots"]) == 9


def test_jemallocs_own_interval_dumps(start):
    process = start("known", "small=40", conf="prof:true,lg_prof_sample:12,lg_prof_interval:22")
    top = report("trend", process.folder)["sites"][0]
    assert top["name"] == "make_small_objects" and top["growth"] in ("steady", "lately")
