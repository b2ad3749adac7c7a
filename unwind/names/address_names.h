/* The names of one binary's addresses. Each is looked up once, however many profiles ask. */
#pragma once

#include "base/intern.h"
#include "unwind/dwarf/debug_info.h"
#include "unwind/elf/symtab.h"

struct frame {
    const char *name, *system_name, *file; /* never null; the names are empty if unknown */
    uint32_t line, start_line;
};

struct frames {
    const struct frame *at; /* innermost first */
    size_t len;
};

struct address_names {
    struct intern strings;
    u32_vec demangled; /* by the index of the symbol in `strings` */
    VEC(struct frame) frames;
    u64_vec spans; /* the first frame and the number of frames, as a pair */
    struct map span_of_address;
};

struct name_sources {
    const struct symtab *symtabs;
    size_t symtab_count;
    struct debug_info *dwarf; /* or null */
};

/* A new vector: those of the link-time addresses that were never looked up, sorted. */
u64_vec address_names_missing(const struct address_names *names, const u64_vec *addresses);
/* Looks up what address_names_missing gave. */
void address_names_add(struct address_names *names, const u64_vec *addresses,
                       struct name_sources sources);
/* Empty for an address that is inside no function. */
struct frames address_names_get(const struct address_names *names, uint64_t address);
void address_names_free(struct address_names *names);
