#include "heap/own_frames.h"

#include "heap/allocator.h"

/* The judge of all profilers is a list of theirs. It ends with an entry that has no rules. */
struct entry {
    const struct own_frames *rules;
    struct frame_judge *judge;
};

static bool is_library(const char *path)
{
    for (const struct allocator *const *row = allocators; *row; row++)
        if ((*row)->frames && (*row)->frames->is_library(path))
            return true;
    return false;
}

static struct frame_judge *open_all(struct binary *binary)
{
    VEC(struct entry) entries = {0};
    for (const struct allocator *const *row = allocators; *row; row++)
        if ((*row)->profiler)
            vec_push(&entries, {(*row)->frames, own_frames_open((*row)->frames, binary)});
    vec_push(&entries, {0});
    return (struct frame_judge *)entries.at;
}

static bool owns_name(struct frame_judge *judge, const char *function, const char *file)
{
    for (const struct entry *entry = (struct entry *)judge; entry->rules; entry++)
        if (entry->rules->owns_name(entry->judge, function, file))
            return true;
    return false;
}

static bool owns_address(struct frame_judge *judge, uint64_t address)
{
    for (const struct entry *entry = (struct entry *)judge; entry->rules; entry++)
        if (entry->rules->owns_address && entry->rules->owns_address(entry->judge, address))
            return true;
    return false;
}

static void close_all(struct frame_judge *judge)
{
    for (const struct entry *entry = (struct entry *)judge; entry->rules; entry++)
        own_frames_close(entry->rules, entry->judge);
    alloc_free(judge);
}

static uint32_t guess_depth(uint32_t shared)
{
    return allocator_with_profiler()->frames->guess_depth(shared);
}

const struct own_frames *own_frames(void)
{
    static const struct own_frames all = {is_library,   open_all,  owns_name,
                                          owns_address, close_all, guess_depth};
    return &all;
}
