"""Cut and damaged cores: all that can be proved, and never status 0 with a short count."""

import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from support import builds, known
from support.memory import Memory, copy_core, segments
from support.tools import MIB, PROGRAM, SANITIZED, flat, peak_memory, refusal, report, run

KINDS = pytest.mark.parametrize(
    ("jemalloc", "level"), [("debian", "stripped"), ("5.3.1", "dwarf"), ("5.2.1", "stripped")]
)


@KINDS
def test_a_core_that_lost_its_roots(kernel_cores, start, jemalloc, level):
    core = start("known", jemalloc=jemalloc, level=level).core()
    memory = Memory(core)
    os.truncate(core, memory.offset(memory.roots["bt2gctx"]) - 3 * MIB)
    data = report(core, status=3)
    known.assert_exact(flat(data))
    assert "the core is cut" in data["warnings"][0] and "MiB" in data["warnings"][0]


@pytest.mark.matrix
def test_a_cut_core_keeps_its_scale(kernel_cores, start):
    for jemalloc, options in (("debian", []), ("5.2.1", ["--sample-period", "16K"])):
        core = start(
            "known", "small=30", jemalloc=jemalloc, conf="prof:true,lg_prof_sample:14"
        ).core()
        whole, memory = report(core), Memory(core)
        os.truncate(core, memory.offset(memory.roots["bt2gctx"]) - 3 * MIB)
        data = report(core, *options, status=3)
        assert (data["period"], data["total"]) == (1 << 14, pytest.approx(whole["total"], abs=20))
    assert any("--sample-period" in warning for warning in report(core, status=3)["warnings"])


