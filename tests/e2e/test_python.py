"""Python's objects against its collector, its allocator's statistics and heaps that are known."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support import builds, pythons
from support.page_damage import assert_survives_scrambling
from support.process import crash, is_listening, wait_until
from support.profiles import profile_of
from support.tools import ROOT, call, report, run
from support.watcher import Watch

WILD = pytest.mark.wild
EVERY_BUILD = [
    "python3.11",
    *(pytest.param(name, marks=WILD) for name in [*pythons.CONDA, "libpython", "python3.11-dbg"]),
]
# The path to each bytes object of fixtures/python_heap.py, by its number.
PATHS = {
    1: "__main__.Plain;class Plain;.shared (list);bytes",
    2: "__main__.instance;Plain;.body (bytes)",
    3: "__main__.slotted;Slotted;.body (bytes)",
    4: "__main__.closure;function enclose.<locals>.<lambda>;.captured (bytes)",
    5: "__main__.with_default;function with_default;.__defaults__ (tuple);list;bytes",
    6: "__main__.generator;generator produce;.pending (bytes)",
    7: "__main__.error;ValueError;.__traceback__ (traceback);.tb_next (traceback);"
    ".tb_frame (frame of fail);.request (bytes)",
    8: "__main__.unbounded;lru_cache(unbounded);bytes",
    9: "__main__.bounded;lru_cache(bounded);bytes",
    10: "__main__.task;Task(deliver, awaiting Event.wait);coroutine deliver;.message (bytes)",
    11: "batch in work (stack);bytes",
    12: "__main__.by_key;dict;bytes",
    13: "__main__.by_key;dict;[key] (bytes)",
    14: "__main__.queue;collections.deque;bytes",
    15: "__main__.members;set;bytes",
    16: "__main__.ordered;collections.OrderedDict;bytes",
    17: "__main__.chain;Link;.after (Link);.body (bytes)",
    18: "__main__.deep;list;[...] (list);Plain;.body (bytes)",
}
WAIT = "\nimport os; os.write(1, b'ok\\n'); os.read(0, 1)"


@pytest.fixture
def script(ready):
    def start(source, *arguments, name="python3.11", **how):
        return ready(
            pythons.interpreter(name), "-c", source + WAIT, *arguments, preload=None, **how
        )

    return start


def start_fixture(ready, tmp_path, name, preload=None, **how):
    with open(tmp_path / "statistics", "w") as errors:
        command = (pythons.interpreter(name), ROOT / "fixtures/python_heap.py")
        return ready(*command, preload=preload, conf="", stderr=errors, **how)


def assert_equals_the_collector(process, core):
    ours, edges, found = pythons.Objects(core), 0, 0
    for line in (process.folder / "truth").read_text().splitlines()[1:]:
        address, name, *referents = line.split()
        node = ours.around(int(address))
        assert node is not None and re.split("[ .]", ours.type[node])[-1] == name, line
        # Many objects, such as None, lie in the interpreter's variables and in no heap.
        true = {ours.around(int(each)) for each in referents} - {None}
        edges, found = edges + len(true), found + len(true & ours.referents(node))
    print(f"{found} of {edges} edges")
    assert found >= 0.99 * edges > 20000


def assert_paths_are_known(core):
    rows = (
        line.rpartition(" ") for line in run("holders", core, "-f", "folded").stdout.splitlines()
    )
    sizes = {path: int(size) for path, _, size in rows}
    # An allocator may round a size up by much, but no path holds a second payload.
    assert [
        path for number, path in PATHS.items() if not 0.99 < sizes.get(path, 0) / number / 1e5 < 2
    ] == []


def assert_equals_the_statistics(text, census):
    rows = re.findall(r"^ +\d+ +(\d+) +\d+ +(\d+) +\d+$", text, re.M)
    (heap,) = (heap for heap in census["heaps"] if heap["allocator"] == "pymalloc")
    ours = {row["size"]: row["objects"] + row["cached_objects"] for row in heap["size_classes"]}
    # The calls that follow the statistics make a few objects.
    assert len(rows) > 20
    assert sum(abs(ours[int(size)] - int(count)) for size, count in rows) <= 8


def assert_frames_are_known(process, core):
    truth = json.loads((process.folder / "truth").read_text().partition("\n")[0])
    (stack,) = (each.frames for each in profile_of("threads", core).samples[1:])
    ours = [[each.name.split(".")[-1], each.file, each.line] for each in reversed(stack)]
    assert [frame for frame in ours if frame[1].endswith(".py")] == truth
    # The thread starts in the C library, and waits there.
    assert not ours[0][1].endswith(".py") and not ours[-1][1].endswith(".py")


@pytest.mark.parametrize("name", EVERY_BUILD)
def test_objects_paths_blocks_and_frames(ready, tmp_path, name):
    process = start_fixture(ready, tmp_path, name)
    core = process.core()
    assert_equals_the_collector(process, core)
    assert_paths_are_known(core)
    assert_frames_are_known(process, core)
    result = run("report", core, "-f", "json")
    data = json.loads(result.stdout)
    assert not data["leaks"]["leaked_objects"] and "secret-key" not in result.stdout
    if "freethreading" not in name:
        assert_equals_the_statistics((tmp_path / "statistics").read_text(), data["arenas"])


@WILD
@pytest.mark.parametrize(
    ("name", "setting", "preload"),
    [
        ("python3.11", "malloc", builds.DEBIAN_JEMALLOC),
        ("python3.11", "pymalloc", "libtcmalloc_minimal.so.4"),
        ("python3.11", "debug", None),
        ("python=3.13", "mimalloc", None),
        ("python=3.13", "malloc_debug", None),
        ("python=3.14", "malloc", None),
    ],
)
def test_each_setting_of_the_allocator(ready, tmp_path, name, setting, preload):
    process = start_fixture(ready, tmp_path, name, preload, env={"PYTHONMALLOC": setting})
    core = process.core()
    assert_equals_the_collector(process, core)
    assert_paths_are_known(core)


@WILD
@pytest.mark.parametrize("name", pythons.CONDA)
def test_the_table_of_offsets_equals_the_dwarf(name):
    def rows(text):
        """What the interpreter's own table gives may move between patch releases."""
        moving = r"\.(runtime_interpreters|interpreter_\w+|thread_\w+)=\d+"
        return [re.findall(r"\.\w+=\d+", re.sub(moving, "", row)) for row in text.split("{")[1:]]

    said = call("/usr/bin/python3", ROOT / "scripts/python_layouts.py", pythons.interpreter(name))
    assert rows(said.stdout)[0] in rows(
        (ROOT / "inspector/runtime/cpython/layouts.inc").read_text()
    )


