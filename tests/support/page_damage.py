import os
import random
import struct

from support.tools import run


class PageDamage:
    """Zeroes a page of a core, or takes it out of its segment, and puts it back."""

    def __init__(self, core):
        self.fd = os.open(core, os.O_RDWR)
        self.header = os.pread(self.fd, 64, 0)
        offset, count = struct.unpack_from("<Q16xH", self.header, 32)
        self.rows = list(struct.iter_unpack("IIQQQQQQ", os.pread(self.fd, 56 * count, offset)))
        self.end = core.stat().st_size

    def pages_in_use(self):
        return [
            (row, into)
            for row in self.rows
            if row[0] == 1
            for into in range(0, row[5], 4096)
            if any(os.pread(self.fd, 4096, row[2] + into))
        ]

    def zero(self, row, into):
        old = os.pread(self.fd, 4096, row[2] + into)
        os.pwrite(self.fd, bytes(4096), row[2] + into)
        return lambda: os.pwrite(self.fd, old, row[2] + into)

    def scramble(self, row, into, generator):
        """Changes some words that are not zero: by one bit, or to another word of the page."""
        old = os.pread(self.fd, 4096, row[2] + into)
        words = list(struct.unpack("512Q", old))
        used = [i for i, word in enumerate(words) if word]
        for i in generator.choices(used, k=8):
            flipped = words[i] ^ 1 << generator.randrange(64)
            words[i] = generator.choice([flipped, words[generator.choice(used)]])
        os.pwrite(self.fd, struct.pack("512Q", *words), row[2] + into)
        return lambda: os.pwrite(self.fd, old, row[2] + into)

    def remove(self, row, into):
        kind, flags, at, address, _, stored, size, align = row
        past = into + 4096
        rows = [other for other in self.rows if other != row]
        rows.append((kind, flags, at, address, 0, into, past, align))
        rows.append((kind, flags, at + past, address + past, 0, stored - past, size - past, align))
        os.pwrite(self.fd, b"".join(struct.pack("IIQQQQQQ", *entry) for entry in rows), self.end)
        os.pwrite(self.fd, struct.pack("Q", self.end), 32)
        os.pwrite(self.fd, struct.pack("H", len(rows)), 56)
        return lambda: os.pwrite(self.fd, self.header, 0)


def assert_survives_scrambling(core, pages, *commands):
    """For cores that are too large for the fuzzers. SCRAMBLED_CORES=1000 runs more seeds."""
    damage = PageDamage(core)
    pages = [page for page in damage.pages_in_use() if pages(page[0][3] + page[1])]
    for seed in range(int(os.environ.get("SCRAMBLED_CORES", 5))):
        generator = random.Random(seed)
        undos = [damage.scramble(*page, generator) for page in generator.sample(pages, 20)]
        for command in commands:
            run(*command, core, status=(0, 1, 3))
        for undo in undos:
            undo()
    os.close(damage.fd)
