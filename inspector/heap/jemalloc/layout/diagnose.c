#include "heap/jemalloc/layout/diagnose.h"

#include "heap/jemalloc/layout/signatures.h"
#include "heap/jemalloc/pages/base.h"

/* At one probe for each 2 MiB, this covers 512 GiB of mappings. */
enum { MAX_BLOCKS_TRIED = 1 << 18 };

/* Searches a core for the base of arena 0. Globals that were overwritten with zeros look as they
 * did before the first allocation, but then that base still exists. A live process is not searched,
 * because the probes would fill its page tables. */
static bool has_base_elsewhere(const struct search *search)
{
    const struct target *target = search->scope->target;
    size_t tries_left = target->is_live ? 0 : MAX_BLOCKS_TRIED;
    vec_each (mapping, &target->mappings.list) {
        for (uint64_t at = align_up(mapping->range.start, BLOCK_ALIGNMENT);
             tries_left && at < mapping->range.end && (mapping->access & MAY_WRITE);
             at += BLOCK_ALIGNMENT, tries_left--) {
            struct base base;
            if (base_around(search->memory, at, &base) && !base.arena &&
                range_has(search->module->range, base.hooks))
                return true;
        }
    }
    return false;
}

/* Explains why bt2gctx is not a valid table. */
static enum profiling without_tables(const struct search *search, struct reader reader)
{
    const uint64_t *root = reader.layout->root;
    const struct elf_file *file = search->binary ? search->binary->file : NULL;
    const struct candidates *candidates = &search->candidates;
    enum flag on = flag_read(reader, ROOT_OPT_PROF);
    if (file && file->has_code && !file_has_profiler(file))
        return PROFILING_NOT_BUILT;
    if (candidates->unreadable && on != FLAG_CLEAR)
        return PROFILING_LOST;
    if (!candidates->instances.len && has_base_elsewhere(search))
        return PROFILING_LOST;
    if (!candidates->instances.len && on != FLAG_SET && candidates->pointers.len < 2)
        return PROFILING_NOT_STARTED;
    /* Such a period comes from prof_shifted_unbiased_cnt, which is filled only when the profiler is
     * on. */
    bool has_period = period_read(reader) && !root[ROOT_LG_PROF_SAMPLE];
    bool flag_is_spoiled = on == FLAG_UNKNOWN && root[ROOT_OPT_PROF];
    return on == FLAG_SET || has_period || flag_is_spoiled ? PROFILING_LOST : PROFILING_OFF;
}

enum profiling diagnose_profiling(const struct search *search, const struct trial *trial)
{
    const struct layout *layout = &trial->layout;
    struct reader reader = {search->memory, layout};
    struct ckh table;
    bool is_described = layout_has_all(layout, 0, MUTEX_LOCK);
    if (trial->tables == FITS)
        return PROFILING_ON;
    if (!is_described || ckh_read(reader, layout->root[ROOT_BT2GCTX], &table) != SOUND) {
        enum profiling state = without_tables(search, reader);
        return !is_described && state == PROFILING_LOST ? PROFILING_UNKNOWN_LAYOUT : state;
    }
    if (trial->tables == MISFITS && layout->release)
        return PROFILING_UNKNOWN_LAYOUT;
    /* 5.2 has two more ckh tables, for its allocation log. Unless a tdata confirms it, an empty
     * table may be one of those. */
    bool is_guess = !layout_has(layout, TCTX_CURBYTES_UNBIASED) && !trial->has_threads;
    if (layout->release && (is_guess || (table.count && trial_is_baseless(trial))))
        return PROFILING_LOST;
    bool is_switched_off = flag_read(reader, ROOT_OPT_PROF_ACTIVE) == FLAG_CLEAR &&
                           flag_read(reader, ROOT_PROF_ACTIVE) != FLAG_SET;
    return !table.count && (is_switched_off || threads_are_inactive(reader))
               ? PROFILING_NEVER_ACTIVE
               : PROFILING_ON;
}
