#include "suspects/interior.h"

#include "suspects/shape.h"

enum {
    WINDOW = 64 << 10,
    /* The stride is looked for in this many blocks, and most of them must agree. */
    BLOCKS_TRIED = 9,
    STRIDE_WINDOW = 256 << 10,
    MIN_REPEATS = 8,
    CANDIDATES = 256,
    CHANGES_SCORED = 1024,
    /* This percentage of the changes must recur. Keys of varying length move some of them. */
    MIN_RECURRING = 70,
    /* A class is worth naming if it has an object in every so many bytes, or two in each block.
     */
    MAX_BYTES_PER_OBJECT = 16 << 10,
    MAX_CONSTANTS = 1 << 16,
    CONSTANTS_NAMED = 32,
};

struct constant {
    uint64_t address, count;
};

struct census_of_constants {
    const struct modules *modules;
    struct range extent;
    struct map index;
    VEC(struct constant) list;
};

static bool count_constant(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct census_of_constants *self = context;
    if (!range_has(self->extent, words[0]) || words[0] % WORD)
        return true;
    uint32_t index = map_get(&self->index, words[0]);
    if (index == NONE && self->list.len < MAX_CONSTANTS && modules_find(self->modules, words[0])) {
        index = *map_at(&self->index, words[0]) = (uint32_t)self->list.len;
        vec_push(&self->list, {words[0], 0});
    }
    if (index != NONE)
        vec_at(&self->list, index).count++;
    return true;
}

static int by_count(const void *left, const void *right)
{
    const struct constant *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->address, b->address);
}

static void count_classes(struct image image, const range_vec *blocks, uint64_t budget,
                          bool is_mixed, struct interior *interior, struct intern *strings)
{
    const struct modules *modules = image.scope->modules;
    struct runtime_set runtimes = runtimes_detect(image.scope);
    if (!runtimes.has_vtables || !modules->list.len)
        return;
    struct census_of_constants self = {
        modules, {modules->list.at[0].range.start, vec_last(&modules->list)->range.end}, {0}, {0}};
    uint64_t total = 0, scanned = 0;
    vec_each (block, blocks)
        total += block->end - block->start;
    uint64_t one_in = total / MAX(budget, 1) + 1;
    vec_each (block, blocks) {
        for (uint64_t at = block->start; at < block->end; at += WINDOW) {
            struct range window = {at, MIN(at + WINDOW, block->end)};
            if (hash_word(at) % one_in)
                continue;
            memory_scan(image.memory, window, count_constant, &self);
            scanned += window.end - window.start;
        }
    }
    vec_sort(&self.list, by_count);
    interior->is_estimate = one_in > 1;
    struct vtable_reader *reader = runtimes.vtables->open(image);
    for (size_t i = 0, found = 0;
         i < MIN(self.list.len, CONSTANTS_NAMED) && found < MAX_CLASSES_INSIDE; i++) {
        uint64_t count =
            (uint64_t)((double)self.list.at[i].count * (double)total / (double)MAX(scanned, 1));
        struct vtable_description class;
        if (count < MIN_REPEATS ||
            (!is_mixed && count < MIN(total / MAX_BYTES_PER_OBJECT, 2 * blocks->len)) ||
            !runtimes.vtables->describe(reader, self.list.at[i].address, &class))
            continue;
        alloc_free(class.own_name);
        interior->classes[found].name = intern_take(strings, class.object_name);
        interior->classes[found++].count = count;
    }
    runtimes.vtables->close(reader);
    map_free(&self.index);
    vec_free(&self.list);
}

static bool is_text(uint64_t word)
{
    for (int i = 0; i < 4; i++, word >>= 8)
        if ((uint8_t)word < ' ' || (uint8_t)word > '~')
            return false;
    return true;
}

/* The share of the changes that recur one stride later, in percent. */
static size_t score_stride(const uint8_t *sorts, size_t count, const u32_vec *changes,
                           size_t stride)
{
    size_t tried = 0, recurring = 0;
    for (size_t i = 0; i < changes->len; i += changes->len / CHANGES_SCORED + 1) {
        size_t at = changes->at[i];
        if (at + stride >= count)
            break;
        tried++;
        recurring += sorts[at + stride] == sorts[at] && sorts[at + stride - 1] == sorts[at - 1];
    }
    return tried < MIN_REPEATS ? 0 : 100 * recurring / tried;
}

uint64_t interior_find_stride(const struct heap_scope *scope, const uint64_t *words, size_t count)
{
    enum { WORD_TEXT = WORD_DATA + 1 };
    while (count && !words[count - 1])
        count--;
    AUTO_FREE uint8_t *sorts = alloc_zeroed(count, 1);
    AUTO_VEC u32_vec changes = {0};
    for (size_t i = 0; i < count; i++) {
        enum word_sort sort = word_sort_of(scope, NULL, words[i]);
        bool is_address = sort == WORD_POINTER || sort == WORD_CONSTANT;
        sorts[i] = !is_address && is_text(words[i]) ? WORD_TEXT : (uint8_t)sort;
        if (i && sorts[i] != sorts[i - 1])
            vec_push(&changes, (uint32_t)i);
    }
    size_t best = 0, best_score = 0, middle = changes.len / 3;
    for (size_t i = middle + 1; i < MIN(changes.len, middle + CANDIDATES); i++) {
        size_t stride = changes.at[i] - changes.at[middle];
        size_t score =
            stride * MIN_REPEATS <= count ? score_stride(sorts, count, &changes, stride) : 0;
        /* A multiple of the stride recurs as well as the stride, so it must be clearly better. */
        if (score >= MIN_RECURRING && score > best_score + 10) {
            best = stride;
            best_score = score;
        }
    }
    return best * WORD;
}

static void find_common_stride(struct image image, const range_vec *blocks,
                               struct interior *interior)
{
    AUTO_FREE uint64_t *words = alloc_zeroed(STRIDE_WINDOW, 1);
    uint64_t strides[BLOCKS_TRIED] = {0};
    size_t tried = MIN(blocks->len, BLOCKS_TRIED);
    for (size_t i = 0; i < tried; i++) {
        struct range block = blocks->at[(2 * i + 1) * blocks->len / (2 * tried)];
        size_t count = MIN(block.end - block.start, STRIDE_WINDOW) / WORD;
        if (memory_read(image.memory, block.start, words, count * WORD))
            strides[i] = interior_find_stride(image.scope, words, count);
    }
    for (size_t i = 0; i < tried; i++) {
        size_t votes = 0;
        for (size_t j = 0; j < tried; j++)
            votes += strides[j] == strides[i];
        interior->stride = 2 * votes > tried ? strides[i] : interior->stride;
    }
}

struct interior interior_inspect(struct image image, const range_vec *blocks, uint64_t budget,
                                 bool is_mixed, struct intern *strings)
{
    struct interior interior = {0};
    count_classes(image, blocks, budget, is_mixed, &interior, strings);
    if (!interior.classes[0].name)
        find_common_stride(image, blocks, &interior);
    return interior;
}
