#include "graph/scan.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/units.h"

/* Unless the heap itself lies higher, the bits from TAG_SHIFT up are taken for a tag. */
enum { TAG_SHIFT = 48 };
/* A reference to a described object may have a tag in its low bits. */
enum { MAX_LOW_TAG = 3 };
/* A larger object may be mostly pages that were never written, which need not be read. */
enum { WORTH_A_LOOK_FOR_HOLES = 64 << 10 };
/* Data without pointers is skipped a cache line at a time. */
enum { BLOCK_WORDS = 8 };

void scanner_open(struct scanner *scanner, const struct object_index *index,
                  const struct memory *memory, const struct runtime_set *runtimes)
{
    *scanner = (struct scanner){.index = index,
                                .runtimes = runtimes,
                                .memory = memory_shared(memory),
                                .slack = UINT64_MAX,
                                .buffer = alloc_zeroed(SCAN_WINDOW, 1)};
}

void scanner_close(struct scanner *scanner)
{
    alloc_free(scanner->buffer);
    vec_free(&scanner->edges);
    vec_free(&scanner->places);
    vec_free(&scanner->absent);
    vec_free(&scanner->unread);
}

/* Whether one of the two words after a pointer could be an end or a size of the pointer's target.
 */
static bool may_describe_target(const uint64_t *word, size_t after, struct slot target)
{
    return (after >= 1 && word[1] - target.start <= target.size) ||
           (after >= 2 && (word[2] - target.start <= target.size || word[2] - 1 < target.size));
}

/* Asks the runtimes what container the words look like, and records a buffer that they find. */
static struct word_pattern match_words(const struct scanner *scanner,
                                       struct pointer_context pointer, uint32_t target)
{
    struct word_pattern pattern = scanner->runtimes->match_words(&pointer);
    if (pattern.content && scanner->hints && target != NONE &&
        pattern.used < UINT32_MAX / BUFFER_CONTENTS)
        atomic_store_explicit(&scanner->hints[target],
                              (uint32_t)pattern.used * BUFFER_CONTENTS + pattern.content,
                              memory_order_relaxed);
    return pattern;
}

/* Whether the address is that of a boundary tag, which overlaps the last word of this slot. */
static bool is_last_word(struct slot slot, uint64_t address)
{
    return slot.size && slot.span->has_boundary_tags && address == slot.start + slot.size - WORD &&
           address % PACKED_UNIT == 0;
}

/* A free chunk's two links stay behind when the chunk is used again. Each points at the head of a
 * list, or at a boundary tag. One such word may be chance, so both words of the pair must look so.
 */
static bool is_old_link(const struct object_index *index, struct slot slot, uint64_t address,
                        const uint64_t *words, size_t at, size_t count)
{
    size_t other = (address + WORD * at) % PACKED_UNIT ? at - 1 : at + 1;
    return is_last_word(slot, words[at]) && other < count &&
           (ranges_find(&index->list_heads, words[other]) ||
            is_last_word(index_find(index, words[other]), words[other]));
}

static bool is_printable(uint64_t byte)
{
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t';
}

/* The end of a text may look like an address, with the zeros after it or with the rest of an old
 * pointer that it was written over. It shows in the word before, which is all text. */
static bool ends_a_text(const uint64_t *words, size_t at)
{
    uint64_t word = words[at];
    if (!at || !is_printable(word & UINT8_MAX))
        return false;
    for (int i = 0; i < WORD; i++)
        if (!is_printable(words[at - 1] >> 8 * i & UINT8_MAX))
            return false;
    while (is_printable(word & UINT8_MAX))
        word >>= 8;
    return !(word & UINT8_MAX);
}

/* A library may put a size before each block, as SQLite does, so that none of its pointers leads to
 * a start. Among an interpreter's many numbers and texts, some point into such a structure by
 * chance. They must not come before the library's own pointers. */