def test_an_unknown_release_is_named_and_not_misread(script, tmp_path):
    program = tmp_path / "python3"
    data = Path("/usr/bin/python3.11").read_bytes()
    symbols = call("nm", "-D", "/usr/bin/python3.11").stdout
    minor = int(re.search(r"(\w+) R Py_Version", symbols).group(1), 16) - 0x400000 + 2
    assert data[minor] == 11
    program.write_bytes(data[:minor] + bytes([19]) + data[minor + 1 :])
    program.chmod(0o755)
    core = script("kept = [str(i) for i in range(100000)]", name=f"../..{program}").core()
    result = run("report", core, "-f", "json")
    assert "Python 3.19" in result.stderr and "Python str" not in result.stdout
    assert json.loads(result.stdout)["leaks"]["leaked_bytes"] < 1000


LOSE = """import ctypes, gc, random, sys, weakref
gc.disable()
def lose(value): ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
class Item: pass
"""


@pytest.mark.parametrize(
    ("count", "size", "is_leak"),
    [(950, 0, False), (1050, 0, True), (200, 19000, False), (200, 23500, True)],
)
def test_only_a_large_group_is_a_leak(script, count, size, is_leak):
    """Neither the collector's list nor a weak reference keeps an object alive."""
    source = f"""watching = []
for _ in range({count}):
    item = Item(); item.body = bytes({size}); lose(item); watching.append(weakref.ref(item))
del item"""
    data = report("report", script(LOSE + source).core())
    groups = data["leaks"]["groups" if is_leak else "doubtful_groups"]
    assert groups[0]["type"] == "Python Item" and count - 20 <= groups[0]["objects"] <= count
    assert bool(data["leaks"]["leaked_objects"]) == is_leak
    assert "possible_leak" not in [finding["code"] for finding in data["findings"]]


