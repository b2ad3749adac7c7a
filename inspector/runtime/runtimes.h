/* The list of runtimes, and the questions that are put to all of them. */
#pragma once

#include "runtime/runtime.h"

/* What the runtimes have to say about one process. */
struct runtime_set {
    const struct thread_rules *threads; /* never null */
    word_matcher *match_words;          /* never null */
    bool trusts_patterns;               /* the process uses the runtime whose patterns those are */
    bool has_array_cookies;
    const struct vtable_rules *vtables; /* never null */
    bool has_vtables;                   /* the process uses the runtime of those */
    const struct object_rules *objects; /* never null */
};

/* `scope` may be null, for a graph without a target. No runtime counts as present then. */
struct runtime_set runtimes_detect(const struct heap_scope *scope);

/* Returns the heaps that the runtimes of the process manage themselves. */
managed_heap_vec runtimes_find_managed_heaps(struct image image);
void managed_heaps_free(managed_heap_vec *heaps);

/* Returns the row of a container, or null if the type is none. `parts` gets as many as the row has.
 */
const struct container *runtimes_find_container(const struct type *type,
                                                struct part parts[MAX_PARTS]);

/* Each of these asks all runtimes. runtime.h has the contract under the same name. */
bool runtimes_is_library_type(const char *name);
bool runtimes_is_internal_type(const char *name);
bool runtimes_is_owning_pointer(const char *name);
bool runtimes_is_vtable_member(const char *name);
const char *runtimes_written_member_name(const char *name);
void runtimes_shorten_variable_name(char *name);
const struct type *runtimes_type_of_wide_vtable(struct type_table *types, struct debug_info *info,
                                                uint64_t address);
bool runtimes_is_header_only(const struct memory *memory, struct range object);
bool runtimes_owns_function(const char *name, const char *file);
/* The first runtime that has something to say is heard. */
struct last_words runtimes_last_words(const struct dying_thread *dying);
