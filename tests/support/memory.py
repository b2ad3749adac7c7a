"""Reads and damages the memory of a core or of a child process."""

import os
import struct

from support.tools import call, report


class Memory:
    def __init__(self, target):
        """`target` is the path of a core, or a PID."""
        self.is_live = isinstance(target, int)
        self.fd = os.open(f"/proc/{target}/mem" if self.is_live else target, os.O_RDWR)
        found = report("info", "--layout", *(["-p"] if self.is_live else []), target, status=(0, 3))
        layout = found["heaps"][0]
        self.roots = {name: int(address, 16) for name, address in layout["roots"].items()}
        self.at = layout["offsets"]
        self.segments = [] if self.is_live else segments(target)

    def __del__(self):
        os.close(self.fd)

    def offset(self, address):
        if self.is_live:
            return address
        return next(
            at + address - start for start, at, size in self.segments if 0 <= address - start < size
        )

    def read(self, address, size):
        return os.pread(self.fd, size, self.offset(address))

    def write(self, address, data):
        os.pwrite(self.fd, data, self.offset(address))

    def word(self, address, size=8):
        return int.from_bytes(self.read(address, size), "little")

    def set_word(self, address, value, size=8):
        self.write(address, value.to_bytes(size, "little"))

    def table(self, ckh):
        """The address and the size of a hash table's cells."""
        return self.word(ckh + 40), 64 << self.word(ckh + 20, 4)

    def entries(self, ckh):
        cells = struct.iter_unpack("QQ", self.read(*self.table(ckh)))
        return [data for key, data in cells if key]

    def empty(self, ckh):
        """As a resize leaves a table at its start."""
        address, size = self.table(ckh)
        self.write(address, bytes(size))
        self.set_word(ckh + 8, 0)

    def threads(self, node=None):
        node = self.word(self.roots["tdatas"]) if node is None else node & ~1
        if not node:
            return []
        left = self.word(node + self.at["prof_tdata_s.tdata_link.rbn_left"])
        right = self.word(node + self.at["prof_tdata_s.tdata_link.rbn_right_red"])
        return [*self.threads(left), node, *self.threads(right)]

    def thread_table(self, tdata):
        return tdata + self.at["prof_tdata_s.bt2tctx"]

    def lock_thread(self, tdata):
        self.set_word(self.word(tdata) + self.at["malloc_mutex_s.lock"], 1, 4)

    def lock_stacks(self, tdata):
        self.set_word(tdata + self.at["prof_tdata_s.enq"], 1, 1)
        if "bt2gctx_mtx" in self.roots:
            self.set_word(self.roots["bt2gctx_mtx"] + self.at["malloc_mutex_s.lock"], 1, 4)


def segments(core):
    """The address, file offset and stored size of each."""
    with open(core, "rb") as file:
        header = file.read(64)
        file.seek(struct.unpack_from("Q", header, 32)[0])
        table = file.read(56 * struct.unpack_from("H", header, 56)[0])
    rows = struct.iter_unpack("IIQQQQQQ", table)
    return [(address, at, size) for kind, _, at, address, _, size, _, _ in rows if kind == 1]


def copy_core(core, destination):
    call("cp", "--sparse=always", core, destination)
    return destination
