"""Seeded programs with memory bugs, and AddressSanitizer's verdict on each run.

A program's seed chooses its structs and how it is compiled. A run's seed chooses the bug, its
victim and its sizes, and what the program does with its heap before and after.
"""

import random
import re

from support import builds
from support.tools import call

BUGS = ["freed", "reused", "written", "twice", "overflow", "null", "wild"]

SOURCE = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <random>
#include <string>
#include <vector>
#define OWN __attribute__((noinline))
struct Stats { long ticks; };
struct Item;
static void tick(Item *);
struct Item { @ITEM@ };
struct Other { @OTHER@ };
struct Registry { @CONTAINER@ items; std::vector<Other *> others; std::vector<std::string> lines; };
Stats totals;
Registry registry;
std::vector<char *> buffers, scratch;
std::vector<long *> series;
std::mt19937_64 dice;
volatile long sink;
static long roll(long low, long high) { return low + dice() % (high - low + 1); }
static void tick(Item *) { sink = sink + 1; }
static std::string words(size_t length) {
    std::string text;
    while (text.size() < length) text += roll(0, 5) ? char('a' + roll(0, 25)) : ' ';
    return text;
}
OWN Item *make_item(long id) {
    Item *item = new Item();
    item->id = id, item->stats = &totals, item->notify = tick, item->label = "an item";
    strcpy(item->name, "guest");
    registry.items.@ADD@;
    return item;
}
OWN void close_item(Item *item) { delete item; sink = sink + 1; }
OWN void visit(Item *item) { @VISIT@; sink = sink + 1; }
OWN void visit_all() { for (auto &entry : registry.items) visit(@ENTRY@); }
OWN void churn(long steps) {
    for (; steps; steps--) {
        size_t at = roll(0, scratch.size() - 1), size = roll(0, 9) ? roll(8, 400) : roll(400, 5000);
        free(scratch[at]);
        scratch[at] = (char *)malloc(size);
        memset(scratch[at], 0, roll(0, 8));
    }
}
OWN void reuse(long how) {
    if (how == 0) registry.lines.push_back(words(sizeof(Item) - 1));
    if (how == 1) buffers.push_back(strdup(words(sizeof(Item) - roll(1, 7)).c_str()));
    if (how == 2) registry.others.push_back(new Other{roll(1, 1 << 20), 2.5, roll(1, 99)});
    if (how == 3) {
        series.push_back(new long[sizeof(Item) / 8]);
        for (size_t i = 0; i < sizeof(Item) / 8; i++) series.back()[i] = roll(1, 1L << 40);
    }
}
OWN void scribble(char *to, size_t length, long how) {
    if (how == 0) strcpy(to, words(length - 1).c_str());
    if (how == 1) memset(to, roll(1, 255), length);
    if (how == 2) for (size_t i = 0; i < length / 4; i++) ((volatile int *)to)[i] = 3 * i + 1;
    if (how == 3) for (size_t i = 0; i < length; i++) ((volatile char *)to)[i] = dice();
    if (how == 4) memset(to, 0, length);
}
int main(int, char **arguments) {
    std::string bug = arguments[1];
    dice.seed(atol(arguments[2]));
    scratch.resize(roll(10, 300)), buffers.reserve(99), series.reserve(99);
    registry.lines.reserve(99), registry.others.reserve(99);
    churn(roll(0, 2000));
    long count = roll(20, 400), chosen = roll(1, count - 9), size = sizeof(Item) - roll(0, 7);
    Item *victim = nullptr;
    char *buffer = nullptr;
    for (long id = 0; id < count; id++) {
        Item *item = make_item(id);
        if (id == chosen) victim = item, buffers.push_back(buffer = (char *)calloc(1, size));
    }
    if (bug == "freed" || bug == "reused" || bug == "written" || bug == "twice") close_item(victim);
    if (bug == "freed") churn(roll(0, 1) * roll(0, 200));
    if (bug == "reused") reuse(roll(0, 3));
    if (bug == "written") {
        scribble((char *)victim, 8 * roll(1, sizeof(Item) / 8), roll(0, 3));
        registry.items.clear();
        for (long id = 0; id < 9; id++) make_item(id);
    }
    if (bug == "twice") {
        churn(roll(0, 1) * roll(0, 3));
        close_item(victim);
        registry.items.clear();
        make_item(0), reuse(roll(0, 3));
    }
    if (bug == "overflow" && roll(0, 1)) scribble(buffer, size + roll(1, 3 * size), roll(0, 4));
    else if (bug == "overflow")
        scribble(victim->name, (char *)(victim + 1) - victim->name + roll(1, 3 * size), roll(0, 4));
    if (bug == "null" || bug == "wild") {
        long value = bug == "null" ? 0 : roll(0, 1) ? dice() : roll(1 << 16, 1L << 30);
        victim->stats = (Stats *)value, victim->label = (char *)value;
        victim->notify = (void (*)(Item *))value;
    }
    visit_all();
    churn(roll(0, 500));
    if (bug == "freed" || bug == "reused") return 0;
    for (auto &entry : registry.items) close_item(@ENTRY@);
    for (char *each : buffers) free(each);
}
"""

CONTAINERS = [
    ("std::vector<Item *>", "push_back(item)", "entry"),
    ("std::list<Item *>", "push_back(item)", "entry"),
    ("std::map<long, Item *>", "emplace(id, item)", "entry.second"),
]
VISITS = ["item->stats->ticks++", "item->notify(item)", "sink = strlen(item->label)"]

# The kinds of death that agree with each verdict. A block that was freed twice and handed out twice
# cannot be told from one that was freed once and reused, and the report names both causes.
AGREEING = {
    "heap-use-after-free": {"use_after_free", "reused_block"},
    "double-free": {"double_free", "reused_block"},
    "heap-buffer-overflow": {"overflow"},
    "SEGV": {"null_pointer", "wild_pointer", "unmapped_address", "protected_address"},
}
# These say what the thread or the allocator ran into, and blame nothing.
WITHOUT_STORY = {*AGREEING["SEGV"], "heap_damage", "invalid_free", "abort"}


def source_and_flags(seed):
    dice = random.Random(seed)
    fields = ["long id;", "Stats *stats;", "void (*notify)(Item *);", "const char *label;"]
    fields += [f"char name[{8 * dice.randint(1, 12)}];"]
    fields += [f"long spare{i};" for i in range(dice.randint(0, 6))]
    dice.shuffle(fields)
    visit = dice.choice(VISITS)
    if dice.random() < 0.3:
        fields.append("virtual void run() { stats->ticks++; } virtual ~Item() {}")
        visit = f"item->run(), {visit}"
    container, add, entry = dice.choice(CONTAINERS)
    other = "long count; double share; long rest[sizeof(Item) / 8 - 2];"
    parts = {"ITEM": " ".join(fields), "OTHER": other, "CONTAINER": container}
    parts |= {"ADD": add, "ENTRY": entry, "VISIT": visit}
    text = re.sub(r"@(\w+)@", lambda match: parts[match[1]], SOURCE)
    return text, [dice.choice(["-O0", "-O1", "-O2", "-O2"]), "-w", "-fno-builtin"]


def program(seed, *flags):
    text, own = source_and_flags(seed)
    return builds.from_cxx(f"bugs{seed}", text, *own, *flags)


def verdict(seed, bug, run):
    """What AddressSanitizer says of the same run, or None if it sees no fault."""
    options = {"ASAN_OPTIONS": "symbolize=0:detect_leaks=0:exitcode=1"}
    result = call(program(seed, "-fsanitize=address"), bug, run, status=(0, 1), env=options)
    found = re.search(r"ERROR: AddressSanitizer: (?:attempting )?([\w-]+)", result.stderr)
    return found and found[1]


def judge(expected, data):
    """Returns "right", "wrong" or "silent" for a report."""
    kinds = {"write_after_free": "use_after_free"}
    said = [data["death"]["kind"], *(kinds.get(row["kind"], row["kind"]) for row in data["damage"])]
    stories = [kind for kind in said if kind not in {*WITHOUT_STORY, "header", "free_list"}]
    kind = stories[0] if stories else said[0]
    return "right" if kind in AGREEING[expected] else "wrong" if stories else "silent"
