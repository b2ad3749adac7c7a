#include "graph/scan.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/units.h"
#include "graph/python.h"

enum {
    SHORT_STRING_BYTES = 16,
    TAG_SHIFT = 48,
    WORTH_A_LOOK_FOR_HOLES = 64 << 10,
    BLOCK_WORDS = 8
};

void scanner_open(struct scanner *scanner, const struct object_index *index,
                  const struct memory *memory)
{
    *scanner = (struct scanner){.index = index,
                                .memory = memory_shared(memory),
                                .slack = UINT64_MAX,
                                .buffer = alloc_zeroed(SCAN_WINDOW, 1)};
}

void scanner_close(struct scanner *scanner)
{
    free(scanner->buffer);
    vec_free(&scanner->edges);
    vec_free(&scanner->places);
    vec_free(&scanner->absent);
    vec_free(&scanner->unread);
}

/* Objects have no headers, so one that ends is where the next starts. A vector keeps its start, its
 * last and its end, and an iterator of a deque its place, its start and its end. Returns a bit for
 * each of the next words that is such an end. A pair alone proves nothing: that is any array. */
static unsigned find_ends(const struct scanner *scanner, const uint64_t *words, size_t at,
                          size_t count, uint64_t size)
{
    uint64_t start = words[at];
    /* The links of a node lead to its neighbours, which have its own size. */
    if (size == scanner->size && at + 1 < count &&
        (words[at + 1] == start || words[at + 1] == start + size))
        return 0;
    if (at + 2 < count && words[at + 2] == start + size && words[at + 1] - start <= size)
        return words[at + 1] == start + size ? 6 : 4;
    return at && at + 1 < count && words[at + 1] == start + size && words[at - 1] - start < size
               ? 2
               : 0;
}

/* Notes the buffer of a vector, or of libstdc++'s string. Returns a bit for the string's last word,
 * which it leaves as it found it. */
static unsigned find_buffer(const struct scanner *scanner, const uint64_t *words, size_t left,
                            struct slot slot)
{
    if (left < 3)
        return 0;
    if (words[1] - slot.start <= words[2] - slot.start && slot_fits(slot, words[2] - slot.start))
        spare_room_note(scanner->spare, slot.object, BUFFER_OF_VECTOR, words[1] - slot.start);
    if (words[1] > words[2] || words[2] < SHORT_STRING_BYTES || !slot_fits(slot, words[2] + 1))
        return 0;
    spare_room_note(scanner->spare, slot.object, BUFFER_OF_STRING, words[1]);
    return 1 << 3;
}

/* A short string points at the two words in which it keeps its text. Returns a bit for each. */
static unsigned find_short_string(uint64_t address, const uint64_t *words, size_t left)
{
    return left >= 4 && words[0] == address + 2 * WORD && words[1] < SHORT_STRING_BYTES ? 3 << 2
                                                                                        : 0;
}

static bool is_last_word(struct slot slot, uint64_t address)
{
    return slot.size && slot.span->has_boundary_tags && address == slot.start + slot.size - WORD &&
           address % PACKED_UNIT == 0;
}

/* A free chunk's two links stay behind when it is used again. They point at the head of a list, or
 * at a header, which is the last word of the object before. */
static bool is_old_link(const struct object_index *index, struct slot slot, uint64_t address,
                        const uint64_t *words, size_t at, size_t count)
{
    size_t other = (address + WORD * at) % PACKED_UNIT ? at - 1 : at + 1;
    return is_last_word(slot, words[at]) && other < count &&
           (ranges_find(&index->list_heads, words[other]) ||
            is_last_word(index_find(index, words[other]), words[other]));
}

