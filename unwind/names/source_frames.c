#include "unwind/names/source_frames.h"

#include "base/map.h"
#include "base/sort.h"
#include "unwind/names/inlines.h"
#include "unwind/names/line_program.h"

/* How far back to look for a range that encloses its neighbours. */
enum { MOST_OVERLAPS = 16 };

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
};

static int by_start(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    int order = COMPARE(a->range.start, b->range.start);
    return order ? order : COMPARE(b->unit, a->unit);
}

static void add_range(struct debug_info *info, uint64_t start, uint64_t end, Dwarf_Off unit)
{
    if (start < end && is_live_code(info->image.file, start))
        vec_push(&info->ranges, {{start, end}, unit});
}

/* The compiler's own list spares a look at each of thousands of units. */
static void index_from_aranges(struct debug_info *info)
{
    for (struct cursor section = cursor_at(info->image.aranges, 0); section.left;) {
        struct cursor set = cursor_split(&section, cursor_uint(&section, 4));
        uint64_t version = cursor_uint(&set, 2), unit = cursor_uint(&set, 4);
        uint64_t sizes = cursor_uint(&set, 2); /* of an address, and of a segment selector */
        size_t header_size;
        Dwarf_Off next;
        cursor_take(&set, 4);
        if (version != 2 || sizes != 8 ||
            dwarf_nextcu(debug_info_reader(info, 0), unit, &next, &header_size, NULL, NULL, NULL))
            continue;
        while (set.left) {
            uint64_t start = cursor_uint(&set, 8), length = cursor_uint(&set, 8);
            add_range(info, start, start + length, unit + header_size);
        }
    }
    vec_sort(&info->ranges, by_start);
}

/* clang writes no such list, so an address that is not in it may still have a unit. */
static void index_from_units(struct debug_info *info)
{
    Dwarf_Die unit;
    Dwarf_Addr base, start, end;
    info->ranges.len = 0;
    int status;
    for (Dwarf_CU *cu = NULL; !(status = dwarf_get_units(debug_info_reader(info, 0), cu, &cu, NULL,
                                                         NULL, &unit, NULL));) {
        info->is_damaged |= !unit.addr || dwarf_tag(&unit) == DW_TAG_invalid;
        for (ptrdiff_t next = 0;
             unit.addr && (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
            add_range(info, start, end, dwarf_dieoffset(&unit));
    }
    info->is_damaged |= status < 0;
    vec_sort(&info->ranges, by_start);
    info->indexed = true;
}

static const struct unit_range *find_unit(const struct debug_info *info, uint64_t address)
{
    size_t rank = vec_rank(&info->ranges, range.start, address);
    for (size_t back = 1; back <= MIN(rank, MOST_OVERLAPS); back++)
        if (range_has(info->ranges.at[rank - back].range, address))
            return &info->ranges.at[rank - back];
    return NULL;
}

static void read_unit(void *context, size_t index, size_t worker)
{
    struct lookup *lookup = context;
    struct unit_job *job = &lookup->jobs.at[index];
    size_t count = job->addresses.len;
    job->rows = alloc_zeroed(count, sizeof *job->rows);
    job->innermost = alloc_resize(NULL, count, sizeof *job->innermost);
    memset(job->innermost, 0xff, count * sizeof *job->innermost);

    Dwarf_Die unit, content;
    job->is_damaged = !dwarf_offdie(debug_info_reader(lookup->info, worker), job->unit, &unit) ||
                      dwarf_tag(&unit) == DW_TAG_invalid;
    if (job->is_damaged)
        return;
    if (dwarf_hasattr(&unit, DW_AT_stmt_list))
        job->is_damaged =
            !lines_lookup(&lookup->info->image, die_number(&unit, DW_AT_stmt_list, UINT64_MAX),
                          die_text(&unit, DW_AT_comp_dir), &job->addresses, job->rows, &job->lines);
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

void debug_info_lookup(struct debug_info *info, const uint64_t *addresses, size_t count,
                       source_visitor *visit, void *context)
{
    if (!info->indexed && !info->ranges.len)
        index_from_aranges(info);
    for (size_t i = 0; i < count && !info->indexed; i++)
        if (!find_unit(info, addresses[i]))
            index_from_units(info);
    struct lookup lookup = {.info = info};
    CLEANUP(map_free) struct map job_of_unit = {0};
    for (size_t i = 0; i < count; i++) {
        const struct unit_range *found = find_unit(info, addresses[i]);
        if (!found)
            continue;
        uint32_t *job = map_at(&job_of_unit, found->unit);
        if (*job == NONE) {
            *job = (uint32_t)lookup.jobs.len;
            vec_push(&lookup.jobs, {.unit = found->unit});
        }
        vec_push(&vec_at(&lookup.jobs, *job).addresses, addresses[i]);
        vec_push(&lookup.jobs.at[*job].indexes, (uint32_t)i);
    }
    parallel_for(lookup.jobs.len, read_unit, &lookup);
    vec_each (job, &lookup.jobs) {
        report_unit(job, visit, context);
        info->is_damaged |= job->is_damaged;
        info->lacks_split_files |= job->lacks_split_file;
        vec_free(&job->addresses);
        vec_free(&job->indexes);
        vec_free(&job->calls);
        line_table_free(&job->lines);
        free(job->innermost);
        free(job->rows);
    }
    vec_free(&lookup.jobs);
}
