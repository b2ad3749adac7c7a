#include "heap/jemalloc/layout/infer_extents.h"

#include "heap/jemalloc/pages/extents.h"

enum {
    RUNS_TRIED = 192,
    CLASSES_READ = 160,
    SMALLEST_CLASS = 8,
    LARGE_TRIED = 64,
    MOST_RUNS_PASSED = 1 << 16
};
/* In a running process a few records change while they are read. */
enum { MISFITS_PER_HUNDRED = 20 };

/* The releases come first. Commits between 5.2.1 and 5.3.0 added a flag or a bit at a time. */
static const struct extent_bits readings[] = {{17, 20, 28}, {16, 18, 26}, {16, 19, 27},
                                              {17, 19, 27}, {15, 17, 25}, {18, 21, 29}};
static const uint64_t quanta[] = {16, 8, 32, 64};

static void count_classes(struct layout *layout)
{
    struct size_classes *classes = &layout->classes;
    classes->count = classes->small = 0;
    for (uint64_t last = 0; classes->count < MOST_SIZE_CLASSES; classes->count++) {
        uint64_t size = classes->size[classes->count];
        if (size <= last || size >= ADDRESS_LIMIT)
            break;
        classes->small += size < PAGES_IN_SMALLEST_LARGE * layout_page_size(layout);
        last = size;
    }
}

/* Powers of two up to the quantum, then four classes to each doubling. */
void size_classes_compute(struct layout *layout, uint64_t quantum)
{
    uint64_t size = SMALLEST_CLASS;
    layout->classes = (struct size_classes){0};
    for (unsigned i = 0; i < MOST_SIZE_CLASSES && size < ADDRESS_LIMIT; i++) {
        layout->classes.size[i] = size;
        size += size < quantum ? size : MAX(quantum, 1ULL << (63 - __builtin_clzll(size) - 2));
    }
    count_classes(layout);
}

/* 5.1 keeps the table among its constants, which a core lacks. */
static bool size_classes_read(const struct memory *memory, struct layout *layout)
{
    layout->classes = (struct size_classes){0};
    if (!memory_read(memory, layout->root[ROOT_SIZE_CLASSES], layout->classes.size,
                     CLASSES_READ * sizeof *layout->classes.size))
        return false;
    count_classes(layout);
    return layout->classes.count == CLASSES_READ && layout->classes.small &&
           layout->classes.size[0] >= SMALLEST_CLASS;
}

struct specimens {
    struct run runs[RUNS_TRIED];
    size_t count;
};

static bool take_run(void *context, struct run run)
{
    struct specimens *specimens = context;
    specimens->runs[specimens->count++] = run;
    return specimens->count < RUNS_TRIED;
}

static bool slab_fits(struct reader reader, const struct extent *slab)
{
    uint64_t free_regions = 0;
    for (uint64_t word = 0; word * 64 < slab->regions; word++)
        free_regions += (uint64_t)__builtin_popcountll(extent_free_bits(reader, slab, word));
    return extent_size(slab) % slab->usable == 0 && free_regions == slab->regions - slab->used;
}

static bool object_fits(const struct layout *layout, const struct extent *extent)
{
    uint64_t page = layout_page_size(layout);
    return extent_size(extent) <= MAX(extent->usable, PAGES_IN_SMALLEST_LARGE * page) + page;
}

struct score {
    size_t active, misfits;
};

static struct score score_reading(struct reader reader, const struct specimens *specimens)
{
    struct score score = {0};
    for (size_t i = 0; i < specimens->count; i++) {
        struct extent extent;
        if (!extent_read(reader, specimens->runs[i].record, &extent)) {
            /* A record that is gone says nothing of how to read one. */
            score.misfits += member_read(reader, specimens->runs[i].record, EXTENT_SIZE) != 0;
        } else if (extent.state != EXTENT_ACTIVE) {
            score.misfits += extent.is_slab && extent.state != EXTENT_IN_TRANSIT;
        } else if (extent.is_slab ? slab_fits(reader, &extent)
                                  : object_fits(reader.layout, &extent)) {
            score.active++;
        } else {
            score.misfits++;
        }
    }
    return score;
}

static bool is_better(struct score a, struct score b)
{
    return a.active + b.misfits > b.active + a.misfits;
}

static bool choose_reading(const struct memory *memory, struct layout *layout)
{
    struct specimens specimens = {0};
    struct layout trial = *layout;
    struct score best = {0, SIZE_MAX / 2};
    page_map_each_run(memory, layout->map, take_run, &specimens);
    trial.padding = PADDING_UNKNOWN;
    for (size_t table = 0; table <= COUNT_OF(quanta) && (best.misfits || !best.active); table++) {
        if (table)
            size_classes_compute(&trial, quanta[table - 1]);
        else if (!size_classes_read(memory, &trial))
            continue;
        for (size_t i = 0; i < COUNT_OF(readings) && (best.misfits || !best.active); i++) {
            trial.bits = readings[i];
            struct score score = score_reading((struct reader){memory, &trial}, &specimens);
            if (!is_better(score, best))
                continue;
            best = score;
            layout->bits = trial.bits;
            layout->classes = trial.classes;
        }
    }
    return best.misfits * 100 <= specimens.count * MISFITS_PER_HUNDRED;
}

struct padding_search {
    struct reader reader;
    size_t passed, padded, bare;
};

static bool weigh_padding(void *context, struct run run)
{
    struct padding_search *search = context;
    const struct layout *layout = search->reader.layout;
    uint64_t page = layout_page_size(layout), smallest_large = PAGES_IN_SMALLEST_LARGE * page;
    struct extent extent;
    if (extent_of_run(search->reader, run, &extent) && extent.state == EXTENT_ACTIVE &&
        !extent.is_slab) {
        uint64_t size = extent_size(&extent),
                 needed = align_up(layout->classes.size[extent.size_class], page);
        /* A sampled small object takes its own pages, or else always those of the smallest large
         * one. */
        bool is_ambiguous = size == smallest_large && needed + page == size;
        bool is_padded =
            extent.address != extent.pages.start || (size > needed && size != smallest_large);
        if (!is_ambiguous)
            *(is_padded ? &search->padded : &search->bare) += 1;
    }
    return search->padded < 2 && search->bare < LARGE_TRIED && ++search->passed < MOST_RUNS_PASSED;
}

void infer_padding(const struct memory *memory, struct layout *layout)
{
    struct padding_search search = {.reader = {memory, layout}};
    if (layout->padding != PADDING_UNKNOWN)
        return;
    page_map_each_run(memory, layout->map, weigh_padding, &search);
    /* An object that is rounded to pages can look bare though it is padded, but never the reverse.
     */
    if (search.padded || search.bare)
        layout->padding = search.padded ? PADDING_PAGE : PADDING_NONE;
}

static enum padding padding_by_option(struct reader reader)
{
    uint64_t pad;
    if (memory_uint(reader.memory, reader.layout->root[ROOT_LARGE_PAD], 8, &pad) && pad)
        return PADDING_PAGE;
    /* Zeros may be damage, so the objects have to confirm them. */
    return flag_read(reader, ROOT_OPT_CACHE_OBLIVIOUS) == FLAG_SET ? PADDING_PAGE : PADDING_UNKNOWN;
}

bool infer_extents(const struct memory *memory, struct layout *layout)
{
    if (!choose_reading(memory, layout)) {
        layout->bits = (struct extent_bits){0};
        return false;
    }
    layout->padding = padding_by_option((struct reader){memory, layout});
    infer_padding(memory, layout);
    return true;
}
