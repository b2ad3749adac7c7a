"""Damage in a heap is a finding with an address and an owner, whether the process crashed or not."""

import os
import time

import pytest

from support import builds
from support.tools import DEBIAN_JEMALLOC, report

PROGRAM = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <unistd.h>
#include <vector>
struct Order { long id, price; char note[40]; };
struct Invoice { long id, total; char lines[2000]; };
std::vector<Order *> orders;
Order *last;
Invoice *invoice, *guard;
int main(int, char **words) {
    std::string how = words[1];
    int length = atoi(words[2]);
    orders.reserve(99);
    invoice = new Invoice(), guard = new Invoice();
    for (int i = 0; i < 99; i++) orders.push_back(new Order{i});
    last = orders[50];
    if (how == "overflow") memset(last->note + 40 - length, 'x', length + 24);
    if (how == "dangling") delete last;
    if (how == "link" || how == "key" || how == "null link" || how == "twice" || how == "forgotten") {
        for (int i = 47; i < 52; i++) delete orders[i], orders[i] = nullptr;
        free(malloc(300));
    }
    if (how == "link") last->id = 12345;
    if (how == "null link") last->id = 0;
    if (how == "key" || how == "twice") last->price = 7;
    if (how == "twice") delete last;
    if (how == "bin") delete invoice, invoice->total = 7;
    char line[32];
    write(1, line, sprintf(line, "%p ok\n", how == "bin" ? (void *)invoice : last));
    pause();
}
"""


@pytest.fixture
def check(ready):
    def report_on(how, length=0, preload=None):
        program = builds.from_cxx("damages", PROGRAM, "-O0")
        process = ready(program, how, length, preload=preload, conf=None)
        return report("report", process.gcore(), status=(0, 3)), process.words[0]

    return report_on


@pytest.mark.parametrize(
    ("how", "kind", "name", "field", "holder"),
    [
        ("link", "write_after_free", "Order", "id", "last"),
        ("null link", "write_after_free", "Order", "id", "last"),
        ("key", "write_after_free", "Order", "price", "last"),
        ("bin", "write_after_free", "Invoice", "total", "invoice"),
        ("twice", "double_free", "Order", None, "last"),
    ],
)
def test_a_freed_object_that_was_misused(check, how, kind, name, field, holder):
    data, address = check(how)
    (damage,) = data["damage"]
    block = damage["block"]
    assert (damage["kind"], block["address"]) == (kind, address)
    assert (block["type"], block["field"], block["holders"]) == (name, field, [holder])
    assert data["death"] is None and data["conclusions"][0].startswith("The heap is damaged")
    assert "could not be read" not in " ".join(data["conclusions"])


@pytest.mark.parametrize(("length", "is_sure"), [(15, False), (16, True)])
def test_an_overflow_is_sure_only_if_its_bytes_run_across_the_end(check, length, is_sure):
    data, address = check("overflow", length)
    (damage,) = data["damage"]
    assert (damage["kind"], damage["block"]["address"]) == ("overflow", address)
    assert ("probably" not in data["conclusions"][0]) == is_sure
    assert damage["block"]["field"] == ("note" if is_sure else None)


def test_a_double_free_that_jemalloc_let_pass(check):
    data, address = check("twice", preload=DEBIAN_JEMALLOC)
    assert [(row["kind"], row["address"]) for row in data["damage"]] == [("double_free", address)]


@pytest.mark.parametrize("preload", [None, DEBIAN_JEMALLOC], ids=["glibc", "jemalloc"])
def test_a_dangling_pointer_is_no_damage(check, preload):
    for how, holders in [("dangling", ["orders", "last"]), ("forgotten", ["last"]), ("sound", [])]:
        data, address = check(how, preload=preload)
        rows = [(row["holder"], row["type"], row["target"]) for row in data["dangling_pointers"]]
        assert rows == [(holder, "Order", address) for holder in holders] and not data["damage"]
        codes = [finding["code"] for finding in data["findings"]]
        assert ("dangling_pointer" in codes) == (how == "dangling")


BUSY = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
void *_Atomic shared[4096];
void *churn(void *start) {
    for (unsigned seed = (long)start;;) {
        size_t size = 8 + rand_r(&seed) % (rand_r(&seed) % 16 ? 200 : 40000), first = rand_r(&seed);
        for (int i = 0, keeps = rand_r(&seed) % 2; i < 300; i++)
            free(__atomic_exchange_n(&shared[(first + i) % 4096], keeps ? malloc(size) : 0, 5));
    }
}
int main(int count, char **words) {
    write(1, "ok\\n", 3);
    for (long i = 1; i < atoi(words[1]); i++) pthread_create(&(pthread_t){0}, 0, churn, (void *)i);
    churn(0);
}"""


@pytest.mark.matrix
@pytest.mark.once
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("preload", [None, DEBIAN_JEMALLOC], ids=["glibc", "jemalloc"])
def test_a_heap_in_the_middle_of_a_change_is_not_damaged(spawn, kernel_cores, preload, threads):
    program = builds.from_text("busy", BUSY, "-O1", "-w", "-pthread")
    for _ in range(int(os.environ.get("BUSY_CORES", 10))):
        process = spawn(program, threads, preload=preload, conf=None)
        process.answer()
        time.sleep(0.03)
        core = process.core()
        assert not report("report", core, status=(0, 3))["damage"]
        core.unlink()
