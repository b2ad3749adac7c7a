#include "unwind/names/source_frames.h"

#include "base/map.h"
#include "unwind/dwarf/unit_index.h"
#include "unwind/names/inlines.h"
#include "unwind/names/line_program.h"

/* The addresses that fall into one unit, and what it says of them. */
struct unit_job {
    Dwarf_Off unit;
    u64_vec addresses;
    u32_vec indexes;
    uint32_t *innermost;
    struct line_row *rows;
    call_vec calls;
    struct line_table lines;
    bool lacks_split_file, is_damaged;
};

struct lookup {
    struct debug_info *info;
    VEC(struct unit_job) jobs;
    struct line_row *early_rows; /* from lines_look_ahead(), indexed like all the addresses */
};

static void read_unit(void *context, size_t index, size_t worker)
{
    struct lookup *lookup = context;
    struct unit_job *job = &lookup->jobs.at[index];
    size_t count = job->addresses.len;
    job->rows = alloc_zeroed(count, sizeof *job->rows);
    job->innermost = alloc_resize(NULL, count, sizeof *job->innermost);
    memset(job->innermost, 0xff, count * sizeof *job->innermost);

    Dwarf_Die unit, content;
    job->is_damaged =
        !unit_entry(lookup->info, worker, job->unit, &unit) || dwarf_tag(&unit) == DW_TAG_invalid;
    if (job->is_damaged)
        return;
    uint64_t program = die_number(&unit, DW_AT_stmt_list, UINT64_MAX);
    for (size_t i = 0; i < count; i++)
        if (lookup->early_rows[job->indexes.at[i]].program == program)
            job->rows[i] = lookup->early_rows[job->indexes.at[i]];
    if (dwarf_hasattr(&unit, DW_AT_stmt_list))
        job->is_damaged =
            !lines_lookup(&lookup->info->image, program, die_text(&unit, DW_AT_comp_dir),
                          &job->addresses, job->rows, &job->lines);
    job->lacks_split_file = !unit_content(lookup->info, worker, &unit, &content);
    if (!job->lacks_split_file)
        job->is_damaged |= !inlines_lookup(lookup->info->image.file, &content, &job->addresses,
                                           job->innermost, &job->calls);
}

static void report_unit(struct unit_job *job, source_visitor *visit, void *context)
{
    AUTO_VEC VEC(struct source_frame) frames = {0};
    for (size_t i = 0; i < job->addresses.len; i++) {
        struct source_frame frame = {0};
        if (job->rows[i].found) {
            frame.file = line_table_path(&job->lines, job->rows[i].file);
            frame.line = job->rows[i].line;
        }
        frames.len = 0;
        for (uint32_t at = job->innermost[i]; at != NONE; at = job->calls.at[at].caller) {
            const struct call *call = &job->calls.at[at];
            vec_push(&frames, {call->symbol, frame.file, frame.line, call->start_line});
            frame.file = line_table_path(&job->lines, call->call_file);
            frame.line = call->call_line;
        }
        if (!frames.len && frame.file)
            vec_push(&frames, frame);
        if (frames.len)
            visit(context, job->indexes.at[i], frames.at, frames.len);
    }
}

static void free_results(struct unit_job *job)
{
    vec_free(&job->calls);
    line_table_free(&job->lines);
    alloc_free(job->innermost);
    alloc_free(job->rows);
}

/* Returns whether a name may be missing because a DIE refers to a unit that is not decompressed
 * yet, as happens with link-time optimization. */
static bool may_lack_later_units(const struct lookup *lookup)
{
    vec_each (job, &lookup->jobs) {
        vec_each (call, &job->calls)
            if (!call->symbol)
                return true;
        if (job->is_damaged)
            return true;
    }
    return false;
}

static bool reach_units(struct lookup *lookup)
{
    struct debug_info *info = lookup->info;
    Dwarf_Die unit;
    vec_each (job, &lookup->jobs)
        if (!debug_image_reach_unit(&info->image, job->unit))
            return false;
    vec_each (job, &lookup->jobs)
        if (!unit_entry(info, 0, job->unit, &unit) || unit_is_skeleton(&unit) ||
            !debug_image_reach_lines(&info->image, die_number(&unit, DW_AT_stmt_list, UINT64_MAX)))
            return false;
    return true;
}

static void read_units(struct lookup *lookup)
{
    struct debug_info *info = lookup->info;
    if (info->image.unfinished && !reach_units(lookup))
        debug_info_complete(info);
    parallel_for(lookup->jobs.len, read_unit, lookup);
    if (!info->image.unfinished || !may_lack_later_units(lookup))
        return;
    vec_each (job, &lookup->jobs)
        free_results(job);
    debug_info_complete(info);
    parallel_for(lookup->jobs.len, read_unit, lookup);
}

void debug_info_lookup(struct debug_info *info, const u64_vec *addresses, source_visitor *visit,
                       void *context)
{
    size_t count = addresses->len;
    AUTO_FREE struct line_row *early_rows = alloc_zeroed(count, sizeof *early_rows);
    lines_look_ahead(&info->image, addresses, early_rows);
    /* A miss rebuilds the index, so look up every address before assigning any to a unit. */
    for (size_t i = 0; i < count && !info->indexed; i++)
        unit_index_find(info, addresses->at[i]);
    struct lookup lookup = {.info = info, .early_rows = early_rows};
    CLEANUP(map_free) struct map job_of_unit = {0};
    for (size_t i = 0; i < count; i++) {
        const struct unit_range *found = unit_index_find(info, addresses->at[i]);
        if (!found)
            continue;
        uint32_t *job = map_at(&job_of_unit, found->unit);
        if (*job == NONE) {
            *job = (uint32_t)lookup.jobs.len;
            vec_push(&lookup.jobs, {.unit = found->unit});
        }
        vec_push(&vec_at(&lookup.jobs, *job).addresses, addresses->at[i]);
        vec_push(&lookup.jobs.at[*job].indexes, (uint32_t)i);
    }
    read_units(&lookup);
    vec_each (job, &lookup.jobs) {
        report_unit(job, visit, context);
        info->is_damaged |= job->is_damaged;
        info->lacks_split_files |= job->lacks_split_file;
        vec_free(&job->addresses);
        vec_free(&job->indexes);
        free_results(job);
    }
    vec_free(&lookup.jobs);
}