static bool is_past_header(uint64_t word, struct slot slot)
{
    return word - slot.start == WORD || word - slot.start == 2 * WORD;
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

/* Returns the live object that ends at the address, or NONE. A pointer to an empty last member
 * points there. */
static uint32_t find_object_before(const struct object_index *index, struct slot slot,
                                   uint64_t address)
{
    if ((address % WORD && !index->exact_sizes) ||
        (slot.size && (slot.start != address || sorted_has(&index->own, address))))
        return NONE;
    return index_find(index, address - 1).object;
}

static uint64_t address_mask(const struct object_index *index)
{
    return (index->extent.end + 1) >> TAG_SHIFT ? ADDRESS_LIMIT - 1 : (1ULL << TAG_SHIFT) - 1;
}

bool scan_may_point_into(const struct object_index *index, uint64_t word)
{
    return (word & address_mask(index)) - index->extent.start <=
           index->extent.end - index->extent.start;
}

uint32_t scan_object_at(const struct object_index *index, uint64_t word)
{
    return index_find(index, word & address_mask(index)).object;
}

/* Returns how many of the words it has warmed. */
__attribute__((noinline)) static size_t warm(const struct object_index *index,
                                             const uint64_t *words, size_t count)
{
    index_warm(index, words, count = MIN(count, MAX_WORDS_WARMED));
    return count;
}

/* This is the innermost loop of the whole graph: it sees every word of the heap. */
__attribute__((flatten)) void scan_words(struct scanner *scanner, uint64_t address,
                                         const uint64_t *words, size_t count, uint32_t self)
{
    const struct object_index *index = scanner->index;
    const struct range extent = {index->extent.start, index->extent.end + 1};
    const uint64_t untag = address_mask(index);
    /* In a process without the runtime of the patterns, words may look like a container by chance.
     */
    const enum edge_strength of_an_end =
        scanner->runtimes->trusts_patterns ? EDGE_DOUBTFUL : EDGE_INTERIOR;
    uint32_t last = NONE;
    /* Short runs of words are warmed along with their neighbours, by scan_object. */
    size_t warmed = count > MAX_WORDS_WARMED ? 0 : count;
    unsigned ends = 0, unused = 0; /* as in struct word_pattern, from this word on */
    for (size_t i = 0; i < count; i++, ends >>= 1, unused >>= 1) {
        if ((words[i] & untag) - extent.start >= extent.end - extent.start) {
            if (i % BLOCK_WORDS == BLOCK_WORDS - 1 && !(ends | unused))
                i += count_plain_data(words + i + 1, count - i - 1, extent, untag);
            continue;
        }
        if (i >= warmed)
            warmed = i + warm(index, words + i, count - i);
        struct slot slot = index_find(index, words[i] & untag);
        uint8_t entry = index->entries && slot.object != NONE ? index->entries[slot.object] : 0;
        /* What points into the header of a described object is one of its collector's links. */
        if (entry && (words[i] & untag) < slot.start + entry - 1)
            continue;
        bool is_whole =
            entry ? words[i] - (slot.start + entry - 1) <= MAX_LOW_TAG : words[i] == slot.start;
        enum edge_strength strength = ends & 1 ? of_an_end : is_whole ? EDGE_START : EDGE_INTERIOR;
        if (strength == EDGE_INTERIOR && self != NONE && !scanner->is_exact &&
            (is_old_link(index, slot, address, words, i, count) || ends_a_text(words, i)))
            strength = EDGE_DOUBTFUL;
        bool is_at_start = strength == EDGE_START && !entry;
        if (((is_at_start && may_describe_target(words + i, count - i - 1, slot)) ||
             words[i] - (address + WORD * i) <= MAX_SELF_DISTANCE) &&
            !scanner->is_exact) {
            struct pointer_context pointer = {
                words + i,     i,
                count - i - 1, address + WORD * i,
                scanner->size, {slot.start, is_at_start ? slot.size : 0, slot_rounding(slot)}};
            struct word_pattern pattern = match_words(scanner, pointer, slot.object);
            ends |= pattern.ends;
            unused |= pattern.unused;
        }
        /* Native memory points to described objects that it does not own, as an interpreter's
         * caches do. */
        bool is_borrowed = entry && is_whole && self != NONE && !scanner->is_exact;
        /* Among an interpreter's texts and numbers, a word is no better for being left over. */
        bool may_be_left_over =
            ((unused & 1) || address + WORD * i >= scanner->slack) && (is_whole || !index->entries);
        if (strength != EDGE_DOUBTFUL && !(ends & 1) &&
            (may_be_left_over || is_borrowed ||
             (index->entries && !entry && is_past_header(words[i], slot))))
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

/* Words that are proved stale are zeroed in the buffer, so that the scan need not know of them. */
static void load_window(struct scanner *scanner, struct range window)
{
    read_window(scanner, window);
    if (scanner->guessed_stale)
        scanner->next_guess = vec_rank(scanner->guessed_stale, end, window.start);
    const range_vec *proved = scanner->proved_stale;
    if (!proved)
        return;
    for (size_t i = vec_rank(proved, end, window.start);
         i < proved->len && proved->at[i].start < window.end; i++) {
        uint64_t start = MAX(proved->at[i].start, window.start);
        memset(scanner->buffer + (start - window.start) / WORD, 0,
               MIN(proved->at[i].end, window.end) - start);
    }
}

static void scan_buffered(struct scanner *scanner, struct range range, uint32_t self)
{
    scan_words(scanner, range.start, scanner->buffer + (range.start - scanner->window.start) / WORD,
               (range.end - range.start) / WORD, self);
}

/* A stale copy of a container says nothing of its buffer, so it leaves no hint. */
static void scan_guessed_stale(struct scanner *scanner, struct range range, uint32_t self)
{
    enum edge_strength strongest = scanner->strongest;
    buffer_hint *hints = scanner->hints;
    scanner->strongest = EDGE_DOUBTFUL;
    scanner->hints = NULL;
    scan_buffered(scanner, range, self);
    scanner->strongest = strongest;
    scanner->hints = hints;
}

static void scan_in_window(struct scanner *scanner, struct range range, uint32_t self)
{
    vec_each (unread, &scanner->unread)
        if (unread->start < range.end && range.start < unread->end)
            ranges_add(&scanner->absent, (struct range){MAX(unread->start, range.start),
                                                        MIN(unread->end, range.end)});
    const range_vec *guessed = scanner->guessed_stale;
    for (; guessed && scanner->next_guess < guessed->len; scanner->next_guess++) {
        struct range guess = guessed->at[scanner->next_guess];
        if (guess.start >= range.end)
            break;
        if (guess.end <= range.start)
            continue;
        struct range stale = {MAX(guess.start, range.start), MIN(guess.end, range.end)};
        scan_buffered(scanner, (struct range){range.start, stale.start}, self);
        scan_guessed_stale(scanner, stale, self);
        range.start = stale.end;
        if (guess.end > range.end)
            break;
    }
    scan_buffered(scanner, range, self);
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

/* Their edges are weak, so that an object goes to what points at it for certain. */
static void scan_later_words(struct scanner *scanner, struct range range, uint32_t self)
{
    const word_vec *words = scanner->later_words;
    enum edge_strength strongest = scanner->strongest;
    scanner->strongest = MAX(strongest, EDGE_INTERIOR);
    for (size_t i = vec_rank(words, address, range.start - 1);
         i < words->len && words->at[i].address < range.end; i++)
        scan_words(scanner, words->at[i].address, &words->at[i].value, 1, self);
    scanner->strongest = strongest;
}

void scan_object(struct scanner *scanner, const struct slot *slot, uint64_t ahead)
{
    struct range range = whole_words((struct range){slot->start, slot->start + slot->size});
    uint32_t self = slot->object;
    scanner->size = slot->size;
    scanner->slack =
        scanner->used ? range.start + scanner->used : range.end - slot_usual_rounding(*slot) + WORD;
    if (scanner->later_words)
        scan_later_words(scanner, range, self);
    if (range.end - range.start > WORTH_A_LOOK_FOR_HOLES) {
        scan_range(scanner, range, self);
        return;
    }
    if (range.start < scanner->window.start || range.end > scanner->window.end)
        load_window(scanner,
                    whole_words((struct range){
                        range.start, MIN(MAX(ahead, range.end), range.start + SCAN_WINDOW)}));
    if (range.end > scanner->warmed)
        scanner->warmed =
            range.start +
            WORD * warm(scanner->index,
                        scanner->buffer + (range.start - scanner->window.start) / WORD,
                        (scanner->window.end - range.start) / WORD);
    if (scanner->unread.len || scanner->guessed_stale)
        scan_in_window(scanner, range, self);
    else
        scan_buffered(scanner, range, self);
}
