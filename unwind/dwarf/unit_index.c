#include "unwind/dwarf/unit_index.h"

#include "base/sort.h"

/* How far back to look for a range that encloses its neighbours. */
enum { MAX_OVERLAPS = 16 };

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

/* Builds the index from .debug_aranges, which spares a look at each of thousands of units. */
static void index_from_aranges(struct debug_info *info)
{
    for (struct cursor section = cursor_at(info->image.aranges, 0); section.left;) {
        struct cursor set = cursor_split(&section, cursor_uint(&section, 4));
        uint64_t version = cursor_uint(&set, 2), unit = cursor_uint(&set, 4);
        uint64_t sizes = cursor_uint(&set, 2); /* of an address, and of a segment selector */

        cursor_take(&set, 4);
        if (version != 2 || sizes != 8)
            continue;
        while (set.left) {
            uint64_t start = cursor_uint(&set, 8), length = cursor_uint(&set, 8);
            add_range(info, start, start + length, unit);
        }
    }
    vec_sort(&info->ranges, by_start);
}

/* Builds the index from the units themselves. clang writes no .debug_aranges, so an address that is
 * not listed there may still have a unit. */
static void index_from_units(struct debug_info *info)
{
    Dwarf_Die unit;
    Dwarf_Addr base, start, end;
    debug_info_complete(info);
    info->ranges.len = 0;
    int status;
    for (Dwarf_CU *cu = NULL; !(status = dwarf_get_units(debug_info_reader(info, 0), cu, &cu, NULL,
                                                         NULL, &unit, NULL));) {
        info->is_damaged |= !unit.addr || dwarf_tag(&unit) == DW_TAG_invalid;
        for (ptrdiff_t next = 0;
             unit.addr && (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
            add_range(info, start, end, dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit));
    }
    info->is_damaged |= status < 0;
    vec_sort(&info->ranges, by_start);
    info->indexed = true;
}

static const struct unit_range *search(const struct debug_info *info, uint64_t address)
{
    size_t rank = vec_rank(&info->ranges, range.start, address);
    for (size_t back = 1; back <= MIN(rank, MAX_OVERLAPS); back++)
        if (range_has(info->ranges.at[rank - back].range, address))
            return &info->ranges.at[rank - back];
    return NULL;
}

const struct unit_range *unit_index_find(struct debug_info *info, uint64_t address)
{
    if (!info->indexed && !info->ranges.len)
        index_from_aranges(info);
    if (!info->indexed && !search(info, address))
        index_from_units(info);
    return search(info, address);
}
