/* Tells an allocator's frames in a stack from the program's. None of this needs a target. */
#pragma once

#include "unwind/files/binary.h"

/* What an allocator has learned of one binary. It is the binary itself if `open` is null. */
struct frame_judge;

/* An allocator's rules. All but the first and `owns_name` may be null. */
struct own_frames {
    /* Whether all code in the module of this path is the allocator's. */
    bool (*is_library)(const char *path);
    /* For an allocator that is linked into a larger module: makes the state that the next two
     * functions need, which `close` frees. The module's binary may be null. */
    struct frame_judge *(*open)(struct binary *binary);
    /* Whether the function of this name and source file is the allocator's. */
    bool (*owns_name)(struct frame_judge *judge, const char *function, const char *file);
    /* Whether the code at this address is the allocator's. It serves where there are no names. */
    bool (*owns_address)(struct frame_judge *judge, uint64_t link_time_address);
    void (*close)(struct frame_judge *judge);
    /* Without a binary: how many frames are likely the allocator's, if all stacks start with the
     * same `shared` frames. */
    uint32_t (*guess_depth)(uint32_t shared);
};

static inline struct frame_judge *own_frames_open(const struct own_frames *rules,
                                                  struct binary *binary)
{
    return rules->open ? rules->open(binary) : (struct frame_judge *)binary;
}

static inline void own_frames_close(const struct own_frames *rules, struct frame_judge *judge)
{
    if (rules->close)
        rules->close(judge);
}

/* The rules for a profile, which does not say what allocator it is of: a library is any
 * allocator's, and a function is any profiler's. None of these rules is null. */
const struct own_frames *own_frames(void);
