"""Builds of CPython, and its objects as a heap snapshot has them."""

import bisect
import json
from collections import defaultdict

from support import allocators, builds
from support.tools import run

CONDA = [f"python=3.{minor}" for minor in range(8, 15)]
CONDA += ["python-freethreading=3.13", "python-freethreading=3.14"]
EMBEDDER = """int Py_BytesMain(int count, char **words);
int main(int count, char **words) { return Py_BytesMain(count, words); }"""


def interpreter(name):
    if name == "libpython":
        return builds.from_text("embedder", EMBEDDER, "-l:libpython3.11.so.1")
    return f"/usr/bin/{name}" if "=" not in name else allocators.conda(name) / "bin/python3"


class Objects:
    """The blocks of a target, with their types and what they refer to."""

    def __init__(self, *target):
        snapshot = json.loads(run("holders", *target, "-f", "heapsnapshot").stdout)
        meta, texts = snapshot["snapshot"]["meta"], snapshot["strings"]
        fields, nodes, edges = meta["node_fields"], snapshot["nodes"], snapshot["edges"]
        self.type, self.targets, blocks, at = {}, defaultdict(set), [], 0
        for node in range(0, len(nodes), len(fields)):
            self.type[node] = texts[nodes[node + fields.index("name")]]
            for _ in range(nodes[node + fields.index("edge_count")]):
                _, name, target = edges[at : at + 3]
                at += 3
                self.targets[node].add(target)
                if (word := texts[name].split()[-1]).startswith("0x"):
                    size = nodes[target + fields.index("self_size")]
                    blocks.append((int(word, 16), size, target))
        self.blocks = sorted(blocks)

    def around(self, address):
        start, size, node = self.blocks[bisect.bisect(self.blocks, (address + 1,)) - 1]
        return node if start <= address < start + size else None

    def referents(self, node):
        """They are found through any buffers that are no objects of Python's."""
        seen, left = {node}, [node]
        while left:
            new = self.targets[left.pop()] - seen
            seen |= new
            left += [each for each in new if not self.is_object(each)]
        return seen

    def is_object(self, node):
        return self.type[node].startswith("Python ") and not self.type[node].endswith(" storage")
