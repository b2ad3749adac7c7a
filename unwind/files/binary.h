/* One build of a program or library, with whatever names can be found for it. Debug files are
 * opened on first use. */
#pragma once

#include <pthread.h>

#include "unwind/elf/symtab.h"
#include "unwind/files/locate.h"
#include "unwind/names/address_names.h"

struct binary {
    struct locator *locator;
    char *path; /* in the target */
    struct elf_file *file, *debug, *shared, *embedded;
    struct debug_info *dwarf;
    enum debug_extent extent;
    bool searched, dwarf_tried, has_opener;
    bool is_wanted; /* see binary_cache_sweep */
    pthread_t opener;
    const char *dwarf_problem;
    struct address_names names;
};

/* Takes over `file`. */
struct binary *binary_open(struct locator *locator, struct elf_file *file, const char *path);
void binary_close(struct binary **binary);

/* Starts to unpack the DWARF on another thread. */
void binary_warm_up(struct binary *binary);
/* Waits for that, after which the handles of its files may be used. */
void binary_await(struct binary *binary);
/* Null if there is none. */
struct debug_info *binary_dwarf(struct binary *binary);
/* The same, with all that stack frames need. It may replace the one above. */
struct debug_info *binary_dwarf_for_frames(struct binary *binary);
/* Gives back the memory that DWARF takes; it is read again when needed. */
void binary_rest(struct binary *binary);

enum { SYMTAB_FULL, SYMTAB_EMBEDDED, SYMTAB_DYNAMIC, SYMTAB_KINDS };
struct symtab binary_symtab(struct binary *binary, unsigned kind);

bool binary_defines(struct binary *binary, const char *name);
/* A new string, such as "DWARF in /usr/lib/debug/…" or "dynamic symbols only". */
char *binary_describe_symbols(struct binary *binary);

/* Looks up link-time addresses, in any order, for address_names_get. */
void binary_prepare(struct binary *binary, const u64_vec *addresses);
