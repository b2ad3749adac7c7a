/* One build of a program or library, with whatever names can be found for it. Debug files are
 * opened on first use, and each address is looked up once, however many profiles ask. */
#pragma once

#include <pthread.h>

#include "unwind/debug_info.h"
#include "unwind/locate.h"
#include "unwind/symtab.h"

struct frame {
    const char *name, *system_name, *file; /* never null; the names are empty if unknown */
    uint32_t line, start_line;
};

struct frames {
    const struct frame *at; /* innermost first */
    size_t len;
};

struct binary {
    struct locator *locator;
    char *path; /* in the target */
    struct elf_file *file, *debug, *shared, *embedded;
    struct debug_info *dwarf;
    bool searched, dwarf_tried, has_opener;
    pthread_t opener;
    const char *dwarf_problem;
    struct intern strings;
    u32_vec demangled; /* by the index of the symbol in `strings` */
    VEC(struct frame) frames;
    u64_vec spans; /* the first frame and the number of frames, as a pair */
    struct map span_of_address;
};

/* Takes over `file`. */
struct binary *binary_open(struct locator *locator, struct elf_file *file, const char *path);
void binary_close(struct binary **binary);

/* Starts to unpack the DWARF on another thread. */
void binary_warm_up(struct binary *binary);
/* Null if there is none. */
struct debug_info *binary_dwarf(struct binary *binary);
/* Gives back the memory that DWARF takes; it is read again when needed. */
void binary_rest(struct binary *binary);

enum { SYMTAB_FULL, SYMTAB_EMBEDDED, SYMTAB_DYNAMIC, SYMTAB_KINDS };
struct symtab binary_symtab(struct binary *binary, unsigned kind);

/* A new string, such as "DWARF in /usr/lib/debug/…" or "dynamic symbols only". */
char *binary_describe_symbols(struct binary *binary);

/* Looks up link-time addresses, in any order, for binary_frames. */
void binary_prepare(struct binary *binary, const u64_vec *addresses);
/* Empty for an address that is inside no function. */
struct frames binary_frames(const struct binary *binary, uint64_t address);
