"""Types survive each way of writing DWARF, and a dangling pointer proves none."""

import pytest

from support import builds, graphs
from support.tools import ROOT, call, report

SHOP = """#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <unistd.h>
template <int words> struct Ware { long weight[words]; };
struct Shop {
    std::map<int, std::unique_ptr<Ware<20>>> sorted;
    std::unordered_map<int, std::unique_ptr<Ware<30>>> hashed;
    std::deque<std::unique_ptr<Ware<40>>> queued;
} shop;
int main() {
    for (int i = 0; i < 700; i++) {
        shop.sorted[i] = std::make_unique<Ware<20>>();
        shop.hashed[i] = std::make_unique<Ware<30>>();
        shop.queued.push_front(std::make_unique<Ware<40>>());
    }
    write(1, "ok\\n", 3);
    pause();
}"""


def conda(packages):
    return call(ROOT / "fixtures/conda-program", packages, timeout=900).stdout.strip()


def assert_all_wares_typed(core):
    found = {row["name"]: row["objects"] for row in report("types", core)["types"]}
    assert [found.get(f"Ware<{words}>") for words in (20, 30, 40)] == [700] * 3


def test_compressed_type_units(ready):
    flags = ["-gdwarf-4", "-fdebug-types-section", "-Wl,--compress-debug-sections=zlib"]
    assert_all_wares_typed(ready(builds.from_cxx("shop", SHOP, *flags), conf="").core())


@pytest.mark.matrix
@pytest.mark.parametrize("library", ["libstdc++", "libc++"])
def test_simple_template_names(ready, library):
    flags = ["-gsimple-template-names", f"-stdlib={library}"]
    program = builds.from_cxx("shop", SHOP, *flags, compiler="clang++")
    assert_all_wares_typed(ready(program, conf="").core())


@pytest.mark.matrix
def test_libcxx_22(ready):
    prefix = conda("clang-22,libcxx-devel=22")
    flags = [
        "--no-default-config",
        "--sysroot=/",
        "-nostdinc++",
        f"-isystem{prefix}/include/c++/v1",
    ]
    flags += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lc++", "-lc++abi", "-lm"]
    program = builds.from_cxx("shop", SHOP, *flags, compiler=f"{prefix}/bin/clang-22")
    assert_all_wares_typed(ready(program, preload=None).core())


@pytest.mark.parametrize("dangles", [True, False])
def test_dangling_pointers_give_only_a_guess(ready, dangles):
    source = f"""#include <stdlib.h>
    #include <unistd.h>
    struct ticket {{ long number[16]; }} *tickets[2000];
    void *stamps[2000];
    int main(void) {{
        for (int i = 0; i < 2000; i++) tickets[i] = calloc(1, 128);
        for (int i = 0; i < 2000 * {int(dangles)}; i++) free(tickets[i]);
        for (int i = 0; i < 2000; i++) stamps[i] = calloc(1, 128);
        write(1, "ok\\n", 3);
        pause();
    }}"""
    data = report("types", ready(builds.from_text("tickets", source), conf="").core())
    (row,) = (row for row in data["types"] if row["name"] == "ticket")
    assert row["guessed_objects"] == (row["objects"] if dangles else 0)


@pytest.mark.matrix
def test_a_thread_local_under_rusts_new_mangling(ready, tmp_path):
    (tmp_path / "pad.rs").write_text("""thread_local! {
        static NOTES: std::cell::RefCell<String> = Default::default();
    }
    fn main() {
        NOTES.with(|notes| notes.borrow_mut().reserve(1 << 20));
        println!("ok");
        loop { std::thread::park() }
    }""")
    call("rustc", "-g", "-Csymbol-mangling-version=v0", "pad.rs", cwd=tmp_path)
    held = graphs.held(report("holders", ready(tmp_path / "pad", conf="").core()))
    assert held["pad::NOTES (thread-local)"] >= 1 << 20


@pytest.mark.matrix
def test_python_is_not_on_the_mimalloc_that_it_bundles(ready):
    python = f"{conda('python=3.13')}/bin/python3"
    process = ready(python, "-c", "print('ok', flush=True); input()", preload=None)
    assert report("info", "-p", process.pid, status=(0, 1))["allocator"] == "glibc"
