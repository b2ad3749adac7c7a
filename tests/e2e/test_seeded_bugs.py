"""The kind of a crash agrees with AddressSanitizer's verdict on the same run."""

import os
import shutil
from collections import Counter

import pytest

from support import bugs
from support.process import crash
from support.tools import DEBIAN_JEMALLOC, report

ALLOCATORS = {"glibc": None, "jemalloc": DEBIAN_JEMALLOC}
PROGRAMS = int(os.environ.get("BUG_PROGRAMS", 2))
FIRST = int(os.environ.get("BUG_FIRST_SEED", 0))
RUNS_OF_A_BUG = 3


def judge_program(folder, seed, flags, outcomes):
    program = bugs.program(seed, *flags)
    for bug in bugs.BUGS:
        for run in range(100 * seed, 100 * seed + RUNS_OF_A_BUG):
            expected = bugs.verdict(seed, bug, run)
            for name, preload in ALLOCATORS.items():
                core = expected and crash(folder, program, bug, run, preload=preload)
                if not core:
                    continue
                data = report("report", core, status=(0, 3))
                shutil.rmtree(core.parent)
                outcome = bugs.judge(expected, data)
                outcomes[name, bug, outcome] += 1
                if outcome != "right":
                    print(outcome, name, seed, bug, run, expected, data["conclusions"][0])


@pytest.mark.matrix
@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "share"), [((), 0.9), (("-s",), 0.65)], ids=["dwarf", "stripped"]
)
def test_the_rates(tmp_path, kernel_cores, flags, share):
    outcomes = Counter()
    for seed in range(FIRST, FIRST + PROGRAMS):
        judge_program(tmp_path, seed, flags, outcomes)
    totals = Counter()
    for (_, _, outcome), count in outcomes.items():
        totals[outcome] += count
    print(*sorted(outcomes.items()), dict(totals), sep="\n")
    assert totals.total() >= 20 * PROGRAMS
    assert totals["right"] >= share * totals.total() and totals["wrong"] < 0.02 * totals.total()
