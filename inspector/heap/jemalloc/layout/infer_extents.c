#include "heap/jemalloc/layout/infer_extents.h"

#include "heap/jemalloc/pages/extents.h"

/* The first CLASSES_READ entries of sz_index2size_tab are read. The search for padding ends once
 * LARGE_TRIED large objects have shown none. */
enum { CLASSES_READ = 160, MIN_CLASS_SIZE = 8, LARGE_TRIED = 64 };
/* With the target's own table of size classes, this many sound objects and slabs settle a decoding.
 * The census later checks every other extent against it. */
enum { FITS_THAT_SETTLE = 256 };
/* A search for the padding before any census ends after this many extents, to keep profiles
 * quick. */
enum { MAX_RUNS_FOR_QUICK_SEARCH = 1 << 16 };
/* In a running process a few records change while they are read, and a core may be damaged. So up
 * to the first share of misfits, no other decoding is tried. Beyond the second share, even the best
 * decoding is refused. */
enum { HARMLESS_MISFITS_PER_HUNDRED = 1, MAX_MISFITS_PER_HUNDRED = 20 };

/* The first decoding is that of 5.3, and the second that of 5.1 and 5.2. The others are for the
 * commits between those releases, which added one flag or bit at a time. */
static const struct extent_bits decodings[] = {{17, 20, 28}, {16, 18, 26}, {16, 19, 27},
                                               {17, 19, 27}, {15, 17, 25}, {18, 21, 29}};
static const uint64_t quanta[] = {16, 8, 32, 64};

static void count_classes(struct layout *layout)
{
    struct size_classes *classes = &layout->classes;
    classes->count = classes->small = 0;
    for (uint64_t last = 0; classes->count < MAX_SIZE_CLASSES; classes->count++) {
        uint64_t size = classes->size[classes->count];
        if (size <= last || size >= ADDRESS_LIMIT)
            break;
        classes->small += size < PAGES_IN_SMALLEST_LARGE * layout_page_size(layout);
        last = size;
    }
}

/* The classes are powers of two up to the quantum, and then four for each doubling. */
void size_classes_compute(struct layout *layout, uint64_t quantum)
{
    uint64_t size = MIN_CLASS_SIZE;
    layout->classes = (struct size_classes){0};
    for (unsigned i = 0; i < MAX_SIZE_CLASSES && size < ADDRESS_LIMIT; i++) {
        layout->classes.size[i] = size;
        size += size < quantum ? size : MAX(quantum, 1ULL << (63 - __builtin_clzll(size) - 2));
    }
    count_classes(layout);
}

/* Reads sz_index2size_tab from the target. This fails on a core of 5.1, where the table is a
 * constant and so is not dumped. */
static bool size_classes_read(const struct memory *memory, struct layout *layout)
{
    layout->classes = (struct size_classes){0};
    if (!memory_read(memory, layout->root[ROOT_SIZE_CLASSES], layout->classes.size,
                     CLASSES_READ * sizeof *layout->classes.size))
        return false;
    count_classes(layout);
    return layout->classes.count == CLASSES_READ && layout->classes.small &&
           layout->classes.size[0] >= MIN_CLASS_SIZE;
}

static bool bitmap_agrees(struct reader reader, const struct extent *slab)
{
    uint64_t free_regions = 0;
    for (uint64_t word = 0; word * 64 < slab->regions; word++)
        free_regions += (uint64_t)__builtin_popcountll(extent_free_bits(reader, slab, word));
    return free_regions == slab->regions - slab->used;
}

/* How well the extents of a heap fit one decoding. */
struct score {
    struct reader reader;
    bool has_own_classes;
    size_t max_misfits; /* beyond this, an earlier decoding is better */
    size_t extents, fits, misfits;
};

static bool is_convincing(const struct score *score)
{
    size_t allowed = score->has_own_classes ? score->fits * HARMLESS_MISFITS_PER_HUNDRED / 100 : 0;
    return score->misfits <= allowed;
}

/* Only active extents count as fits. A free extent keeps the flags and the class of its last
 * use. */
static bool score_extent(void *context, struct run run)
{
    struct score *score = context;
    struct extent extent;
    score->extents++;
    if (!extent_read(score->reader, run.record, &extent))
        score->misfits += member_read(score->reader, run.record, EXTENT_SIZE) != 0;
    else if (extent.state != EXTENT_ACTIVE)
        return true;
    else if (extent_fits_its_class(score->reader.layout, &extent) &&
             (!extent.is_slab || bitmap_agrees(score->reader, &extent)))
        score->fits++;
    else
        score->misfits++;
    bool is_settled =
        score->has_own_classes && score->fits >= FITS_THAT_SETTLE && is_convincing(score);
    return !is_settled && score->misfits <= score->max_misfits;
}

