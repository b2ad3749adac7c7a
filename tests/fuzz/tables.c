/* The input is laid over sound tables by exclusive or, so that the empty input is a good seed. */
#include "../unit/toy_tables.h"
#include "fuzz.h"
#include "jemalloc/gather.h"
#include "jemalloc/prof.h"
#include "jemalloc/scavenge.h"
#include "jemalloc/shapes.h"
#include "model/estimate.h"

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
    CLEANUP(snapshot_free) struct snapshot snapshot;
    CLEANUP(profile_free) struct profile profile;
    shape_score(reader);
    prof_gather(reader, true);
    if (size % 2)
        prof_scavenge(&toy.memory, &toy.layout, true, (struct range){0}, &found);
    prof_walk(reader, &found, &snapshot);
    profile_init_heap(&profile, snapshot.accumulates, (int64_t)snapshot.period);
    estimate_into(&profile, &snapshot, "");
    write_somehow(&profile, size);
    return 0;
}
