"""Each output format, and the views."""

import json
from xml.etree import ElementTree

import pytest

from support import known
from support.heap_text import raw_heap
from support.process import EXACT
from support.profiles import profile_of
from support.tools import flat, jeprof_total, refusal, report, run


def test_views(stored):
    assert flat(report(stored, "--by", "thread"))["worker one"] == (30, 30 * 2048)
    assert flat(report(stored, "--by", "library"))["subject"][1] == sum(
        size for _, size in known.SITES.values()
    )
    assert flat(report(stored, "--by", "line"))[
        f"site_small known_heap.c:{known.line_of('small')}"
    ] == (1000, 64000)
    assert list(flat(report(stored, "--focus", "inlined_outer"))) == ["inlined_inner"]
    assert flat(report(stored, "--skip", "^inlined_"))["site_inlining"] == (7, 7 * 256)
    assert report(stored, "--sample-type", "inuse_objects")["sites"][0]["name"] == "site_small"
    assert flat(report(stored, "--sample-type", "freed_space"))["site_freed"] == (300, 300 * 4096)
    assert len(report(stored, "--top", 3)["sites"]) == 3
    assert "choose one of inuse_objects" in refusal(stored, "--sample-type", "cpu")
    (recursive,) = (site for site in report(stored)["sites"] if site["name"] == "site_recursive")
    assert recursive["cumulative"] == 1024


def test_folded_and_firefox(stored):
    total = report(stored)["total"]
    rows = dict(line.rsplit(" ", 1) for line in run(stored, "-f", "folded").stdout.splitlines())
    assert sum(map(int, rows.values())) == total
    (inlined,) = (
        stack for stack in rows if stack.endswith(";site_inlining;inlined_outer;inlined_inner")
    )
    assert inlined.startswith("_start;") and rows[inlined] == str(7 * 256)

    dhat = json.loads(run(stored, "-f", "firefox").stdout)
    assert dhat["dhatFileVersion"] == 2 and sum(point["eb"] for point in dhat["pps"]) == total
    assert (
        ": site_large (" in dhat["ftbl"][max(dhat["pps"], key=lambda point: point["eb"])["fs"][0]]
    )


@pytest.mark.parametrize("jemalloc", ["debian", "5.2.1"])
@pytest.mark.parametrize("conf", [EXACT, "prof:true,lg_prof_sample:15", "prof:true"])
def test_jeprof_reads_heap_output(start, tmp_path, jemalloc, conf):
    core, output = (
        start("known", "mixed=30000", "small=20", jemalloc=jemalloc, conf=conf).core(),
        tmp_path / "out.heap",
    )
    run(core, "-o", output)
    totals = report(core)["totals"]
    assert jeprof_total(output) == pytest.approx(totals["inuse_space"], rel=1e-6)
    assert jeprof_total(output, "--inuse_objects") == pytest.approx(
        totals["inuse_objects"], rel=0.01
    )
    assert flat(report(output))["site_mixed"][1] == pytest.approx(
        flat(report(core))["site_mixed"][1], abs=4
    )


@pytest.mark.parametrize("view", ["function", "thread"])
@pytest.mark.parametrize("form", ["text", "json", "folded", "svg", "html", "heap", "firefox"])
def test_hostile_names_stay_text(hostile, form, view):
    text = run(hostile, "-f", form, "--by", view, text=False).stdout.decode("utf-8", "strict")
    assert "alert(1)" in text and not {"\x1b", "\u202e"} & set(text) and "line\nbreak" not in text
    if form in ("svg", "html"):
        assert "<script>alert" not in text
    if form == "svg":
        assert len(ElementTree.fromstring(text).findall(".//{*}script")) == 1
    if form in ("json", "firefox"):
        assert json.loads(text)
    if form == "folded":
        assert [line.count(";") for line in text.splitlines()] == [1 + (view == "thread")] * 2
    assert any("alert(1)" in string for string in profile_of(hostile).strings)


def svg_text(*arguments, **options):
    picture = ElementTree.fromstring(run(*arguments, "-f", "svg", **options).stdout)
    return ["".join(text.itertext()) for text in picture.findall(".//{*}text")]


def test_a_picture_has_the_header_and_every_warning(stored, tmp_path):
    said = svg_text(stored, "--focus", "site_large")
    assert "all in focus" in said and any(" with 5.0 MiB of the whole " in line for line in said)
    profile = profile_of(stored).message
    warnings = [f"warning: number {i}{' word' * 70}" for i in range(13)]
    profile.comment.extend(range(len(profile.string_table), len(profile.string_table) + 13))
    profile.string_table.extend(warnings)
    (tmp_path / "warned").write_bytes(profile.SerializeToString())
    assert set(warnings) <= set(svg_text(tmp_path / "warned"))


def test_the_page_explains_its_columns(stored):
    text = run(stored, "-f", "html").stdout
    assert "Flat is what" in text and "umulative" in text.partition("Flat is what")[2][:200]


@pytest.mark.parametrize("form", ["svg", "html"])
def test_a_census_is_called_one(start, tmp_path, form):
    run("arenas", start("fragment=64", conf="").core(), "-o", tmp_path / "census.pb.gz")
    text = run(tmp_path / "census.pb.gz", "-f", form).stdout
    assert "Census of the heap" in text and "Fragmentation wastes" in text
    assert ">function<" not in text


@pytest.mark.parametrize("form", ["svg", "html"])
def test_stacks_too_deep_to_draw_are_noted(tmp_path, form):
    (tmp_path / "deep").write_bytes(raw_heap({tuple(f"f{i}" for i in range(1100)): 4096}))
    assert "outermost 1,024 frames of 1 deeper stack" in run(tmp_path / "deep", "-f", form).stdout
