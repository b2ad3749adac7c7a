/* Walks a thread's stack, by the call frame information that libdw reads from each binary. */
#pragma once

#include "unwind/files/binary_cache.h"
#include "unwind/frames/frame.h"

enum { MAX_UNWOUND_FRAMES = 1 << 20 };

struct unwinder;

struct unwind_target {
    const struct memory *memory;
    const struct mappings *mappings;
    const struct modules *modules;
    struct binary_cache *binaries;
    unsigned machine;
    uint64_t vdso; /* or 0 */
};

struct unwinder *unwinder_open(struct unwind_target target);
void unwinder_close(struct unwinder **unwinder);

struct unwound {
    bool is_whole;   /* it reached the outermost frame */
    bool is_guessed; /* some code had no such information, so its frame pointer was followed */
};

/* Calls `visit` for each frame from `first` outwards, until it returns false. `first` needs its
 * address and its registers. */
struct unwound unwind(struct unwinder *unwinder, struct stack_frame first,
                      bool (*visit)(void *context, const struct stack_frame *frame), void *context);
