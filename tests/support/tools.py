"""The program under test, and the real tools that it is checked against."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("HEAPINSPECT", ROOT / "build/heapinspect")).resolve()
SANITIZED = PROGRAM.parent.name.endswith("sanitized")
CACHE = Path(
    os.environ.get("HEAPINSPECT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heapinspect"
)
PPROF_TOOLS = CACHE / "pprof-tools"
DEBIAN_JEMALLOC = Path("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2")
MIB = 1 << 20

# A sanitizer's finding must not pass for the program's own status 1.
os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = "exitcode=99"
os.environ["TSAN_OPTIONS"] = "exitcode=99 halt_on_error=1"
for name in ("DEBUGINFOD_URLS", "COLUMNS", "MALLOC_CONF"):
    os.environ.pop(name, None)


def call(*command, status=0, env=None, text=True, timeout=240, **options):
    """Runs a command, and checks its exit status against one or several."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=text,
        env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
        timeout=timeout,
        **options,
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert result.returncode in allowed, (command, result.returncode, result.stderr[-4000:])
    return result


def run(*arguments, **options):
    return call(PROGRAM, *arguments, **options)


def report(*arguments, **options):
    return json.loads(run(*arguments, "-f", "json", **options).stdout)


def flat(data):
    """Objects and bytes by site, from a JSON report."""
    return {site["name"]: (site["objects"], site["flat"]) for site in data["sites"] if site["flat"]}


def refusal(*arguments, **options):
    """The one line of a run that writes nothing."""
    result = run(*arguments, status=1, **options)
    assert result.stdout == "" and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def lack_of_stacks(*arguments, **options):
    """The notice with which the main command gives the holders in place of a profile."""
    data = report(*arguments, **options)
    return data["warnings"][data["warning_codes"].index("holders_instead")]


def peak_memory(*command, **options):
    """Runs a command, and returns its result and its peak resident bytes."""
    result = call("/usr/bin/time", "-f", "\npeak %M", *command, **options)
    return result, int(result.stderr.rsplit("peak ", 1)[1]) * 1024


def peak_own_memory(*command, **options):
    """Runs a command, and returns its result, the most bytes that it had with no file behind them,
    and the most that it had in files without a name. It looks every few milliseconds."""
    memory = disk = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(map(str, command), stdout=output, stderr=errors, **options)
        while child.poll() is None:
            with suppress(OSError):
                status = Path(f"/proc/{child.pid}/status").read_text()
                memory = max(
                    memory, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)))
                )
                files = (
                    fd.stat() for fd in Path(f"/proc/{child.pid}/fd").iterdir() if int(fd.name) > 2
                )
                disk = max(disk, sum(file.st_blocks for file in files if not file.st_nlink))
            time.sleep(0.003)
        output.seek(0)
        errors.seek(0)
        result = subprocess.CompletedProcess(
            command, child.returncode, output.read(), errors.read()
        )
    assert result.returncode in (0, 3), result.stderr
    return result, memory * 1024, disk * 512


def pprof(*arguments, **options):
    return call(PPROF_TOOLS / "pprof", *arguments, **options).stdout


def pprof_top(*arguments, **options):
    """Flat bytes by function, as Google's pprof reports them."""
    text = pprof("-top", "-unit=B", "-nodefraction=0", "-nodecount=9999", *arguments, **options)
    rows = re.findall(r"^ *(-?\d+)B? +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$", text, re.M)
    return {name: int(size) for size, name in rows if int(size)}


def jeprof_total(dump, *options):
    text = call("jeprof", "--text", "--show_bytes", *options, "/bin/true", dump).stdout
    return int(re.search(r"Total: (\d+)", text).group(1))


@cache
def build_jemalloc(name):
    return Path(call(ROOT / "fixtures/build-jemalloc", name, timeout=900).stdout.strip())


def jemalloc(name):
    assert jemalloc.is_allowed, "a test that needs a jemalloc of our own building is marked matrix"
    return build_jemalloc(name)


jemalloc.is_allowed = True


def build_id(path):
    return re.search(r"Build ID: (\w+)", call("readelf", "-n", path).stdout).group(1)


def heaps_of(allocator, *target):
    """What `info` says of each heap of one allocator."""
    return [heap for heap in report("info", *target)["heaps"] if heap["allocator"] == allocator]
