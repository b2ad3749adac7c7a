"""pprof files, read with Google's own schema, and jemalloc's dumps."""

import gzip
import importlib
import re
import sys
from collections import Counter, namedtuple

from support.tools import PPROF_TOOLS, run

sys.path.append(str(PPROF_TOOLS))
schema = importlib.import_module("profile_pb2")

Frame = namedtuple("Frame", "name file line address module system_name")
Sample = namedtuple("Sample", "frames values labels")


class Profile:
    def __init__(self, data):
        self.message = message = schema.Profile.FromString(gzip.decompress(data))
        self.strings = text = list(message.string_table)
        self.types = [text[kind.type] for kind in message.sample_type]
        self.comments = [text[index] for index in message.comment]
        self.build_ids = {text[m.filename]: text[m.build_id] for m in message.mapping}
        modules = {m.id: text[m.filename] for m in message.mapping}
        functions = {function.id: function for function in message.function}

        def frame(location, line):
            function = functions[line.function_id]
            module = modules.get(location.mapping_id, "")
            name, file = text[function.name], text[function.filename]
            return Frame(
                name, file, line.line, location.address, module, text[function.system_name]
            )

        self.locations = {at.id: [frame(at, line) for line in at.line] for at in message.location}
        self.samples = [
            Sample(
                [frame for index in sample.location_id for frame in self.locations[index]],
                dict(zip(self.types, sample.value, strict=True)),
                {text[label.key]: text[label.str] or label.num for label in sample.label},
            )
            for sample in message.sample
        ]

    def total(self, kind="inuse_space"):
        return sum(sample.values[kind] for sample in self.samples)

    def at(self, name):
        return [sample for sample in self.samples if sample.frames[0].name == name]

    def sites(self, kind="inuse"):
        """Objects and bytes by innermost function."""
        objects, sizes = Counter(), Counter()
        for sample in self.samples:
            objects[sample.frames[0].name] += sample.values[f"{kind}_objects"]
            sizes[sample.frames[0].name] += sample.values[f"{kind}_space"]
        return {name: (objects[name], size) for name, size in sizes.items() if size}

    def with_addresses(self):
        """For each sample, its stack of return addresses and its bytes."""
        addresses = {location.id: location.address + 1 for location in self.message.location}
        column = self.types.index("inuse_space")
        return [
            (tuple(addresses[index] for index in sample.location_id), sample.value[column])
            for sample in self.message.sample
        ]

    def by_addresses(self):
        """Bytes by stack of return addresses."""
        sums = Counter()
        for stack, size in self.with_addresses():
            sums[stack] += size
        return +sums


def profile_of(*arguments, **options):
    return Profile(run(*arguments, "-o", "-", text=False, **options).stdout)


def dumped_stacks(path):
    """Bytes by stack as prof.dump wrote them, less the frames in libjemalloc."""
    stacks, _, maps = path.read_text().partition("MAPPED_LIBRARIES:")
    own = re.search(r"^(\w+)-(\w+) r-xp .*libjemalloc", maps, re.M)
    code = range(int(own.group(1), 16), int(own.group(2), 16))
    sums = Counter()
    for line, size in re.findall(r"^@ (.*)\n  t\*: \d+: (\d+)", stacks, re.M):
        addresses = [int(word, 16) for word in line.split()]
        sums[tuple(address for address in addresses if address not in code)] += int(size)
    return +sums
