"""Where there is no profile, a notice or an error says which case it is and what to do."""

import pytest

from support import builds
from support.tools import PROGRAM, build_id, lack_of_stacks, refusal, report, run

LEVELS = pytest.mark.parametrize("level", ["dwarf", "stripped"])


def explain(process):
    """The notice, which `info` must also report."""
    core = process.core()
    message = lack_of_stacks(core)
    assert report("info", core)["problem"] in message
    return message


def test_not_a_core(tmp_path):
    (tmp_path / "empty").touch()
    assert "not a core dump" in refusal("/etc/passwd")
    assert "not a core dump" in refusal(PROGRAM)
    assert "ulimit -c" in refusal(tmp_path / "empty")
    assert "trend" in refusal(tmp_path)
    assert "-p PID" in refusal("4194305", cwd=tmp_path)


def test_another_architecture(start):
    core = start().core()
    with open(core, "r+b") as file:
        file.seek(18)
        file.write(bytes([243]))
    assert "RISC-V" in refusal(core)


@pytest.mark.parametrize(
    ("preload", "name"),
    [(None, "glibc"), ("libmimalloc.so.2", "mimalloc")],
)
def test_another_allocator(start, preload, name):
    message = explain(start("known", jemalloc=None, preload=preload))
    assert (
        "no jemalloc" in message and f"allocator is {name}" in message and "LD_PRELOAD" in message
    )


@pytest.mark.parametrize(
    ("preload", "said"),
    [
        ("libtcmalloc_minimal.so.4", "load libtcmalloc.so.4"),
        ("libtcmalloc.so.4", "sampling is off"),
    ],
)
def test_tcmalloc_is_told_its_own_switch(start, preload, said):
    message = explain(start("known", jemalloc=None, preload=preload))
    assert said in message and "TCMALLOC_SAMPLE_PARAMETER" in message and "jemalloc" not in message


@LEVELS
@pytest.mark.matrix
def test_built_without_the_profiler(start, level):
    message = explain(start(jemalloc="5.3.0-noprof", level=level, conf=""))
    assert "--enable-prof, and" in message and "heapinspect report" in message


@LEVELS
@pytest.mark.parametrize("jemalloc", ["debian", "5.1.0", "5.2.1", "5.3.1"])
def test_off(start, jemalloc, level):
    message = explain(start("known", jemalloc=jemalloc, level=level, conf=""))
    assert (
        "profiling is off" in message
        and " MALLOC_CONF=prof:true" in message
        and "heapinspect report" in message
    )


@LEVELS
@pytest.mark.parametrize(("build", "prefix"), [("5.3.0-rjem", "_RJEM_"), ("5.3.0-je", "JE_")])
def test_off_names_the_prefixed_variable(start, build, prefix, level):
    program = builds.stripped(builds.subject(static=build), level)
    assert f" {prefix}MALLOC_CONF=prof:true" in explain(
        start(program=program, jemalloc=None, conf="")
    )


@LEVELS
@pytest.mark.parametrize("jemalloc", ["5.2.1", "5.3.0"])
def test_never_active(start, jemalloc, level):
    process = start("known", jemalloc=jemalloc, level=level, conf="prof:true,prof_active:false")
    assert "never active" in explain(process)


@pytest.mark.parametrize("jemalloc", ["5.3.0", "5.2.1"])
def test_nothing_sampled_is_an_empty_profile(start, jemalloc):
    data = report(
        start(jemalloc=jemalloc, level="stripped", conf="prof:true,lg_prof_sample:40").core()
    )
    assert data["total"] == 0 and "lower lg_prof_sample" in data["warnings"][0]


@pytest.mark.parametrize("level", ["symbols", "stripped"])
@pytest.mark.matrix
def test_an_unknown_layout_is_refused(start, level):
    message = explain(start("known", jemalloc="5.3.0-odd", level=level))
    assert "unknown layout" in message and "--debug-dir" in message


def test_info(start):
    core = start("known").core()
    modules = {module["path"]: module for module in report("info", core)["modules"]}
    library = str(builds.library("debian"))
    assert modules[library]["build_id"] == build_id(library)
    assert modules[library]["symbols"].startswith("dynamic symbols only")
    assert modules[str(builds.subject())]["symbols"] == f"DWARF in {builds.subject()}"
    text = run("info", core).stdout
    assert "5.3.0" in text and "by shape" in text and build_id(builds.subject()) in text
