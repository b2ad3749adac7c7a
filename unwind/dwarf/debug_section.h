/* One debug section, which can be decompressed all at once, in the background, or only up to some
 * offset. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "unwind/elf/elf_file.h"

enum { SECTION_NAME_ROOM = 32, SECTION_STORED = 0 };

struct debug_section {
    const char *name; /* after ".debug_" */
    struct bytes source;
    unsigned method; /* SECTION_STORED, or an ELFCOMPRESS_ value */
    uint64_t size;   /* when decompressed; 0 if the section is absent */
    uint8_t *place;  /* where to decompress to; the caller provides `size` bytes */
    struct z_stream_s *stream;
    pthread_t thread;
    bool has_thread, is_whole, has_failed;
    atomic_bool is_busy; /* the background thread is still at work */
};

/* Describes .debug_NAME or .zdebug_NAME of `file`, without decompressing it. A section that claims
 * an impossible size counts as absent. */
struct debug_section debug_section_find(const struct elf_file *file, const char *name);

/* Starts to decompress on another thread; `section` must not move afterwards. Returns false if
 * there is no second processor or no thread can be started. */
bool debug_section_start(struct debug_section *section);

/* Decompresses the whole section, or waits for the thread that does. Returns false if the section
 * is damaged. */
bool debug_section_finish(struct debug_section *section);

/* Decompresses the first `end` bytes. Returns false if the section is damaged, or if
 * debug_section_finish() would be no slower. */
bool debug_section_reach(struct debug_section *section, uint64_t end);

/* Waits for the background thread and frees the decompressor. `place` stays the caller's. */
void debug_section_close(struct debug_section *section);
