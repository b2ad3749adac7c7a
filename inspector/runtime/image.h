/* A process as the runtimes read it: its memory, and the programs and libraries that are mapped
 * into it. A core leaves out the constants of those, so they are read from the binaries if need be.
 */
#pragma once

#include "heap/module_search.h"

struct image {
    const struct heap_scope *scope;
    const struct memory *memory;
};

/* The binary of a module, or null if the module is null or no file matches it. */
struct binary *image_binary(const struct heap_scope *scope, struct module *module);

/* Whether the module is an allocator's own library, and so is no part of the program. */
bool image_is_allocator(const struct module *module);

/* Whether the module is one of the system's runtime libraries, an interpreter or an allocator. The
 * variables of those only borrow what the program owns. */
bool image_only_borrows(const struct module *module);

/* The DWARF of a module, or null. It is also null for a module that only borrows. */
struct debug_info *image_dwarf(const struct heap_scope *scope, struct module *module);

/* Reads a word of a module. Returns false if the address lies in none, or cannot be read. */
bool image_word(struct image image, uint64_t address, uint64_t *word);

/* Returns a new copy of the text at an address of a module, or null. A very long text is cut. */
char *image_text(struct image image, uint64_t address);
