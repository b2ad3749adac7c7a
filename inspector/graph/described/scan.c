/* Scans only those words of an object that its runtime says are references. */
#include "graph/described/described.h"

static void scan_between(struct scanner *scanner, struct slot slot, struct range range,
                         uint64_t ahead)
{
    range.start = MAX(range.start, slot.start);
    if (range.start >= range.end)
        return;
    slot.start = range.start;
    slot.size = scanner->used = range.end - range.start;
    scan_object(scanner, &slot, ahead);
}

static void scan_fields(struct scanner *scanner, struct slot slot, struct range range,
                        uint64_t unused, uint64_t ahead)
{
    uint64_t at = range.start - HEADER_REACH;
    while (unused && at < range.end) {
        unsigned used = (unsigned)__builtin_ctzll(unused);
        scan_between(scanner, slot, (struct range){at, MIN(at + WORD * used, range.end)}, ahead);
        at += WORD * (used + 1);
        unused = unused >> used >> 1;
    }
    scan_between(scanner, slot, (struct range){at, range.end}, ahead);
}

/* The hash of an integer is that integer, and a program may use addresses as keys. */
static void scan_without_hashes(struct scanner *scanner, struct slot slot, struct range range,
                                uint64_t stride, uint64_t ahead)
{
    size_t first = scanner->edges.len, kept = first;
    scanner->keeps_places = true;
    scanner->places.len = 0;
    scan_between(scanner, slot, range, ahead);
    for (size_t i = 0; i < scanner->places.len; i++)
        if ((range.end - scanner->places.at[i]) / WORD % stride)
            scanner->edges.at[kept++] = scanner->edges.at[first + i];
    scanner->edges.len = kept;
}

void described_scan(const struct graph *graph, struct scanner *scanner, struct slot slot,
                    uint64_t ahead, bool counts)
{
    const struct type_info *type_info = graph_type_info(graph, slot.object);
    uint32_t extent = graph->described->extents[slot.object];
    uint64_t start = described_start(graph, slot.object, slot.start);
    struct range range = {start, start + WORD * (uint64_t)(extent / 2)};
    slot.object = counts ? NONE : slot.object;
    scanner->keeps_places = counts;
    scanner->strongest = EDGE_START;
    scanner->is_exact = true;
    if (type_info->form != OBJECT_PART)
        scan_fields(scanner, slot, range, type_info->kind->unused_words, ahead);
    else if (type_info->stride)
        scan_without_hashes(scanner, slot, range, type_info->stride, ahead);
    else
        scan_between(scanner, slot, range, ahead);
    scanner->strongest = EDGE_DOUBTFUL;
    if (extent % 2 == 0)
        scan_between(scanner, slot, (struct range){range.end, slot.start + slot.size}, ahead);
    scanner->is_exact = false;
}
