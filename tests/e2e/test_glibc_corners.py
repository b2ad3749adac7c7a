"""Rare ways of glibc's, none of which is damage."""

import shutil
import struct

import pytest

from support import builds, glibcs
from support.page_damage import PageDamage
from support.tools import MIB, call, report

PRELUDE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void *volatile kept[4000];
static void tell(size_t figure) { dprintf(1, "%zu ok\\n", figure); for (;;) pause(); }
"""


def program(name, source, version="own"):
    folder = None if version == "own" else glibcs.folder(version)
    loading = (
        f"-Wl,--dynamic-linker={folder}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={folder}"
    )
    return builds.from_text(name, PRELUDE + source, "-w", "-pthread", *[loading] * bool(folder))


@pytest.mark.parametrize("version", ["own", pytest.param("2.43", marks=pytest.mark.matrix)])
@pytest.mark.parametrize("new_size", [9 * MIB, MIB // 2])
def test_aligned_mapped_chunks_after_realloc(ready, version, new_size):
    source = f"""int main(void) {{
        size_t total = 0;
        for (int i = 0; i < 12; i++) kept[i] = memalign(8192 << i % 6, 1 << 20);
        for (int i = 0; i < 12; i++)
            total += malloc_usable_size(kept[i] = realloc(kept[i], {new_size} + 4096 * i));
        tell(total);
    }}"""
    process = ready(program("moved", source, version), preload=None)
    for data in (report("leaks", "-p", process.pid), report("leaks", process.core())):
        assert (data["live_bytes"], data["leaked_objects"]) == (int(process.words[0]), 0)


@pytest.mark.matrix
def test_a_mapped_chunk_in_a_cache(ready):
    source = "int main(void) { kept[0] = malloc(72); free(kept[1] = malloc(300000)); tell(0); }"
    tunables = {"GLIBC_TUNABLES": "glibc.malloc.tcache_max=2000000"}
    process = ready(program("cached", source, "2.43"), preload=None, env=tunables)
    assert report("leaks", process.core())["live_bytes"] == 72


def test_the_debugging_malloc(ready):
    source = "int main(void) { for (int i = 0; i < 500; i++) kept[i] = malloc(i * i); tell(0); }"
    how = {"preload": "libc_malloc_debug.so.0", "env": {"MALLOC_CHECK_": 3}}
    data = report("leaks", ready(program("checked", source), **how).core())
    assert (data["live_objects"], data["leaked_objects"]) == (500, 0)


def test_a_second_copy_of_the_library(ready):
    source = """int main(void) {
        void *(*second)(size_t) = dlsym(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "malloc");
        for (int i = 0; i < 4000; i++) kept[i] = (i % 2 ? second : malloc)(i < 9 ? 1 << 20 : 2000);
        tell(0);
    }"""
    core = ready(program("twice", source), preload=None).core()
    leaks, census = report("leaks", core), report("arenas", core)
    assert 4000 <= leaks["live_objects"] <= 4020 and leaks["leaked_objects"] == 0
    assert census["live_objects"] == leaks["live_objects"] and len(census["heaps"]) == 2


def list_only_stored_mappings(core):
    """Some writers of cores leave the other mappings out of the note that lists the files."""
    stored = {row[3] for row in PageDamage(core).rows if row[0] == 1 and row[5]}
    data = bytearray(core.read_bytes())
    start = data.rindex(b"ELIFCORE\0") + 12
    (size,) = struct.unpack_from("I", data, start - 16)
    count, unit = struct.unpack_from("QQ", data, start)
    names_start = start + 16 + 24 * count
    names = data[names_start : start + size].split(b"\0")
    ranges = [data[at : at + 24] for at in range(start + 16, names_start, 24)]
    chosen = [i for i in range(count) if struct.unpack_from("Q", ranges[i])[0] in stored]
    note = struct.pack("QQ", len(chosen), unit) + b"".join(ranges[i] for i in chosen)
    note += b"".join(names[i] + b"\0" for i in chosen)
    data[start : start + size] = note.ljust(size, b"\0")
    core.write_bytes(data)


def test_a_core_that_lists_only_what_it_holds(ready, tmp_path):
    source = "int main(void) { for (int i = 0; i < 300; i++) kept[i] = malloc(200); tell(0); }"
    (tmp_path / "lib").mkdir()
    shutil.copy(call("gcc", "-print-file-name=libc.so.6").stdout.strip(), tmp_path / "lib")
    copy = shutil.copy(program("plain", source), tmp_path / "lib")
    process = ready(copy, preload=None, env={"LD_LIBRARY_PATH": tmp_path / "lib"})
    with open(f"/proc/{process.pid}/coredump_filter", "w") as setting:
        setting.write("0x23")
    core = process.gcore()
    shutil.rmtree(tmp_path / "lib")
    list_only_stored_mappings(core)
    data = report("leaks", core)
    assert (data["live_objects"], data["leaked_objects"]) == (300, 0)


@pytest.mark.parametrize("writes", [True, False], ids=["written", "never touched"])
def test_malloc_trim_is_promised_only_resident_pages(ready, writes):
    source = f"""int main(void) {{
        for (int i = 0; i < 800; i++) kept[i] = memset(malloc(100000), 1, {100000 * writes});
        for (int i = 0; i < 799; i++) free(kept[i]);
        tell(0);
    }}"""
    process = ready(program("idle", source), preload=None)
    censuses = [report("arenas", "-p", process.pid), report("arenas", process.gcore())]
    for census in (*censuses, report("arenas", process.core())):
        said = " ".join(census["conclusions"])
        assert ("give back about 76." in said) == writes, said
