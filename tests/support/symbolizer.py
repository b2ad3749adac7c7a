"""Holds our frames against llvm-symbolizer's."""

import json
import os
import re
from collections import defaultdict

from support.tools import call


def functions_by_name(binary):
    """Aliases share an address, and either is a right answer."""
    addresses = defaultdict(set)
    for line in call("nm", "--defined-only", binary).stdout.splitlines():
        address, _, name = line.split(maxsplit=2)
        addresses[name].add(address)
    return addresses


def code_bias(profile, binary):
    """What was added to the link-time addresses of the first mapping."""
    segment = re.search(r"LOAD +(\w+) (\w+) .* R E", call("readelf", "-lW", binary).stdout)
    offset, address = (int(number, 16) for number in segment.groups())
    mapping = profile.message.mapping[0]
    return mapping.memory_start - mapping.file_offset - (address - offset)


def compare_with_llvm(profile, binary, debug_file=None):
    """Returns how many addresses of the main program were compared, and those that differ."""
    main = profile.strings[profile.message.mapping[0].filename]
    stacks = [frames for frames in profile.locations.values() if frames[0].module == main]
    bias = code_bias(profile, binary)
    queries = "".join(f"{frames[0].address - bias:#x}\n" for frames in stacks)
    command = (
        "llvm-symbolizer",
        f"--obj={debug_file or binary}",
        "--no-demangle",
        "--output-style=JSON",
    )
    answers = call(*command, input=queries, timeout=900).stdout.splitlines()
    aliases = functions_by_name(debug_file or binary)

    def same(ours, theirs):
        name = theirs["FunctionName"]
        same_name = (
            ours.system_name.split(".")[0] == name.split(".")[0]
            or aliases[ours.system_name] & aliases[name]
        )
        same_file = not ours.line or os.path.basename(ours.file) == os.path.basename(
            theirs["FileName"]
        )
        return same_name and same_file and ours.line == theirs["Line"]

    differences = []
    for frames, answer in zip(stacks, answers, strict=True):
        expected = json.loads(answer)["Symbol"]
        if len(expected) != len(frames) or not all(map(same, frames, expected)):
            differences.append((frames, expected))
    return len(stacks), differences
