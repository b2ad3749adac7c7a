/* glibc 2.36's malloc in a process with one thread, built by hand in memory of our own: the main
 * arena, one thread arena, a tcache and mmapped chunks. The offsets are written out from malloc.c
 * and arena.c, and not taken from the code under test. */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "heap/glibc/arenas.h"

enum {
    TOY_START = 64 << 20, /* a thread arena's heap is aligned to 64 MiB */
    TOY_PART = 256 << 10, /* the size of each of the four mappings */
    TOY_THREAD_HEAP = TOY_START,
    TOY_LIBC = TOY_START + TOY_PART,
    TOY_BREAK = TOY_START + 2 * TOY_PART,
    TOY_MMAPPED = TOY_START + 3 * TOY_PART,
    TOY_MP = TOY_LIBC + 4096,
    TOY_THREAD_POINTER = TOY_LIBC + 12288,
    TOY_TCACHE = TOY_BREAK + 16,
};
/* Fields of struct malloc_state, struct malloc_par and tcache_perthread_struct. */
enum { AT_FASTBINS = 16, AT_TOP = 96, AT_BINS = 112, AT_NEXT = 2160, AT_SYSTEM_MEM = 2184 };
enum { AT_N_MMAPS = 60, AT_MMAPPED_MEM = 80, AT_SBRK_BASE = 96, AT_ENTRIES = 128 };
enum { TOY_PREV_INUSE = 1, TOY_IS_MMAPPED = 2, TOY_NON_MAIN_ARENA = 4, TOY_HEAP_INFO = 48 };

typedef VEC(struct chunk) toy_chunk_vec;

struct toy_arena {
    uint64_t address, top, end;
    bool follows_free;
};

struct toy_glibc {
    uint8_t *bytes;
    struct target target;
    struct modules modules;
    struct heap_scope scope;
    struct glibc glibc;
    struct toy_arena arenas[2];
    bool has_safe_linking; /* as from 2.32 on */
    toy_chunk_vec made;
};

static inline bool toy_glibc_read(void *self, uint64_t address, void *buffer, size_t size)
{
    struct cursor cursor = cursor_at((struct bytes){self, 4 * TOY_PART}, address - TOY_START);
    const uint8_t *bytes = cursor_take(&cursor, size);
    return bytes && memcpy(buffer, bytes, size);
}

static inline uint64_t *toy_at(const struct toy_glibc *toy, uint64_t address)
{
    return (uint64_t *)(void *)(toy->bytes + (address - TOY_START));
}

/* Puts `chunk` at the front of a tcache bin or a fastbin. `link` is how that list refers to it. */
static inline void toy_push(struct toy_glibc *toy, uint64_t head, uint64_t chunk, uint64_t link)
{
    uint64_t mask = toy->has_safe_linking ? (chunk + 16) >> 12 : 0;
    *toy_at(toy, chunk + 16) = *toy_at(toy, head) ^ mask;
    *toy_at(toy, head) = link;
}

static inline void toy_push_tcache(struct toy_glibc *toy, uint64_t chunk, uint64_t size)
{
    toy_push(toy, TOY_TCACHE + AT_ENTRIES + (size - 32) / 2, chunk, chunk + 16);
}

static inline void toy_push_unsorted(struct toy_glibc *toy, uint64_t arena, uint64_t chunk)
{
    uint64_t bin = arena + AT_BINS - 16, first = *toy_at(toy, bin + 16);
    *toy_at(toy, chunk + 16) = first;
    *toy_at(toy, chunk + 24) = bin;
    *toy_at(toy, first + 24) = *toy_at(toy, bin + 16) = chunk;
}

/* Splits a chunk off the top of arena 0 or 1, and returns its address. As in glibc, a free chunk
 * must not lie next to another free chunk or the top. */
static inline uint64_t toy_add(struct toy_glibc *toy, unsigned number, uint64_t size,
                               enum chunk_state state)
{
    struct toy_arena *arena = &toy->arenas[number];
    uint64_t chunk = arena->top;
    *toy_at(toy, chunk + 8) = size | (arena->follows_free ? 0U : TOY_PREV_INUSE) |
                              (number && state != CHUNK_FREE ? TOY_NON_MAIN_ARENA : 0U);
    arena->follows_free = state == CHUNK_FREE;
    arena->top += size;
    *toy_at(toy, arena->address + AT_TOP) = arena->top;
    *toy_at(toy, arena->top + 8) = (arena->end - arena->top) | TOY_PREV_INUSE;
    if (state == CHUNK_CACHED)
        toy_push_tcache(toy, chunk, size);
    if (state == CHUNK_FAST)
        toy_push(toy, arena->address + AT_FASTBINS + (size - 32) / 2, chunk, chunk);
    if (state == CHUNK_FREE) {
        *toy_at(toy, arena->top) = size;
        toy_push_unsorted(toy, arena->address, chunk);
    }
    vec_push(&toy->made, {.range = {chunk, chunk + size}, .state = state, .arena = number});
    return chunk;
}

