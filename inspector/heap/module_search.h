/* What helps to find an allocator in a module. */
#pragma once

#include "heap/heap.h"

/* The module's .data and .bss, without what is read-only after relocation. It is cut to a size that
 * a search covers in about a second. */
struct range module_variables(const struct heap_scope *scope, const struct module *module);

/* The run-time address of a symbol of the module, or 0. A thread-local symbol gives its offset plus
 * the module's bias. */
uint64_t module_symbol(const struct heap_scope *scope, struct module *module, const char *name);

/* Returns a new string: the text at an address in a module, from the target or else from the
 * module's file. It is null if neither has it. */
char *module_text(const struct heap_scope *scope, const struct memory *memory, uint64_t address);

/* The bytes of the module's file from a run-time address to the end of its segment, or none. */
struct bytes module_bytes(const struct heap_scope *scope, struct module *module, uint64_t address);

/* Whether the address lies in memory that an allocator could have got from the kernel. */
bool is_heap_memory(const struct heap_scope *scope, uint64_t address);

/* Appends a copy of an allocator's struct, which starts with `heap`, to the list. */
void heaps_add_copy(heap_vec *heaps, const struct heap *heap, size_t size);
