/* The input is laid over sound tables by exclusive or, so that the empty input is a good seed. */
#include "../unit/toy_tables.h"
#include "fuzz.h"
#include "heap/jemalloc/layout/shapes.h"
#include "heap/jemalloc/prof/estimate.h"
#include "heap/jemalloc/prof/prefetch.h"
#include "heap/jemalloc/prof/salvage.h"
#include "heap/jemalloc/prof/walk.h"

static const char *no_name(const void *context, const struct heap *heap, uint64_t uid)
{
    (void)context;
    (void)heap;
    (void)uid;
    return "";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct toy toy;
    struct cursor input = {data, size, false};
    toy_build(&toy, cursor_uint(&input, 1) % KNOWN_LAYOUTS);
    while (input.left) {
        size_t at = cursor_uint(&input, 2) % (TOY_BYTES - 8);
        size_t length = 1 + at % 8;
        toy_put(&toy, TOY_BASE + at, load_u64(toy.bytes + at) ^ cursor_uint(&input, length), 8);
    }
    struct reader reader = {&toy.memory, &toy.layout};
    AUTO_VEC u64_vec found = {0};
    CLEANUP(tables_free) struct prof_tables tables;
    CLEANUP(profile_free) struct profile profile;
    shape_fit_tables(reader);
    prof_prefetch(reader, true);
    if (size % 2)
        prof_salvage(&toy.memory, &toy.layout, true, (struct range){0}, &found);
    prof_walk(reader, &found, &tables);
    profile_init_heap(&profile, tables.samples.accumulates, (int64_t)tables.samples.period);
    estimate_into(NULL, &tables.samples, &(struct sample_labels){"", no_name, NULL}, &profile);
    write_somehow(&profile, size);
    return 0;
}
