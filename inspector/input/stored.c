#include "input/stored.h"

#include <assert.h>

#include "base/units.h"
#include "input/folded_read.h"
#include "output/pprof.h"
#include "symbolize/empty_warnings.h"
#include "symbolize/foreign_frames.h"
#include "symbolize/jit.h"
#include "symbolize/symbolize.h"
#include "unwind/files/debuginfod.h"

/* Supplies the mappings that a dump lacks, from the program that was given with --exe. This works
 * only if the program is not position-independent, and so is always loaded where it was linked. */
static void presume_mappings(struct locator *locator, struct mappings *mappings)
{
    CLEANUP(elf_file_close) struct elf_file *file = locate_here(locator, locator->options.exe);
    for (size_t i = 0; file && file->header.extent.start && i < file->header.segment_count; i++) {
        const struct elf_segment *segment = &file->header.segments[i];
        if (segment->access & MAY_EXECUTE)
            mappings_add(mappings,
                         (struct mapping){.range = {align_down(segment->range.start, PAGE),
                                                    align_up(segment->range.end, PAGE)},
                                          .offset = align_down(segment->offset, PAGE),
                                          .path = locator->options.exe,
                                          .access = segment->access});
    }
    mappings_sort(mappings);
}

static bool read_dump(struct dump_text dump, struct binary_cache *binaries, struct profile *profile,
                      const char **format, struct error *error)
{
    struct heap_file file;
    bool is_read = heap_read(dump, profile, &file, error);
    *format = file.is_legacy ? "legacy heap" : "heap_v2";
    if (is_read) {
        CLEANUP(modules_free) struct modules modules;
        if (!file.mappings.list.len && binaries->locator.options.exe)
            presume_mappings(&binaries->locator, &file.mappings);
        profile->is_foreign = file.is_legacy;
        modules_identify(&modules, &file.mappings, NULL, 0);
        symbolize_raw(profile, file.has_names ? NULL : binaries, &modules, &file.mappings, PAGE);
        jit_name_frames(profile, NULL, NULL);
    }
    mappings_free(&file.mappings);
    return is_read;
}

static bool read_pprof(struct bytes message, struct binary_cache *binaries, struct profile *profile,
                       struct error *error)
{
    const struct locate_options *given = &binaries->locator.options;
    if (!pprof_read(message, profile, error))
        return false;
    symbolize_stored(profile, binaries,
                     given->exe || given->sysroot || given->debug_dirs.len ||
                         debuginfod_is_configured());
    return true;
}

static bool read_folded(struct bytes text, struct profile *profile, struct error *error)
{
    if (!folded_read(text, profile, error))
        return false;
    foreign_frames_cut(profile);
    empty_warnings_for_stacks(profile);
    return true;
}

bool stored_read(const struct input_item *item, struct binary_cache *binaries,
                 struct profile *profile, const char **format, struct error *error)
{
    assert(item->kind != INPUT_CORE);
    bool is_read;
    if (item->kind == INPUT_HEAP_DUMP) {
        is_read = read_dump(item->content, binaries, profile, format, error);
    } else if (item->kind == INPUT_PPROF) {
        *format = "pprof";
        is_read = read_pprof(item->content.text, binaries, profile, error);
    } else {
        *format = "folded";
        is_read = read_folded(item->content.text, profile, error);
    }
    if (!is_read)
        return false;
    /* A pprof file of our own already carries these warnings. */
    if (item->kind != INPUT_PPROF || profile->is_foreign)
        empty_warnings_for_samples(profile);
    return true;
}
