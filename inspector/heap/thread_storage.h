#pragma once

#include "heap/heap.h"
#include "target/thread_memory.h"

/* Where each thread has a module's thread-local variables. */
struct tls_place storage_of_module(const struct heap_scope *scope, const struct memory *memory,
                                   const struct module *module);
