/* The bytes of a core: a file as it is, or a temporary copy that is being written. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* A packed copy is made in a fraction of the time, and is slower to read. */
struct core_file {
    int fd;
    uint64_t size;
    bool is_packed;
    u64_vec ends; /* of each packed block in the file; one of zeros takes no room */
};

enum { CORE_FILE_BLOCK = 32 << 10 };

/* Whole or not at all, and for several threads at once. Sets errno. */
bool core_file_read(const struct core_file *file, void *buffer, size_t size, uint64_t offset);
/* Where the zeros that are known to start at `offset` end; UINT64_MAX if they go on to the end. */
uint64_t core_file_end_of_hole(const struct core_file *file, uint64_t offset);
/* All runs but the last must be whole blocks. Sets errno. */
bool core_file_append(struct core_file *file, struct bytes run);

struct core_file core_file_copy(const struct core_file *file);
void core_file_close(struct core_file *file);
