/* The bytes of a core: either the user's file, or a temporary copy of a piped or compressed
 * core. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* A temporary copy is either sparse or packed. A packed copy has each block compressed with LZ4; it
 * is written in a fraction of the time, and is slower to read. */
struct core_file {
    int fd;
    uint64_t size; /* of the core, not of the packed file */
    bool is_packed;
    u64_vec ends; /* where each packed block ends in the file; a block of zeros takes no bytes */
};

enum { CORE_FILE_BLOCK = 32 << 10 };

/* Reads exactly `size` bytes at `offset` of the core, or returns false with errno set. Several
 * threads may call this at once. */
bool core_file_read(const struct core_file *file, void *buffer, size_t size, uint64_t offset);

/* Returns the end of the zeros that are known to start at `offset`: `offset` itself if there are
 * none, or UINT64_MAX if they reach the end of a sparse file. It may stop short of the end of a
 * long hole. */
uint64_t core_file_end_of_hole(const struct core_file *file, uint64_t offset);

/* Appends `run` to a temporary copy. Every run but the last must be a multiple of CORE_FILE_BLOCK.
 * On failure, returns false with errno set, and the copy must not be appended to again. */
bool core_file_append(struct core_file *file, struct bytes run);

/* Returns a second handle on the same bytes, which is closed separately. */
struct core_file core_file_copy(const struct core_file *file);

/* Closes the descriptor and frees the index of blocks. */
void core_file_close(struct core_file *file);
