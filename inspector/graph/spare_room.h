/* The part of a buffer that its container does not use. Whatever lies there is stale. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum buffer_kind {
    BUFFER_UNKNOWN,
    BUFFER_OF_VECTOR,
    BUFFER_OF_STRING,
    BUFFER_OF_PYTHON_LIST,
    BUFFER_KINDS
};

struct spare_room {
    atomic_uint_least32_t *of_object; /* the bytes in use, times BUFFER_KINDS, plus the kind */
};

static inline void spare_room_note(struct spare_room *room, uint32_t object, enum buffer_kind kind,
                                   uint64_t used)
{
    if (room && object != UINT32_MAX && used < UINT32_MAX / BUFFER_KINDS)
        atomic_store_explicit(&room->of_object[object], (uint32_t)used * BUFFER_KINDS + kind,
                              memory_order_relaxed);
}
