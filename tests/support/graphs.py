"""Programs whose holders and leaks are known, and ways to read the reports on them."""

import os
import re
from collections import Counter

from support import builds
from support.page_damage import PageDamage
from support.tools import call

KIB = 1 << 10
PLUGIN = """#include <stdlib.h>
__thread void *t_plugin, *t_room[4096];
void fill_plugin(void) { t_plugin = calloc(1, 40960); t_room[0] = 0; }
"""
# (size, direct): objects
LOST_IN_C = {
    (160, True): 10,
    (160, False): 190,
    (192, True): 50,
    (192, False): 100,
    (224, False): 50,
    (256 * KIB, True): 4,
    (320, True): 500,
    (384, True): 64,
}
HELD_IN_C = {
    "list": 100000 * 32,
    "tree": 4095 * 48,
    "ring": 100 * 96,
    "inside": 64 * KIB,
    "tagged": 20 * KIB,
    "batch in parked_worker (stack)": 3 * 1024 * KIB,
    "t_scratch (thread-local)": 3 * 512 * KIB,
    "pthread keys (thread-local)": 3 * 128 * KIB,
    "[anonymous memory]": 112 * KIB,
}


def program(name, *flags, compiler=None):
    source = builds.FIXTURES / name
    if source.suffix == ".rs":
        return builds.compile_once(
            source.stem, "rustc", "--edition=2021", "-O", "-g", *flags, source
        )
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    options = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread"]
    return builds.compile_once(source.stem, compiler, *options, source, *flags)


def plugin():
    return builds.from_text("plugin.so", PLUGIN, "-shared", "-fPIC")


def lost(data):
    groups = Counter()
    for group in data["groups"]:
        groups[group["size"], group["direct"]] += group["objects"]
    assert sum(groups.values()) == data["leaked_objects"]
    assert sum(group["bytes"] for group in data["groups"]) == data["leaked_bytes"]
    return dict(groups)


def held(data):
    """Bytes by root."""
    roots = Counter()
    for row in data["stacks"]:
        roots[row["stack"][-1]] += row["value"]
    return dict(roots)


def assert_holds(data, expected):
    roots = held(data)
    assert {name: roots.get(name) for name in expected} == expected
    assert sum(roots.values()) == data["total"] == data["live_bytes"]


def valgrind_finds(*command):
    """Objects that are lost directly, and all that are lost."""
    options = ["--leak-check=full", "--run-libc-freeres=no", "--run-cxx-freeres=no"]
    options.append("--aspace-minaddr=0x200000000")  # Below it, ld.so's timings pass for pointers.
    text = call("valgrind", *options, *command).stderr.replace(",", "")
    direct, indirect = (
        int(re.search(rf"{kind} lost: \d+ bytes in (\d+) blocks", text).group(1))
        for kind in ("definitely", "indirectly")
    )
    return direct, direct + indirect


def overwrite(core, address, word):
    damage = PageDamage(core)
    for kind, _, offset, start, _, stored, _, _ in damage.rows:
        if kind == 1 and start <= address < start + stored:
            os.pwrite(damage.fd, word.to_bytes(8, "little"), offset + address - start)
    os.close(damage.fd)