/* Returns the decodings in the order to try them. 5.3 moved the serial number out of e_bits and
 * shifted the other fields, so a layout without e_sn tries the older decoding first. */
static struct extent_bits nth_decoding(const struct layout *layout, size_t index)
{
    return decodings[index < 2 && !layout_has(layout, EXTENT_SN) ? 1 - index : index];
}

/* The decoding of the layout's own release is tried first, with the target's own size classes.
 * Another replaces it only by having both more fits and fewer misfits. */
static bool choose_decoding(const struct memory *memory, struct layout *layout)
{
    struct layout trial = *layout;
    struct score best = {.misfits = SIZE_MAX};
    trial.padding = PADDING_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(decodings); i++) {
        trial.bits = nth_decoding(layout, i);
        for (size_t table = 0; table <= COUNT_OF(quanta); table++) {
            if (table)
                size_classes_compute(&trial, quanta[table - 1]);
            else if (!size_classes_read(memory, &trial))
                continue;
            struct score score = {
                .reader = {memory, &trial}, .has_own_classes = !table, .max_misfits = best.misfits};
            page_map_each_run(memory, layout->map, score_extent, &score);
            bool is_first = best.misfits == SIZE_MAX;
            if (!is_first && (score.misfits >= best.misfits || score.fits <= best.fits))
                continue;
            best = score;
            layout->bits = trial.bits;
            layout->classes = trial.classes;
            if (is_convincing(&best))
                return true;
        }
    }
    return best.misfits * 100 <= best.extents * MAX_MISFITS_PER_HUNDRED;
}

struct padding_search {
    struct reader reader;
    size_t runs_left, padded, unpadded;
};

static bool count_padding(void *context, struct run run)
{
    struct padding_search *search = context;
    const struct layout *layout = search->reader.layout;
    uint64_t page = layout_page_size(layout), smallest_large = PAGES_IN_SMALLEST_LARGE * page;
    struct extent extent;
    if (extent_of_run(search->reader, run, &extent) && extent.state == EXTENT_ACTIVE &&
        !extent.is_slab) {
        uint64_t size = extent_size(&extent),
                 needed = align_up(layout->classes.size[extent.size_class], page);
        /* A sampled small object takes either just the pages that it needs, or always the pages of
         * the smallest large class. Where both would give this size, the extent shows nothing. */
        bool is_ambiguous = size == smallest_large && needed + page == size;
        bool is_padded =
            extent.address != extent.pages.start || (size > needed && size != smallest_large);
        if (!is_ambiguous)
            *(is_padded ? &search->padded : &search->unpadded) += 1;
    }
    return search->padded < 2 && search->unpadded < LARGE_TRIED && --search->runs_left;
}

static void search_for_padding(const struct memory *memory, struct layout *layout, size_t max_runs)
{
    struct padding_search search = {.reader = {memory, layout}, .runs_left = max_runs};
    if (layout->padding != PADDING_UNKNOWN)
        return;
    page_map_each_run(memory, layout->map, count_padding, &search);
    /* One padded object decides: an object that is rounded to pages can look unpadded though it is
     * padded, but never the reverse. */
    if (search.padded || search.unpadded)
        layout->padding = search.padded ? PADDING_PAGE : PADDING_NONE;
}

void infer_padding(const struct memory *memory, struct layout *layout)
{
    search_for_padding(memory, layout, SIZE_MAX);
}

static enum padding padding_by_option(struct reader reader)
{
    uint64_t pad;
    if (memory_uint(reader.memory, reader.layout->root[ROOT_LARGE_PAD], 8, &pad) && pad)
        return PADDING_PAGE;
    /* A zero in either variable may be damage, so only the objects can show that there is no
     * padding. */
    return flag_read(reader, ROOT_OPT_CACHE_OBLIVIOUS) == FLAG_SET ? PADDING_PAGE : PADDING_UNKNOWN;
}

bool infer_extents(const struct memory *memory, struct layout *layout)
{
    if (!choose_decoding(memory, layout)) {
        layout->bits = (struct extent_bits){0};
        return false;
    }
    layout->padding = padding_by_option((struct reader){memory, layout});
    search_for_padding(memory, layout, MAX_RUNS_FOR_QUICK_SEARCH);
    return true;
}
