"""Tables that reach the program's own code: wrappers, unnamed frames and generated code."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import builds
from support.heap_text import raw_heap
from support.tools import MIB, report, run

WAIT = 'write(1, "ok\\n", 3); pause();'
HIDDEN = f"""#include <stdlib.h>
#include <unistd.h>
static void *grow(void) {{ return malloc(1 << 24); }}
static void *prepare(void) {{ return grow(); }}
void *open_table(void) {{ return prepare(); }}
static void *helper(size_t size) {{ return malloc(size); }}
void *ngx_alloc(size_t size) {{ return helper(size); }}
void *read_config(void) {{ return ngx_alloc(1 << 23); }}
int main(void) {{ open_table(); read_config(); {WAIT} }}
"""
# The bytes are: return f(1 << 24).
GENERATING = rf"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int count, char **arguments) {{
    unsigned char code[] = {{0x50, 0x48, 0x89, 0xf8, 0xbf, 0, 0, 0, 1, 0xff, 0xd0, 0x59, 0xc3}};
    char name[40], *at = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sprintf(name, "/tmp/perf-%d.map", getpid());
    FILE *map = count > 1 ? fopen(name, "w") : 0;
    if (map) fprintf(map, "%lx 1000 outdated\n%p d void fill(int)\n", (long)at, at), fclose(map);
    ((void *(*)(void *))memcpy(at, code, sizeof code))(malloc);
    {WAIT}
}}
"""


def own(stacks, *options):
    data = report("-", *options, input=raw_heap(stacks).decode())
    return {site["name"]: site["flat"] for site in data["sites"]}


@pytest.mark.parametrize(
    "wrapper", ["my_malloc", "ngx_alloc", "os::malloc", "Allocator<false>::realloc", "palloc0"]
)
def test_listed_wrappers(wrapper):
    stacks = {(wrapper, "load", "main"): MIB}
    assert own(stacks) == {"load": MIB} and own(stacks, "--keep-wrappers") == {wrapper: MIB}
    assert own(stacks, "--skip", "^load$") == {"main": MIB}
    assert report("-", input=raw_heap(stacks).decode())["wrappers"] == [wrapper]


def test_a_wrapper_is_told_by_its_behaviour():
    sizes = {"parse": 100, "index": 4000, "cache": MIB}
    passing = {("grab", "obtain", caller, "main"): size for caller, size in sizes.items()}
    assert own({stack[1:]: size for stack, size in passing.items()}) == sizes
    assert own({("get_alloc", *stack[1:]): size for stack, size in passing.items()}) == sizes
    # One size for all is a constructor's, and one that calls on has work of its own.
    assert own({("make_node", caller): 64 for caller in sizes}) == {"make_node": 192}
    busy = {("work", caller): size for caller, size in sizes.items()}
    assert "work" in own({**busy, ("step", "work", "parse"): 8, ("step", "work", "index"): 8})


def test_the_sites_of_json_are_the_rows_of_the_table(tmp_path):
    before, after = tmp_path / "before.heap", tmp_path / "after.heap"
    before.write_bytes(raw_heap({(name, "main"): 4 * MIB for name in "abcde"}))
    sizes = {"a": 9, "b": 7, "c": 4, "d": 3, "e": 2}
    after.write_bytes(raw_heap({("palloc", name, "main"): n * MIB for name, n in sizes.items()}))
    for arguments, expected in [((after,), "abcde"), (("diff", before, after, "--top", 1), "ae")]:
        text = run(*arguments).stdout.partition("The main call paths")[0]
        assert re.findall(r"  ([a-e])$", text, re.M) == list(expected)
        assert [site["name"] for site in report(*arguments)["sites"]] == list(expected)


def test_text_names_what_it_passed_over_and_the_main_paths():
    stacks = {("my_malloc", "fill", "load", "main"): 3 * MIB, ("fill", "serve", "main"): MIB}
    text = run("-", input=raw_heap(stacks).decode()).stdout
    assert "callers are charged for my_malloc" in text
    assert text.endswith("3.0 MiB  fill < load < main\n1.0 MiB  fill < serve < main\n")


def test_an_unnamed_frame_has_its_nearest_named_caller(ready):
    pid = ready(builds.from_text("hidden", HIDDEN, "-s", "-rdynamic", "-w")).pid
    first, second, *_ = report("-p", pid)["sites"]
    assert first["name"].startswith("hidden+0x") and first["named_caller"] == "open_table"
    assert (second["name"], second["flat"]) == ("read_config", 8 * MIB)
    assert f"{first['name']}, under open_table" in run("-p", pid).stdout


def top(*arguments):
    return report(*arguments)["sites"][0]["name"]


def test_generated_code(ready, tmp_path):
    program = builds.from_text("jit", GENERATING, "-w")
    data = report("-p", ready(program).pid)
    assert data["sites"][0]["name"] == "[JIT code]" and "no_callers" not in data["warning_codes"]
    process = ready(program, "map")
    written = Path(f"/tmp/perf-{process.pid}.map")
    try:
        assert top("-p", process.pid) == "void fill(int)"
        os.utime(written, (0, 0))
        assert top("-p", process.pid) == "[JIT code]"
    finally:
        shutil.move(written, process.folder)
    data = report(process.core())
    assert data["sites"][0]["name"] == "void fill(int)"
    assert "binary_unverified" in data["warning_codes"]


def test_the_map_is_read_in_the_targets_namespaces(root, ready):
    program = builds.from_text("jit", GENERATING, "-w")
    script = f"exec 3<{program}; mount -t tmpfs none /tmp && exec /dev/fd/3 map"
    outer = ready("unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script)
    inner = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
    assert top("-p", inner) == "void fill(int)"