@pytest.mark.parametrize("name", EVERY_BUILD[:-2])
def test_seeded_graphs_of_what_is_kept_garbage_and_lost(script, name):
    source = """class Kept: pass
class Garbage: pass
class Lost: pass
def build(kind, count):
    nodes = [kind() for _ in range(count)]
    for node in nodes:
        others = random.choices(nodes, k=random.randrange(4))
        node.links = random.choice([list, tuple, set, lambda all: dict(enumerate(all))])(others * 2)
        node.me = node.again = node
    return nodes
random.seed(int(sys.argv[1]))
kept = build(Kept, 3000)
build(Garbage, 2000)
[lose(node) for node in build(Lost, 4000)]
[lose(sys.intern(f"name{i}")) for i in range(5000)]"""
    data = report("report", script(LOSE + source, len(name), name=name).core(), "--top", 0)
    counts = {row["name"]: row["objects"] for row in data["types"]["types"]}
    assert [counts[f"Python {kind}"] for kind in ("Kept", "Garbage", "Lost")] == [3000, 2000, 4000]
    leaks = data["leaks"]
    judged = {row["type"] for row in leaks["groups"] + leaks["doubtful_groups"]}
    assert not judged & {"Python Kept", "Python Garbage"}
    # One stale word reaches most of a random graph, so only the strings are certain to be found.
    lost = sum(row["objects"] for row in leaks["groups"] if row["type"] == "Python str")
    immortal = [row for row in data["holders"]["holders"] if "never frees" in row["name"]]
    assert 4900 <= max(lost, immortal[0]["objects"] if immortal else 0) < 6000


@pytest.mark.parametrize("name", EVERY_BUILD[:-2])
def test_old_entries_of_the_free_lists_keep_nothing_alive(script, name):
    """The free list would hide 80 of them. Chance pointers into so low a heap hide up to about 20."""
    source = """spare = [[] for _ in range(100)]; del spare
for _ in range(200): lose([b"x" * 100000])"""
    leaks = report("leaks", script(LOSE + source, name=name).core())
    assert leaks["leaked_bytes"] + leaks["doubtful_bytes"] > 160 * 100000


def opening(script, source, *options, **how):
    return report("report", script(source, **how).core(), *options)["findings"][0]


def test_cycles_are_garbage_and_no_leak(script):
    source = "for _ in range(50000): item = Item(); item.me, item.body = item, bytes(200)"
    finding = opening(script, LOSE + source)
    assert re.match(
        r"Garbage that waits for the collector holds .*: (49,9..|50,000) `Item`",
        finding["sentence"],
    )
    assert "gc.collect()" in finding["advice"]


def test_dead_objects_on_free_lists_are_free(script):
    source = "made = [(i, i, i, i, i, i, i) for i in range(1900)]; kept = made[:400]; del made"
    heaps = report("arenas", script(source).core())["heaps"]
    (row,) = (row for row in heaps[1]["size_classes"] if row["size"] == 96)
    assert 1490 <= row["cached_objects"] < 1600


@pytest.mark.parametrize(
    ("source", "sentence"),
    [
        (
            "cache = {f'secret{i}': Item() for i in range(100000)}",
            r"The global `__main__.cache` holds .*: a `dict` of 100,000 `Item` objects",
        ),
        (
            "app = Item(); app.queues = {'secret': [bytes(900) for _ in range(20000)], 'idle': []}",
            r"`__main__.app.queues\[...\]` holds .*: a `list` of 20,000 `bytes` objects",
        ),
        (
            "head = None\nfor _ in range(200000): item = Item(); item.next = head; head = item\ndel item",
            r"`__main__.head` holds .*: a linked structure of 200,000 `Item` objects",
        ),
        (
            "import collections; jobs = collections.deque(Item() for _ in range(200000))",
            r"`__main__.jobs` holds .*: a `collections.deque` of 200,000 `Item` objects",
        ),
        (
            "import atexit\nfor _ in range(20000): item = Item(); item.log = bytes(900); atexit.register(id, item)",
            # A stale copy of a pointer may give one of the tuples to another holder.
            r"`_PyRuntime` holds .*: (19,999|20,000) `tuple` objects, with 19,99[89] `Item` objects",
        ),
        (
            # A short text that is written over an old pointer leaves such a word.
            "import atexit; rows = [bytes(900) for _ in range(20000)]; atexit.register(id, rows)\n"
            "stray = ctypes.c_void_p(id(rows) + 12); del rows",
            r"`_PyRuntime.*` holds .*: a `list` of 20,000 `bytes` objects",
        ),
        ("flags = [True] * 3000000", r"`__main__.flags` holds .*: a `list` of 3,000,000 items"),
        ("blob = b'secret' * 4000000", r"`__main__.blob` holds .*: one `bytes` object"),
    ],
)
def test_the_opening_names_the_variable(script, source, sentence):
    said = opening(script, LOSE + source)["sentence"]
    assert re.search(sentence, said) and "secret" not in said, said


