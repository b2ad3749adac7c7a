/* One debug section, which is unpacked whole, in the background, or only from its start. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "unwind/elf/elf_file.h"

enum { SECTION_NAME_ROOM = 32, SECTION_STORED = 0 };

struct debug_section {
    const char *name; /* after ".debug_" */
    struct bytes source;
    unsigned method; /* SECTION_STORED, or an ELFCOMPRESS_ value */
    uint64_t size;   /* 0 if it is absent */
    uint8_t *place;  /* the caller's, for that many bytes */
    struct z_stream_s *stream;
    pthread_t thread;
    bool has_thread, is_whole, has_failed;
    atomic_bool is_busy; /* that thread is */
};

struct debug_section debug_section_find(const struct elf_file *file, const char *name);
/* It must not move afterwards. False if there is no thread or no second processor for it. */
bool debug_section_start(struct debug_section *section);
/* Unpacks all of it, or waits for that. False if it is damaged. */
bool debug_section_finish(struct debug_section *section);
/* Unpacks it up to there. False if to finish it would be no slower, or if it is damaged. */
bool debug_section_reach(struct debug_section *section, uint64_t end);
void debug_section_close(struct debug_section *section);