/* How many words there are in the blocks at the start that hold no address in `extent`. */
__attribute__((noinline)) static size_t count_plain_data(const uint64_t *words, size_t count,
                                                         struct range extent, uint64_t untag)
{
    size_t at = 0;
    for (uint64_t width = extent.end - extent.start; at + BLOCK_WORDS <= count; at += BLOCK_WORDS) {
#pragma GCC unroll 8
        for (size_t i = 0; i < BLOCK_WORDS; i++)
            if ((words[at + i] & untag) - extent.start < width)
                return at;
    }
    return at;
}

/* The live object that ends at the address, or NONE. A pointer to an empty last member is such. */
static uint32_t find_object_before(const struct object_index *index, struct slot slot,
                                   uint64_t address)
{
    if (address % WORD ||
        (slot.size && (slot.start != address || sorted_has(&index->own, address))))
        return NONE;
    return index_find(index, address - 1).object;
}

__attribute__((flatten)) void scan_words(struct scanner *scanner, uint64_t address,
                                         const uint64_t *words, size_t count, uint32_t self)
{
    const struct object_index *index = scanner->index;
    const struct range extent = {index->extent.start, index->extent.end + 1};
    const uint64_t untag = extent.end >> TAG_SHIFT ? ADDRESS_LIMIT - 1 : (1ULL << TAG_SHIFT) - 1;
    const enum edge_strength of_an_end = scanner->has_cxx ? EDGE_DOUBTFUL : EDGE_INTERIOR;
    uint32_t last = NONE;
    unsigned ends = 0, unused = 0; /* a bit for each word from this one on */
    for (size_t i = 0; i < count; i++, ends >>= 1, unused >>= 1) {
        if ((words[i] & untag) - extent.start >= extent.end - extent.start) {
            if (i % BLOCK_WORDS == BLOCK_WORDS - 1 && !(ends | unused))
                i += count_plain_data(words + i + 1, count - i - 1, extent, untag);
            continue;
        }
        struct slot slot = index_find(index, words[i] & untag);
        enum edge_strength strength = ends & 1                 ? of_an_end
                                      : words[i] == slot.start ? EDGE_START
                                                               : EDGE_INTERIOR;
        if (strength == EDGE_INTERIOR && self != NONE &&
            is_old_link(index, slot, address, words, i, count))
            strength = EDGE_DOUBTFUL;
        if (strength == EDGE_START) {
            ends |= find_ends(scanner, words, i, count, slot.size);
            unused |= find_buffer(scanner, words + i, count - i, slot);
        }
        unused |= find_short_string(address + WORD * i, words + i, count - i);
        if (strength != EDGE_DOUBTFUL && !(ends & 1) &&
            ((unused & 1) || address + WORD * i >= scanner->slack))
            strength = EDGE_SLACK;
        if (slot.object == NONE) {
            slot.object = find_object_before(index, slot, words[i] & untag);
            strength = EDGE_DOUBTFUL;
        }
        uint32_t edge = edge_make(slot.object, MAX(strength, scanner->strongest));
        if (slot.object == NONE || slot.object == self || (edge == last && !scanner->keeps_places))
            continue;
        vec_push(&scanner->edges, last = edge);
        if (scanner->keeps_places)
            vec_push(&scanner->places, address + WORD * i);
    }
}

static void read_window(struct scanner *scanner, struct range window)
{
    scanner->window = window;
    scanner->warmed = 0;
    scanner->unread.len = 0;
    if (memory_read(&scanner->memory, window.start, scanner->buffer, window.end - window.start))
        return;
    for (uint64_t at = window.start, end; at < window.end; at = end) {
        uint64_t *words = scanner->buffer + (at - window.start) / WORD;
        end = MIN(align_up(at + 1, PAGE), window.end);
        if (memory_read(&scanner->memory, at, words, end - at))
            continue;
        memset(words, 0, end - at);
        ranges_add(&scanner->unread, (struct range){at, end});
    }
}

