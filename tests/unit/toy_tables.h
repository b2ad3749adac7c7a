/* The profiler's tables of one thread, built by hand in an array that stands for memory. */
#pragma once

#include "heap/jemalloc/prof/records.h"

enum { TOY_BASE = 0x10000, TOY_STACKS = 3, TOY_BYTES = 0x2800 };
enum { TOY_BT2GCTX = TOY_BASE, TOY_TDATAS = TOY_BASE + 64, TOY_LG_PERIOD = TOY_BASE + 72 };
enum {
    TOY_THREAD_LOCK = TOY_BASE + 128,
    TOY_STACK_LOCK = TOY_BASE + 256,
    TOY_TDATA = TOY_BASE + 512
};
enum {
    TOY_STACK_CELLS = TOY_BASE + 0x1000,
    TOY_THREAD_CELLS = TOY_BASE + 0x1800,
    TOY_RECORDS = TOY_BASE + 0x2000
};

struct toy {
    uint8_t bytes[TOY_BYTES];
    struct layout layout;
    struct memory memory;
};

static inline uint64_t toy_gctx(uint64_t index)
{
    return TOY_RECORDS + 512 * index;
}

static inline uint64_t toy_tctx(uint64_t index)
{
    return toy_gctx(index) + 256;
}

static inline bool toy_read(void *self, uint64_t address, void *buffer, size_t size)
{
    struct cursor cursor = cursor_at((struct bytes){self, TOY_BYTES}, address - TOY_BASE);
    const uint8_t *bytes = cursor_take(&cursor, size);
    return bytes && memcpy(buffer, bytes, size);
}

static inline struct region toy_region_at(void *self, uint64_t address)
{
    (void)self;
    if (address - TOY_BASE < TOY_BYTES)
        return (struct region){CONTENT_DATA, TOY_BASE + TOY_BYTES};
    return (struct region){CONTENT_ABSENT, address < TOY_BASE ? TOY_BASE : ADDRESS_LIMIT};
}

static inline void toy_put(struct toy *toy, uint64_t address, uint64_t value, size_t size)
{
    memcpy(toy->bytes + (address - TOY_BASE), &value, size);
}

static inline void toy_set(struct toy *toy, uint64_t record, enum field field, uint64_t value)
{
    bool is_narrow =
        field == CKH_LG_MINBUCKETS || field == CKH_LG_CURBUCKETS || field == TCTX_STATE;
    bool is_flag = field == TDATA_ATTACHED || field == TDATA_EXPIRED || field == TDATA_ENQ;
    if (layout_has(&toy->layout, field))
        toy_put(toy, record + layout_offset(&toy->layout, field), value,
                is_flag     ? 1
                : is_narrow ? 4
                            : 8);
}

static inline void toy_add_table(struct toy *toy, uint64_t ckh, uint64_t cells,
                                 uint64_t (*data)(uint64_t))
{
    const uint64_t values[] = {TOY_STACKS, 5, 5, 0x400000, 0x400100, cells};
    for (enum field field = CKH_COUNT; field <= CKH_TAB; field++)
        toy_set(toy, ckh, field, values[field]);
    for (uint64_t i = 0; i < TOY_STACKS; i++) {
        toy_put(toy, cells + i * CELL_BYTES, toy_gctx(i) + layout_offset(&toy->layout, GCTX_BT), 8);
        toy_put(toy, cells + i * CELL_BYTES + 8, data(i), 8);
    }
}

/* Stack i has two frames, and i + 1 objects of 64 bytes. */
static inline void toy_build(struct toy *toy, size_t known_layout)
{
    *toy =
        (struct toy){.memory = {.read = toy_read, .region_at = toy_region_at, .self = toy->bytes},
                     .layout.root = {[ROOT_BT2GCTX] = TOY_BT2GCTX,
                                     [ROOT_TDATAS] = TOY_TDATAS,
                                     [ROOT_LG_PROF_SAMPLE] = TOY_LG_PERIOD}};
    layout_set_known(&toy->layout, known_layout);
    toy_add_table(toy, TOY_BT2GCTX, TOY_STACK_CELLS, toy_gctx);
    toy_add_table(toy, TOY_TDATA + layout_offset(&toy->layout, TDATA_BT2TCTX), TOY_THREAD_CELLS,
                  toy_tctx);
    toy_put(toy, TOY_TDATAS, TOY_TDATA, 8);
    toy_set(toy, TOY_TDATA, TDATA_LOCK, TOY_THREAD_LOCK);
    toy_set(toy, TOY_TDATA, TDATA_ATTACHED, true);
    for (uint64_t i = 0; i < TOY_STACKS; i++) {
        uint64_t vec = toy_gctx(i) + layout_offset(&toy->layout, GCTX_VEC);
        const uint64_t stack[][2] = {{GCTX_LOCK, TOY_STACK_LOCK},
                                     {GCTX_TCTXS, toy_tctx(i)},
                                     {GCTX_BT_VEC, vec},
                                     {GCTX_BT_LEN, 2}};
        const uint64_t record[][2] = {{TCTX_TDATA, TOY_TDATA},
                                      {TCTX_GCTX, toy_gctx(i)},
                                      {TCTX_STATE, 1},
                                      {TCTX_CUROBJS, i + 1},
                                      {TCTX_CUROBJS_UNBIASED, 8 * (i + 1)},
                                      {TCTX_CURBYTES, 64 * (i + 1)},
                                      {TCTX_CURBYTES_UNBIASED, 64 * (i + 1)}};
        for (size_t j = 0; j < COUNT_OF(stack); j++)
            toy_set(toy, toy_gctx(i), (enum field)stack[j][0], stack[j][1]);
        for (size_t j = 0; j < COUNT_OF(record); j++)
            toy_set(toy, toy_tctx(i), (enum field)record[j][0], record[j][1]);
        toy_put(toy, vec, 0x401000 + i, 8);
        toy_put(toy, vec + 8, 0x402000, 8);
    }
}
