/* A cache of the names of one binary's addresses. Each address is looked up once, however many
 * profiles ask for it. */
#pragma once

#include "base/intern.h"
#include "unwind/dwarf/debug_info.h"
#include "unwind/elf/symtab.h"

/* One function at an address. Inlining gives an address several. `name` is demangled, and
 * `system_name` is the symbol. */
struct frame {
    const char *name, *system_name, *file; /* never null; empty if unknown */
    uint32_t line, start_line;
};

struct frames {
    const struct frame *at; /* innermost first */
    size_t len;
};

/* This starts as all zeros. */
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

/* Returns those of the link-time addresses that were never looked up, sorted and without
 * duplicates. The caller frees the vector. */
u64_vec address_names_missing(const struct address_names *names, const u64_vec *addresses);

/* Looks up `addresses`, which must come from address_names_missing(), and stores their names. The
 * sources are not needed afterwards. */
void address_names_add(struct address_names *names, const u64_vec *addresses,
                       struct name_sources sources);

/* Returns the frames of an address. There are none if it is in no known function, or was never
 * looked up. The array is valid until the next address_names_add(), and the strings until the cache
 * is freed. */
struct frames address_names_get(const struct address_names *names, uint64_t address);
void address_names_free(struct address_names *names);