static void load_window(struct scanner *scanner, struct range window)
{
    read_window(scanner, window);
    const range_vec *dead = scanner->dead;
    for (size_t i = dead ? vec_rank(dead, end, window.start) : 0;
         dead && i < dead->len && dead->at[i].start < window.end; i++) {
        uint64_t start = MAX(dead->at[i].start, window.start);
        memset(scanner->buffer + (start - window.start) / WORD, 0,
               MIN(dead->at[i].end, window.end) - start);
    }
}

static void scan_in_window(struct scanner *scanner, struct range range, uint32_t self)
{
    vec_each (unread, &scanner->unread)
        if (unread->start < range.end && range.start < unread->end)
            ranges_add(&scanner->absent, (struct range){MAX(unread->start, range.start),
                                                        MIN(unread->end, range.end)});
    scan_words(scanner, range.start, scanner->buffer + (range.start - scanner->window.start) / WORD,
               (range.end - range.start) / WORD, self);
}

static struct range whole_words(struct range range)
{
    range.end = align_down(MIN(range.end, ADDRESS_LIMIT), WORD);
    return (struct range){align_up(MIN(range.start, range.end), WORD), range.end};
}

void scan_range(struct scanner *scanner, struct range range, uint32_t self)
{
    const struct memory *memory = &scanner->memory;
    range = whole_words(range);
    for (uint64_t at = range.start, end; at < range.end; at = end) {
        struct region region = memory->region_at ? memory->region_at(memory->self, at)
                                                 : (struct region){CONTENT_DATA, range.end};
        end = MAX(align_down(MIN(region.end, range.end), WORD), at + WORD);
        if (region.content == CONTENT_ABSENT)
            ranges_add(&scanner->absent, (struct range){at, end});
        if (region.content != CONTENT_DATA)
            continue;
        end = MIN(end, at + SCAN_WINDOW);
        load_window(scanner, (struct range){at, end});
        scan_in_window(scanner, scanner->window, self);
    }
}

static uint64_t end_of_python_object(struct scanner *scanner, struct slot slot)
{
    const uint64_t *words = scanner->buffer + (slot.start - scanner->window.start) / WORD;
    struct python_object object = python_recognize(scanner->python, &scanner->memory, words, slot);
    struct slot items = index_find(scanner->index, object.items);
    if (items.start == object.items && object.item_count <= items.size / WORD)
        spare_room_note(scanner->spare, items.object, BUFFER_OF_PYTHON_LIST,
                        WORD * object.item_count);
    return slot.start + (object.size ? align_up(object.size, WORD) : align_down(slot.size, WORD));
}

void scan_object(struct scanner *scanner, struct slot slot, uint64_t ahead)
{
    struct range range = whole_words((struct range){slot.start, slot.start + slot.size});
    uint32_t self = slot.object;
    scanner->size = slot.size;
    scanner->slack =
        scanner->used ? range.start + scanner->used : range.end - slot_usual_rounding(slot) + WORD;
    if (range.end - range.start > WORTH_A_LOOK_FOR_HOLES) {
        scan_range(scanner, range, self);
        return;
    }
    if (range.start < scanner->window.start || range.end > scanner->window.end)
        load_window(scanner,
                    whole_words((struct range){
                        range.start, MIN(MAX(ahead, range.end), range.start + SCAN_WINDOW)}));
    if (range.end > scanner->warmed) {
        size_t count = MIN((scanner->window.end - range.start) / WORD, MAX_WORDS_WARMED);
        index_warm(scanner->index, scanner->buffer + (range.start - scanner->window.start) / WORD,
                   count);
        scanner->warmed = range.start + WORD * count;
    }
    uint64_t end = scanner->python && range.start == slot.start
                       ? MIN(end_of_python_object(scanner, slot), range.end)
                       : range.end;
    scan_in_window(scanner, (struct range){range.start, end}, self);
    if (end == range.end)
        return;
    enum edge_strength strongest = scanner->strongest;
    scanner->strongest = EDGE_DOUBTFUL;
    scan_in_window(scanner, (struct range){end, range.end}, self);
    scanner->strongest = strongest;
}