@pytest.mark.parametrize(("heavy", "path"), [(8, "`__main__.rows`"), (11, "`__main__.rows[...]`")])
def test_an_element_is_named_if_it_has_half_of_its_container(script, heavy, path):
    source = f"rows = [[bytes(1000) for _ in range(1000 * n)] for n in [1] * 9 + [{heavy}]]"
    assert path in opening(script, source)["sentence"]


def test_keys_are_shown_only_when_asked_for(script):
    source = "by_user = {'alice': {f'token{i}': bytes(900) for i in range(20000)}, 'bob': {}}"
    said = opening(script, source, "--show-contents")["sentence"]
    assert "`__main__.by_user['alice']`" in said and '"token0"' in said


def test_a_crash_names_the_python_line(kernel_cores, tmp_path):
    (tmp_path / "job.py").write_text(
        "import ctypes\ndef load():\n    ctypes.memset(0, 0, 1)\nload()"
    )
    core = crash(tmp_path, "/usr/bin/python3", tmp_path / "job.py")
    assert "Python code was in `load` (job.py:3)" in report("report", core)["conclusions"][0]


def test_saved_profiles_show_what_grew(spawn, tmp_path):
    source = """import sys
class Order: pass
orders = []
for line in sys.stdin: orders += [Order() for _ in range(20000)]; print('ok', flush=True)"""
    process = spawn("/usr/bin/python3", "-c", source)
    for turn in range(4):
        process.send("")
        for command in ("holders", "types"):
            (tmp_path / command).mkdir(exist_ok=True)
            run(
                command,
                "-p",
                process.pid,
                "--max-pause",
                20000,
                "-o",
                tmp_path / command / f"{turn}.pb.gz",
            )
    for command, name in (("holders", "__main__.orders"), ("types", "Python Order")):
        grown = report("diff", tmp_path / command / "0.pb.gz", tmp_path / command / "3.pb.gz")
        assert grown["sites"][0]["name"] == name
        assert name in json.dumps(report("trend", tmp_path / command)["sites"][0])


@WILD
@pytest.mark.parametrize("name", ["python=3.11", "python=3.13", "python=3.14"])
def test_a_subinterpreter_has_its_objects_and_its_frames(script, name):
    source = """import sys, threading, time
module = __import__('_xxsubinterpreters' if sys.version_info < (3, 13) else '_interpreters')
inner = module.create()
module.run_string(inner, 'class Row: pass\\nrows = [Row() for _ in range(300000)]')
waiting = 'import time\\ndef idle(): time.sleep(999)\\nidle()'
threading.Thread(target=module.run_string, args=(inner, waiting)).start(); time.sleep(0.5)"""
    data = report("report", script(source, name=name).core())
    assert re.search("`__main__.rows` holds .*a `list` of 300,000 `Row`", data["conclusions"][0])
    stack = data["threads"]["threads"][1]["stack"]
    assert stack.index("idle") < stack.index("Thread.run")


@WILD
@pytest.mark.parametrize("name", ["python3.11", "python=3.13,numpy,pandas"])
def test_numpy_and_pandas_lose_nothing_and_an_array_owns_its_buffer(script, name):
    imports = "import numpy" + ", pandas; pandas.DataFrame({'a': [1]}).describe()" * (
        "pandas" in name
    )
    clean = report("report", script(imports, name=name).core())
    assert not {"leak", "possible_leak"} & {finding["code"] for finding in clean["findings"]}
    assert not [row for row in clean["leaks"]["groups"] if row["type"].startswith("Python")]

    source = "\nbatches = [numpy.ones((2000, 50), 'f4') for _ in range(300)]; view = batches[0][:5]"
    data = report("report", script(imports + source, name=name).core())
    assert "a `list` of 300 `ndarray(float32, 2000x50)` objects" in data["conclusions"][0]
    top = data["types"]["types"][0]
    assert top["name"] == "Python numpy.ndarray" and top["bytes"] == pytest.approx(120e6, rel=0.02)