/* `size` is a multiple of the page size. */
static inline uint64_t toy_add_mmapped(struct toy_glibc *toy, uint64_t size)
{
    uint64_t chunk = TOY_MMAPPED + *toy_at(toy, TOY_MP + AT_MMAPPED_MEM);
    *toy_at(toy, chunk + 8) = size | TOY_IS_MMAPPED;
    *toy_at(toy, TOY_MP + AT_MMAPPED_MEM) += size;
    toy->bytes[TOY_MP + AT_N_MMAPS - TOY_START]++;
    vec_push(&toy->made, {.range = {chunk, chunk + size}, .state = CHUNK_LIVE, .is_mapped = true});
    return chunk;
}

static inline void toy_init_arenas(struct toy_glibc *toy)
{
    uint64_t second = TOY_THREAD_HEAP + TOY_HEAP_INFO;
    toy->arenas[0] = (struct toy_arena){TOY_LIBC, TOY_BREAK, TOY_BREAK + TOY_PART, false};
    toy->arenas[1] = (struct toy_arena){second, second + 2208, TOY_THREAD_HEAP + TOY_PART, false};
    for (unsigned i = 0; i < 2; i++) {
        uint64_t arena = toy->arenas[i].address;
        for (uint64_t bin = arena + AT_BINS; bin < arena + AT_BINS + 127 * 16; bin += 16)
            *toy_at(toy, bin) = *toy_at(toy, bin + 8) = bin - 16;
        *toy_at(toy, arena + AT_NEXT) = toy->arenas[!i].address;
        *toy_at(toy, arena + AT_SYSTEM_MEM) = TOY_PART;
    }
    /* heap_info has ar_ptr, prev, size and mprotect_size. */
    memcpy(toy_at(toy, TOY_THREAD_HEAP), (uint64_t[]){second, 0, TOY_PART, TOY_PART}, 32);
    *toy_at(toy, TOY_MP + AT_SBRK_BASE) = TOY_BREAK;
}

/* Starts with the tcache in the main arena, and one live chunk in the other. The toy must not move.
 */
static inline void toy_glibc_init(struct toy_glibc *toy, bool has_safe_linking)
{
    *toy = (struct toy_glibc){.bytes = alloc_zeroed(4, TOY_PART),
                              .has_safe_linking = has_safe_linking};
    toy->target = (struct target){.memory = {.read = toy_glibc_read, .self = toy->bytes},
                                  .machine = EM_X86_64,
                                  .page_size = 4096,
                                  .tls_size = 256};
    static const char *const paths[] = {"", "/lib/libc.so.6", "[heap]", ""};
    for (uint64_t i = 0, at = TOY_START; i < COUNT_OF(paths); i++, at += TOY_PART)
        mappings_add(&toy->target.mappings, (struct mapping){.range = {at, at + TOY_PART},
                                                             .path = paths[i],
                                                             .access = MAY_READ | MAY_WRITE});
    mappings_sort(&toy->target.mappings);
    vec_push(&toy->target.threads, {.tid = 1, .thread_pointer = TOY_THREAD_POINTER});
    toy->scope = (struct heap_scope){.target = &toy->target, .modules = &toy->modules};
    toy->glibc = (struct glibc){.heap.scope = &toy->scope,
                                .main_arena = TOY_LIBC,
                                .bins_offset = AT_BINS,
                                .settings = TOY_MP,
                                .first_break = TOY_MP + AT_SBRK_BASE,
                                .mapped = {{TOY_MP + AT_N_MMAPS, TOY_MP + AT_MMAPPED_MEM}},
                                .copies = 1};
    toy_init_arenas(toy);
    toy_add(toy, 0, 0x290, CHUNK_CACHE);
    *toy_at(toy, TOY_THREAD_POINTER - 64) = TOY_TCACHE;
    toy_add(toy, 1, 32, CHUNK_LIVE);
}

static inline void toy_glibc_free(struct toy_glibc *toy)
{
    free(toy->bytes);
    target_free(&toy->target);
    vec_free(&toy->made);
}
