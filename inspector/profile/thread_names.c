#include "profile/thread_names.h"

struct thread_labels {
    const struct label *uid;
    const char *name, *heap; /* "" if there is none */
};

static const char *label_text(const struct profile *profile, uint32_t set, const char *key)
{
    const struct label *label = profile_find_label(profile, &(struct sample){.labels = set}, key);
    return label ? profile_text(profile, label->text) : "";
}

static struct thread_labels thread_of(const struct profile *profile, uint32_t set)
{
    return (struct thread_labels){
        profile_find_label(profile, &(struct sample){.labels = set}, LABEL_THREAD_UID),
        label_text(profile, set, LABEL_THREAD), label_text(profile, set, LABEL_HEAP)};
}

static uint64_t key_of(struct thread_labels thread)
{
    return hash_bytes(thread.heap, strlen(thread.heap)) + (uint64_t)thread.uid->number;
}

void profile_adopt_thread_names(struct profile *profile, const struct profile *other)
{
    if (!run_is_same(profile->run, other->run))
        return;
    CLEANUP(map_free) struct map named = {0};
    for (uint32_t set = 0; set < other->label_sets.entries.len; set++) {
        struct thread_labels thread = thread_of(other, set);
        if (thread.uid && *thread.name)
            *map_at(&named, key_of(thread)) = set;
    }
    size_t sets = profile->label_sets.entries.len;
    AUTO_FREE uint32_t *set_to = alloc_zeroed(sets, sizeof *set_to);
    for (uint32_t set = 0; set < sets; set++) {
        struct thread_labels thread = thread_of(profile, set);
        uint32_t twin = thread.uid && !*thread.name ? map_get(&named, key_of(thread)) : NONE;
        set_to[set] = twin == NONE
                          ? set
                          : profile_thread_labels(profile, (uint64_t)thread.uid->number,
                                                  thread_of(other, twin).name, thread.heap);
    }
    vec_each (sample, &profile->samples)
        sample->labels = set_to[sample->labels];
}