@pytest.mark.parametrize("maker", ["core", "gcore"])
def test_cuts_anywhere(start, maker):
    core = getattr(start("known", "stacks=1500"), maker)()
    whole, size, recovered = report(core)["total"], core.stat().st_size, 0
    for length in [*range(size - 20000, 0, -size // 16), 5000, 100, 10]:
        os.truncate(core, length)
        result = run(core, "-f", "json", status=(1, 3))
        assert "cut" in result.stderr
        if result.returncode == 3:
            assert json.loads(result.stdout)["total"] <= whole
            recovered += 1
    assert recovered >= 3


def test_ulimit(kernel_cores, start):
    core = start("stacks=20000").core(limit=12 * MIB)
    assert 0 < flat(report(core, status=3))["site_stable"][0] < 20000


def filtered(start, mask):
    process = start("known")
    Path(f"/proc/{process.pid}/coredump_filter").write_text(mask)
    return process.core()


def test_coredump_filter(kernel_cores, start):
    known.assert_exact(flat(report(filtered(start, "0x37"))))
    data = report(filtered(start, "0x23"))
    known.assert_exact(flat(data))
    assert "unverified" in data["warnings"][0]
    assert "coredump_filter" in refusal(filtered(start, "0x32"))


def test_no_file_note(start):
    core = start("known").core()
    with open(core, "r+b") as file:
        at = file.read().index(b"ELIFCORE")
        file.seek(at)
        file.write(b"none")
    data = report(core)
    known.assert_exact(flat(data))
    assert "NT_FILE" in data["warnings"][0]


@KINDS
class TestOverwritten:
    @pytest.fixture
    def core(self, start, jemalloc, level):
        return start("known", "stacks=200", jemalloc=jemalloc, level=level).core()

    def test_tables(self, core):
        memory = Memory(core)
        for table in (memory.roots["bt2gctx"], memory.thread_table(memory.threads()[0])):
            address, size = memory.table(table)
            memory.write(address, b"A" * size)
        assert flat(report(core, status=3))["site_stable"] == (200, 12800)

    def test_roots(self, core):
        memory = Memory(core)
        memory.write(memory.roots["tdatas"], b"A" * 80)
        assert flat(report(core, status=3))["site_stable"] == (200, 12800)

    @pytest.mark.parametrize("byte", [b"\0", b"A"])
    def test_records(self, core, byte):
        memory, whole = Memory(core), report(core)
        for tctx in memory.entries(memory.thread_table(memory.threads()[0]))[:10]:
            memory.write(tctx, byte * 100)
        data = report(core, status=3)
        assert data["total"] < whole["total"] and "10 of " in data["warnings"][0]

    def test_stacks(self, core):
        memory, whole = Memory(core), report(core)
        for gctx in memory.entries(memory.roots["bt2gctx"])[:10]:
            memory.write(gctx, b"A" * 130)
        data = report(core, status=3)
        assert data["total"] == whole["total"] and "[stack lost]" in flat(data)

    def test_cycles_and_huge_counts(self, core):
        memory = Memory(core)
        threads = memory.threads()
        for tctx in memory.entries(memory.thread_table(threads[0])):
            memory.set_word(tctx + memory.at["prof_tctx_s.tctx_link.rbn_left"], tctx)
        for tdata in threads:
            memory.set_word(tdata + memory.at["prof_tdata_s.tdata_link.rbn_left"], threads[0])
        memory.set_word(memory.roots["bt2gctx"] + 20, 23, 4)
        assert flat(report(core, status=3, timeout=30))["site_stable"] == (200, 12800)


def damage_targets(core):
    """File offsets of the headers, the notes and each of jemalloc's records."""
    memory = Memory(core)
    tables = [memory.roots["bt2gctx"], *map(memory.thread_table, memory.threads())]
    spans = [(address, 48) for address in memory.roots.values()]
    spans += [(tdata, 128) for tdata in memory.threads()] + [
        memory.table(table) for table in tables
    ]
    spans += [(record, 200) for table in tables for record in memory.entries(table)]
    records = [(memory.offset(address), size) for address, size in spans]
    pages = [(at, 1024) for _, at, size in segments(core) if size]
    return [records, records, records, [(0, 4096), (4096, 12000)], pages]


TOTALS = {
    "": lambda data: data["totals"],
    "arenas": lambda data: {key: data[key] for key in ("allocated", "active", "dirty", "retained")},
    "objects": lambda data: Counter((row["address"], row["size"]) for row in data["objects"]),
}


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.matrix
def test_1000_seeded_damaged_cores(start, tmp_path, half):
    program = builds.stripped(builds.subject(), "symbols")
    original = start(
        "known", "stacks=30", program=program, jemalloc=["debian", "5.3.1"][half], level="symbols"
    ).core()
    wholes = {name: totals(report(*name.split(), original)) for name, totals in TOTALS.items()}
    targets = damage_targets(original)
    core, statuses = copy_core(original, tmp_path / "damaged"), set()
    with open(core, "r+b", buffering=0) as file:
        for seed in range(half, 100 if SANITIZED else 1000, 2):
            generator, saved = random.Random(seed), []
            for _ in range(generator.choice([1, 1, 3, 20])):
                at, size = generator.choice(generator.choice(targets))
                at += generator.randrange(size) & ~7
                length = generator.choice([1, 4, 8, 8, 64, 512])
                old = os.pread(file.fileno(), length, at)
                near = os.pread(file.fileno(), length, at + 8)
                new = generator.choice(
                    [bytes(length), b"\xff" * length, generator.randbytes(length), near]
                )
                saved.append((at, old))
                os.pwrite(file.fileno(), new, at)
            command = "arenas" if seed % 10 < 2 else "objects" if seed % 10 < 4 else ""
            result, peak = peak_memory(
                PROGRAM, *command.split(), core, "-f", "json", status=(0, 1, 3), timeout=30
            )
            assert peak < 1024 * MIB, seed
            # Damage may hide the profiler, and the holders are then given in place of its stacks.
            if result.returncode == 0 and "holders_instead" not in result.stdout:
                assert TOTALS[command](json.loads(result.stdout)) == wholes[command], seed
            statuses.add(result.returncode)
            for at, old in reversed(saved):
                os.pwrite(file.fileno(), old, at)
    assert {0, 3} <= statuses
