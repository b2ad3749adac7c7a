#include "report/census_profile.h"

#include "base/text.h"

enum { RETAINED_SPACE = INUSE_TYPES };
/* A partial census that lacks no more than this share is still worth comparing with another. */
enum { NEARLY_WHOLE_PERCENT = 2 };

struct converter {
    struct profile *profile;
    struct map location_of_name;
    const char *heap; /* The name of the current heap; null if there is only one. */
    const struct census_terms *terms;
};

static void add_frame(struct converter *self, struct sample *sample, const char *name)
{
    vec_push(&self->profile->frames,
             profile_marker_named(self->profile, &self->location_of_name, name));
    sample->depth++;
}

static void add_sample(struct converter *self, const struct census_cell *cell, size_t index)
{
    struct profile *profile = self->profile;
    const struct census_state *state = &self->terms->states[index];
    AUTO_FREE char *arena = text_format("arena %u", cell->arena);
    AUTO_FREE char *size_class =
        text_format("%s: size class %llu", state->name, (unsigned long long)cell->size);
    struct label labels[] = {
        {profile_string(profile, "arena"), 0, cell->arena, profile_string(profile, "id"), 0},
        {profile_string(profile, LABEL_STATE), profile_string(profile, state->name), 0, 0, 0},
        {profile_string(profile, "bytes"), 0, (int64_t)cell->size, profile_string(profile, "bytes"),
         0}};
    uint64_t objects = state->class == MEMORY_LIVE ? cell->usage.live_objects : 0;
    if (state->class == MEMORY_CACHED)
        objects = cell->usage.cached_objects;
    struct sample sample = {
        .first_frame = (uint32_t)profile->frames.len,
        .labels = profile_add_labels(profile, (struct labels){labels, cell->size ? 3 : 2}),
        .sampled = objects};
    if (cell->size)
        add_frame(self, &sample, size_class);
    add_frame(self, &sample, state->name);
    add_frame(self, &sample, arena);
    if (self->heap)
        add_frame(self, &sample, self->heap);
    int64_t *values = profile_add_sample(profile, sample);
    values[INUSE_OBJECTS] = (int64_t)objects;
    values[state->class == MEMORY_UNBACKED ? RETAINED_SPACE : INUSE_SPACE] =
        (int64_t)cell->usage.bytes[index];
}

static void add_notes(const struct memory_summary *summary, struct profile *profile)
{
    AUTO_FREE char *owners = text_copy("");
    uint64_t active = 0, missing = 0;
    bool is_bounded = !notes_find(&summary->notes, NOTE_HEAP_UNREADABLE);
    for (size_t i = 0; i < summary->heaps.len; i++) {
        const struct census *heap = &summary->heaps.at[i];
        if (!i || heap->allocator != heap[-1].allocator)
            text_append(&owners, " and ", "%s's", heap->allocator);
        active += usage_active(heap->terms, &heap->total);
        missing += heap->shortfall.bytes;
        is_bounded &= !heap->shortfall.is_unbounded;
    }
    notes_copy(&profile->notes, &summary->notes);
    notes_add_fact(&profile->notes, NOTE_CENSUS, "census",
                   "all of %s memory by arena, state and size class; retained address space "
                   "is not in use, and has a sample type of its own",
                   owners);
    vec_each (finding, &summary->findings) {
        AUTO_FREE char *text = finding_text(finding);
        notes_add(&profile->notes, NOTE_CONCLUSION, CONCLUSION_KEY "%s", text);
    }
    if (notes_are_partial(&summary->notes) && is_bounded &&
        missing <= active * NEARLY_WHOLE_PERCENT / 100)
        notes_add_fact(&profile->notes, NOTE_NEARLY_WHOLE, "missing",
                       "no more than %d%% of the heap", NEARLY_WHOLE_PERCENT);
}

void census_to_profile(const struct memory_summary *summary, struct profile *profile)
{
    struct converter self = {.profile = profile};
    profile_init_heap(profile, false, 0);
    profile->kind = PROFILE_OF_CENSUS;
    vec_push(&profile->types,
             {profile_string(profile, "retained_space"), profile_string(profile, "bytes")});
    add_notes(summary, profile);
    for (size_t i = 0; i < summary->heaps.len; i++) {
        const struct census *heap = &summary->heaps.at[i];
        /* The bytes of a nested heap are among the live objects of its parent. */
        if (heap->parent != NONE)
            continue;
        AUTO_FREE char *name = memory_summary_heap_name(summary, i);
        self.heap = summary->heaps.len > 1 ? name : NULL;
        self.terms = heap->terms;
        vec_each (cell, &heap->cells)
            for (size_t state = 0; state < MAX_STATES; state++)
                if (cell->usage.bytes[state])
                    add_sample(&self, cell, state);
    }
    map_free(&self.location_of_name);
}
