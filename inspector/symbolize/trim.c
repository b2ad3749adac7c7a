#include "symbolize/trim.h"

#include "heap/allocator.h"
#include "profile/edit.h"

/* jemalloc puts at most four frames on a stack for a plain malloc; the limit leaves room for
 * operator new and unoptimized builds. Addresses further apart than MAX_MODULE_SIZE are taken to be
 * in different modules. */
enum { MAX_ALLOCATOR_FRAMES = 10, MAX_MODULE_SIZE = 1 << 30 };
enum owner { UNTRIED, PROGRAM, ALLOCATOR, ALLOCATOR_INLINED };

static void drop_frames(struct sample *sample, uint32_t count)
{
    /* Where the unwinder got no further, one frame of the allocator is better than none. */
    count = MIN(count, sample->depth - 1);
    sample->first_frame += count;
    sample->depth -= count;
}

bool trim_shared_allocator(struct profile *profile)
{
    AUTO_FREE bool *is_allocator = alloc_zeroed(profile->locations.len, sizeof *is_allocator);
    for (size_t i = 0; i < profile->locations.len; i++) {
        uint32_t mapping = profile->locations.at[i].mapping;
        is_allocator[i] =
            mapping != NONE &&
            own_frames()->is_library(profile_text(profile, profile->mappings.at[mapping].path));
    }
    bool done = true;
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        uint32_t count = 0;
        while (count < sample->depth && is_allocator[stack[count]])
            count++;
        if (count)
            drop_frames(sample, count);
        else if (sample->depth && profile->locations.at[stack[0]].address)
            done = false;
    }
    return done;
}

struct trimming {
    struct profile *profile;
    const struct placed_binary *placed;
    struct frame_judge **judges; /* by mapping, each opened on first use */
    uint8_t *owners;
};

static enum owner owner_by_name(const struct profile *profile, struct frame_judge *judge,
                                struct location *location)
{
    for (uint32_t inner = location->line_count; inner; inner--) {
        const struct function *function = profile_line_function(profile, location, inner - 1);
        if (!own_frames()->owns_name(judge, profile_text(profile, function->name),
                                     profile_text(profile, function->file)))
            continue;
        if (inner == location->line_count)
            return ALLOCATOR;
        /* Link-time optimization put the allocator's fast path into its caller. */
        location->first_line += inner;
        location->line_count -= inner;
        return ALLOCATOR_INLINED;
    }
    return PROGRAM;
}

static enum owner owner_of_location(struct trimming *self, uint32_t index)
{
    struct location *location = &self->profile->locations.at[index];
    struct placed_binary placed = self->placed[location->mapping];
    struct frame_judge **judge = &self->judges[location->mapping];
    if (self->owners[index] != UNTRIED)
        return self->owners[index];
    if (!*judge)
        *judge = own_frames()->open(placed.binary);
    enum owner owner = PROGRAM;
    if (location->line_count)
        owner = owner_by_name(self->profile, *judge, location);
    else if (placed.binary && own_frames()->owns_address(*judge, location->address - placed.bias))
        owner = ALLOCATOR;
    self->owners[index] = (uint8_t)owner;
    return owner;
}

/* False if nothing in the stack was recognized. */
static bool trim_sample(struct trimming *self, struct sample *sample)
{
    const struct profile *profile = self->profile;
    const uint32_t *stack = profile_stack(profile, sample);
    uint32_t mapping = profile->locations.at[stack[0]].mapping, count = 0;
    for (uint32_t i = 0; mapping != NONE && i < MIN(sample->depth, MAX_ALLOCATOR_FRAMES) &&
                         profile->locations.at[stack[i]].mapping == mapping;
         i++) {
        enum owner owner = owner_of_location(self, stack[i]);
        count = owner == ALLOCATOR ? i + 1 : owner == ALLOCATOR_INLINED ? i : count;
    }
    drop_frames(sample, count);
    return count;
}

void trim_linked_allocator(struct profile *profile, const struct placed_binary *placed)
{
    AUTO_FREE struct frame_judge **judges = alloc_zeroed(profile->mappings.len, sizeof *judges);
    AUTO_FREE uint8_t *owners = alloc_zeroed(profile->locations.len, 1);
    struct trimming self = {profile, placed, judges, owners};
    size_t cut = 0, nameless = 0;
    vec_each (sample, &profile->samples) {
        if (sample->depth && trim_sample(&self, sample))
            cut++;
        else if (sample->depth)
            nameless += !profile->locations.at[profile_stack(profile, sample)[0]].line_count;
    }
    for (size_t i = 0; i < profile->mappings.len; i++)
        if (judges[i])
            own_frames()->close(judges[i]);
    notes_drop_code(&profile->notes, NOTE_UNCUT);
    if (!cut && nameless && trim_guess_depth(profile))
        notes_add_fact(&profile->notes, NOTE_UNCUT, "uncut",
                       "without its binary, the allocator's own frames stay in the stacks; "
                       "tables pass over the likely ones");
    profile_prune(profile);
}

/* A profile may have no list of mappings, so the distance is tested too. */
static bool are_in_one_module(const struct location *a, const struct location *b)
{
    return a->mapping == b->mapping &&
           MAX(a->address, b->address) - MIN(a->address, b->address) < MAX_MODULE_SIZE;
}

uint32_t trim_guess_depth(const struct profile *profile)
{
    const uint32_t *first = NULL;
    uint32_t shared = MAX_ALLOCATOR_FRAMES, in_module = 0;
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        if (sample->depth < 2 || sample->is_base)
            continue;
        first = first ? first : stack;
        shared = MIN(shared, sample->depth - 1);
        for (uint32_t i = 0; i < shared; i++)
            if (stack[i] != first[i])
                shared = i;
        uint32_t alike = 1;
        while (alike < MIN(sample->depth, MAX_ALLOCATOR_FRAMES) &&
               are_in_one_module(&profile->locations.at[stack[0]],
                                 &profile->locations.at[stack[alike]]))
            alike++;
        in_module = MAX(in_module, alike);
    }
    return MIN(own_frames()->guess_depth(shared), in_module);
}
