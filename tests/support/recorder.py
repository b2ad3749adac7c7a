"""The true live blocks of any program, and heapinspect's view of the same, address for address."""

import json
import os
import struct
from dataclasses import dataclass

from support import glibcs
from support.page_damage import PageDamage
from support.tools import run

BASE, DROPPED, ALL_BITS = 0x2000_0000_0000, 1 << 62, (1 << 64) - 1


def preload(allocator=None, glibc="own"):
    """The value of LD_PRELOAD that records a program on this allocator, or on glibc's."""
    library = glibcs.program("recorder.c", glibc, flags=("-shared", "-fPIC", "-fno-builtin"))
    return f"{library} {allocator or ''}"


def read_memory(target, address, size):
    """From a core's path, or from a PID."""
    if isinstance(target, int):
        with open(f"/proc/{target}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)
    core = PageDamage(target)
    (offset,) = (
        at + address - start
        for kind, _, at, start, _, stored, _, _ in core.rows
        if kind == 1 and start <= address < start + stored
    )
    data = os.pread(core.fd, size, offset)
    os.close(core.fd)
    return data


@dataclass
class Truth:
    sizes: dict  # usable bytes by address
    dropped: set  # the blocks whose free was left undone


def truth_of(target):
    (capacity,) = struct.unpack("Q", read_memory(target, BASE, 8))
    table = read_memory(target, BASE + 16 * capacity, 16 * capacity)
    entries = {a ^ ALL_BITS: s ^ ALL_BITS for a, s in struct.iter_unpack("QQ", table) if a}
    return Truth(
        {address: size & ~DROPPED for address, size in entries.items()},
        {address for address, size in entries.items() if size & DROPPED},
    )


@dataclass
class Found:
    sizes: dict
    lost: set
    possibly_lost: set

    def rename(self, addresses):
        """Gives each object another address, and keeps its end."""
        self.sizes = {addresses[a]: size - (addresses[a] - a) for a, size in self.sizes.items()}
        self.lost = {addresses[address] for address in self.lost}
        self.possibly_lost = {addresses[address] for address in self.possibly_lost}


def found_in(target, **how):
    """Reads a heap snapshot, in which the edge from an object's holder has the object's address."""
    arguments = ("-p", target, "--max-pause", 20000) if isinstance(target, int) else (target,)
    snapshot = json.loads(run("holders", *arguments, "-f", "heapsnapshot", **how).stdout)
    nodes, edges, names = snapshot["nodes"], snapshot["edges"], snapshot["strings"]
    found = Found({}, set(), set())
    roots = {"[unreachable]": found.lost, "[possibly lost]": found.possibly_lost}
    # A holder's node comes before the nodes of what it holds.
    group_of, edge = {}, 0
    for node in range(0, len(nodes), 7):
        group = group_of.get(node, roots.get(names[nodes[node + 1]]))
        for _ in range(nodes[node + 4]):
            label, held = names[edges[edge + 1]].rpartition(" ")[2], edges[edge + 2]
            edge += 3
            if not (node and label.startswith("0x")):
                continue
            found.sizes[int(label, 16)] = nodes[held + 3]
            if group is not None:
                group_of[held] = group
                group.add(int(label, 16))
    return found


def assert_same_blocks(found, truth):
    """Shows a few of the differences, since a list of all would be unreadable."""
    # A size of 0 is one that the allocator could not yet tell.
    sizes = {address: size or found.sizes.get(address) for address, size in truth.sizes.items()}
    wrong = sorted(found.sizes.items() ^ sizes.items(), key=lambda item: item[0])
    assert not wrong, (
        len(wrong),
        [(hex(a), found.sizes.get(a), truth.sizes.get(a)) for a, _ in wrong[:8]],
    )
