/* One build of a program or library, with whatever symbols and DWARF can be found for it. Debug
 * files are located and opened on first use. A binary is for one thread at a time. */
#pragma once

#include <pthread.h>

#include "unwind/elf/symtab.h"
#include "unwind/files/locate.h"
#include "unwind/names/address_names.h"

struct binary {
    struct locator *locator;
    char *path; /* in the target */
    /* The binary itself; its separate debug file; the dwz file; and the symbols of .gnu_debugdata.
     * All but the first may be null. */
    struct elf_file *file, *debug, *shared, *embedded;
    struct debug_info *dwarf;
    enum debug_extent extent;
    bool searched, dwarf_tried, has_opener;
    bool is_wanted;            /* see binary_cache_sweep */
    pthread_t opener;          /* the thread of binary_warm_up(), if `has_opener` */
    const char *dwarf_problem; /* why names from DWARF may be missing, or null */
    struct address_names names;
};

/* Makes a binary that takes over `file`. `path` is the file's path in the target. `locator` must
 * outlive the binary. */
struct binary *binary_open(struct locator *locator, struct elf_file *file, const char *path);

/* Frees the binary with all its files, and sets `*binary` to null. It may be null already. */
void binary_close(struct binary **binary);

/* Starts to open and decompress the DWARF on another thread. */
void binary_warm_up(struct binary *binary);

/* Waits for binary_warm_up(). Call this before using the libelf handles of the binary's files
 * directly. */
void binary_await(struct binary *binary);

/* Returns the DWARF, opening it if need be, or null if there is none. It belongs to the binary, and
 * is valid until binary_rest() or binary_dwarf_for_frames(). */
struct debug_info *binary_dwarf(struct binary *binary);

/* Returns the DWARF with the sections that stack frames need, or null. The first call closes any
 * DWARF that binary_dwarf() has returned. */
struct debug_info *binary_dwarf_for_frames(struct binary *binary);

/* Closes the DWARF to free its memory. It is opened again when it is next needed. */
void binary_rest(struct binary *binary);

enum { SYMTAB_FULL, SYMTAB_EMBEDDED, SYMTAB_DYNAMIC, SYMTAB_KINDS };

/* Returns the symbol table of this SYMTAB_ kind, which may be empty. SYMTAB_FULL is that of the
 * debug file, or else of the binary. */
struct symtab binary_symtab(struct binary *binary, unsigned kind);

/* Returns whether any of the binary's symbol tables defines `name`. */
bool binary_defines(struct binary *binary, const char *name);

/* Says where names come from, such as "DWARF in /usr/lib/debug/…" or "dynamic symbols only". The
 * caller frees the string. */
char *binary_describe_symbols(struct binary *binary);

/* Looks up link-time addresses, in any order, so that address_names_get() finds them in
 * `binary->names`. */
void binary_prepare(struct binary *binary, const u64_vec *addresses);
