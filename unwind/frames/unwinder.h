/* Walks a thread's stack, with the call frame information (CFI) that libdw reads from each
 * binary. */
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
    uint64_t vdso; /* the address of the vDSO, or 0 */
};

/* Returns an unwinder that caches CFI across threads. All that `target` points at must outlive
 * it. */
struct unwinder *unwinder_open(struct unwind_target target);

/* Frees the unwinder and sets `*unwinder` to null. It may be null already. */
void unwinder_close(struct unwinder **unwinder);

struct unwound {
    bool is_whole;   /* the walk reached the outermost frame */
    bool is_guessed; /* some code had no CFI, so its frame pointer was followed */
};

/* Calls `visit` for each frame from `first` outwards, until it returns false or the caller cannot
 * be found. `first` needs its `address`, `registers` and `known`. */
struct unwound unwind(struct unwinder *unwinder, struct stack_frame first,
                      bool (*visit)(void *context, const struct stack_frame *frame), void *context);
