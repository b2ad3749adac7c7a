#include "graph/typing/busy.h"

struct listing {
    const struct mappings *mappings;
    u64_vec addresses;
    size_t distinct; /* how many there were when repeats were last dropped */
};

enum { MIN_WORTH_THINNING = 1 << 20 };

static bool add_word(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct listing *self = context;
    if (mappings_find(self->mappings, words[0]))
        vec_push(&self->addresses, words[0]);
    if (self->addresses.len > 2 * self->distinct + MIN_WORTH_THINNING) {
        sort_unique(&self->addresses);
        self->distinct = self->addresses.len;
    }
    return true;
}

u64_vec busy_list(const struct graph *graph)
{
    const struct target *target = graph->scope->target;
    struct listing self = {.mappings = &target->mappings};
    vec_each (frames, &graph->stacks_in_use)
        memory_scan(graph->memory, *frames, add_word, &self);
    vec_each (thread, &target->threads) {
        vec_append(&self.addresses, thread->registers, COUNT_OF(thread->registers));
        if (thread_vectors_matter(thread, target->machine))
            vec_append(&self.addresses, thread->vectors, COUNT_OF(thread->vectors));
    }
    sort_unique(&self.addresses);
    return self.addresses;
}