@WILD
def test_native_memory_is_charged_to_the_object_that_owns_it(script):
    """`stray` stands for a number that points into one of the database's pages by chance."""
    source = """import ctypes, sqlite3
store = sqlite3.connect(':memory:')
store.execute('''create table t as with recursive n(i) as (select 1 union all select i + 1 from n
                 limit 60000) select i, randomblob(500) from n''')
sbrk = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_ssize_t)(("sbrk", ctypes.CDLL(None)))
stray = ctypes.c_size_t(sbrk(0) - 20_000_001)"""
    said = opening(script, source)["sentence"]
    assert re.search(
        "`__main__.store` (holds|leads to) 3.* MiB.*one `sqlite3.Connection` object", said
    ), said


@pytest.mark.parametrize("name", ["python3.11", pytest.param("python=3.14", marks=WILD)])
def test_a_core_with_scrambled_objects(ready, tmp_path, name):
    core = start_fixture(ready, tmp_path, name).core()
    assert_survives_scrambling(core, lambda address: True, ["report", "--show-contents"])


APPLICATION = """import flask, os
app = flask.Flask(__name__)
_RENDERED = {}
class Page:
    def __init__(self, number): self.html = flask.render_template_string('{{ n }} ' * 200, n=number)
@app.route('/<int:batch>')
def show(batch):
    page = Page(batch)
    for i in range(20000):
        _RENDERED[batch, i] = copy = Page.__new__(Page)
        copy.html = page.html + str(i)
    return str(os.getpid())"""


@WILD
def test_a_killed_worker_of_gunicorn_leaves_the_name_of_its_cache(spawn, tmp_path):
    (tmp_path / "shop.py").write_text(APPLICATION)
    server = ("/usr/bin/gunicorn", "--chdir", tmp_path, "-b", f"unix:{tmp_path}/socket", "-w", 2)
    watcher = Watch(spawn, tmp_path / "heaps", "--", *server, "shop:app", conf=None)
    wait_until(lambda: is_listening(tmp_path / "socket"))
    ask = ("curl", "-sf", "--unix-socket", tmp_path / "socket")
    answers = [call(*ask, f"http://localhost/{batch}").stdout for batch in range(8)]
    pid = max(answers, key=answers.count)
    wait_until(lambda: "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text())
    os.kill(int(pid), signal.SIGKILL)
    wait_until((watcher.folder / f"report.{pid}.json").exists)
    watcher.popen.terminate()
    said = watcher.finish()
    count = f"{20000 * answers.count(pid):,}"
    assert re.search(f"`shop._RENDERED` holds .*a `dict` of {count} `Page` objects", said), said


CHURN = """import collections, os, random, threading
class Item:
    def __init__(self, n): self.parts = [{"n": str(i), i: (n, i)} for i in range(n)]
def churn():
    recent = collections.deque(maxlen=3)
    while True: recent.append([Item(random.randrange(40)) for _ in range(random.randrange(2000))])
threading.Thread(target=churn).start(); os.write(1, b"ok\\n"); churn()"""


@WILD
@pytest.mark.parametrize("name", ["python3.11", "python=3.14", "python-freethreading=3.14"])
def test_cores_under_churn_show_no_damage_and_no_leak(spawn, kernel_cores, name):
    rounds, whole = int(os.environ.get("BUSY_CORES", 5)), 0
    for turn in range(rounds):
        process = spawn(pythons.interpreter(name), "-c", CHURN)
        process.answer()
        time.sleep(0.1 + turn % 10 / 100)
        core = process.core()
        data = report("report", core, status=(0, 3))
        assert not data["damage"] and data["leaks"]["leaked_bytes"] < 1000, turn
        whole += not data["partial"]
        core.unlink()
    assert whole >= rounds / 5
