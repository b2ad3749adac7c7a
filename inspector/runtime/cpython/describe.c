#include "runtime/cpython/describe.h"

#include "runtime/cpython/details.h"
#include "runtime/cpython/frames.h"

/* A block may have two guards and two headers before its object. Each has two words. */
enum { PAIR_WORDS = 2, MAX_GUARDS = 2, MAX_HEADERS = 2, MAX_OBJECT_WORDS = 4 };
enum { FIRST_WORDS = PAIR_WORDS * (MAX_GUARDS + MAX_HEADERS) + MAX_OBJECT_WORDS };
/* No program is loaded below this address, so a smaller count is no pointer. */
enum { MIN_ADDRESS = 1 << 16 };
/* The table of a bare interpreter has more strings than this. */
enum { MIN_INTERNED = 200, INTERNED_CHECKED = 32 };

/* PYTHONMALLOC=debug puts the size, a letter and seven bytes of PYMEM_FORBIDDENBYTE before each
 * allocation, and does so again where one allocator passes a request on to another. */
static size_t count_guard_words(const uint64_t *words)
{
    size_t count = 0;
    while (count < PAIR_WORDS * MAX_GUARDS && words[count + 1] >> 8 == 0xfdfdfdfdfdfdfd)
        count += PAIR_WORDS;
    return count;
}

/* A free-threaded object has one count for its own thread, and one for all others. The second has
 * two flags, and a huge bias if the object's references are not all counted. */
static bool read_split_count(const struct object_reader *self, const uint64_t *words,
                             uint64_t *count)
{
    enum { FLAG_BITS = 2, BIAS_BIT = 59 };
    uint32_t local = (uint32_t)(words[self->at.local_count / WORD] >> 32);
    uint64_t shared = words[self->at.shared_count / WORD];
    int64_t sum = local + ((int64_t)shared >> FLAG_BITS);
    bool is_deferred = sum >> BIAS_BIT > 0;
    *count = local == UINT32_MAX ? COUNT_IMMORTAL : is_deferred ? 0 : (uint64_t)sum;
    /* The first word of an object with a count is its thread's id, or 0. It is never a size. */
    return (local == UINT32_MAX || is_deferred || (sum > 0 && sum <= UINT32_MAX)) &&
           (!words[0] || words[0] >= MIN_ADDRESS);
}

/* Returns false unless the words could start an object that is alive. */
static bool read_count(const struct object_reader *self, const uint64_t *words, uint64_t *count)
{
    enum { FLAGS_SHIFT = 48, MAX_FLAGS = 0x1f };
    if (is_free_threaded(self))
        return read_split_count(self, words, count);
    bool has_flags = self->at.minor >= 14 && words[0] >> FLAGS_SHIFT <= MAX_FLAGS;
    *count = has_flags ? words[0] & ((1ULL << FLAGS_SHIFT) - 1) : words[0];
    if (!*count || *count > UINT32_MAX)
        return false;
    *count = self->at.minor >= 12 && *count > INT32_MAX ? COUNT_IMMORTAL : *count;
    return true;
}

/* A buffer of references may start with some object and a class. Where a program is loaded at a low
 * address, the first of those looks like a count. */
static const struct python_class *match_object(struct object_reader *self, const uint64_t *words,
                                               uint64_t header, uint64_t room, uint64_t *count)
{
    if (room < self->at.object_bytes || !read_count(self, words, count))
        return NULL;
    const struct python_class *class = class_at(self, words[self->at.object_type / WORD]);
    /* Most strings are kept in a shorter form than their class has. */
    if (!class || class->header != header || (class->form != FORM_STR && class->basic_size > room))
        return NULL;
    bool is_pointer = !is_free_threaded(self) && words[0] >= MIN_ADDRESS && words[0] % WORD == 0 &&
                      *count != COUNT_IMMORTAL && class_of(self, words[0]);
    return is_pointer ? NULL : class;
}

static void add_part(const struct part_visitor *parts, struct object_part part)
{
    if (part.address)
        parts->part(parts->context, part);
}

static void add_keys(const struct part_visitor *parts, uint64_t holder,
                     const struct dict_table *table)
{
    add_part(parts, (struct object_part){holder, table->keys,
                                         table->entries + table->count * table->entry_bytes,
                                         table->entry_bytes == 3 * WORD ? 3 : 0});
}

/* Each interned string is both a key and a value. A program's own table of that kind is smaller. */
static void offer_as_interned(struct object_reader *self, const struct dict_table *table)
{
    if (table->count < MAX(self->interned_length, MIN_INTERNED))
        return;
    size_t found = 0;
    for (uint64_t i = 0; i < INTERNED_CHECKED; i++) {
        struct dict_entry entry = table_entry(self, table, i * table->count / INTERNED_CHECKED);
        if (entry.value && (entry.key != entry.value || !str_is_interned(self, entry.key)))
            return;
        found += entry.value != 0;
    }
    self->interned = found ? table->keys : self->interned;
    self->interned_length = found ? table->count : self->interned_length;
}

/* Shared keys are the class's. From 3.13 on, values may lie inside the instance that they are of.
 */
static void add_parts_of_dict(struct object_reader *self, const struct part_visitor *parts,
                              uint64_t object)
{
    enum { IS_EMBEDDED = 2 };
    struct dict_table table = table_of_dict(self, object);
    uint64_t values = word_at(self, object + self->at.dict_values);
    if (!values) {
        add_keys(parts, object, &table);
        offer_as_interned(self, &table);
    } else if (!self->at.values_valid || !byte_at(self, values + IS_EMBEDDED)) {
        add_part(parts, (struct object_part){object, values, table.values + WORD * table.count, 0});
    }
}

/* A block has a link, 64 items and another link. What was taken off either end stays in it. */
static void add_parts_of_deque(const struct object_reader *self, const struct part_visitor *parts,
                               uint64_t object)
{
    enum { ITEMS = 64, MAX_SPARE_BLOCKS = 16 };
    struct {
        uint64_t length, first, last, first_index, last_index, state, limit;
        uint64_t spare_count, spare[MAX_SPARE_BLOCKS]; /* from 3.11 on */
    } deque = {0};
    size_t size = self->at.minor >= 11 ? sizeof deque : 7 * WORD;
    if (!memory_read(self->source.cached, object + self->at.object_bytes, &deque, size))
        return;
    parts->stale(
        parts->context,
        (struct range){deque.first, deque.first + WORD * (1 + MIN(deque.first_index, ITEMS))});
    /* Each block points back at the one before, so a damaged list cannot lead in a circle. */
    for (uint64_t block = deque.first, holder = object; block_at(self, block).end;) {
        bool is_last = block == deque.last;
        uint64_t next = word_at(self, block + WORD * (ITEMS + 1)),
                 words = is_last ? 1 + MIN(deque.last_index + 1, ITEMS) : ITEMS + 2;
        add_part(parts,
                 (struct object_part){is_last ? object : holder, block, block + WORD * words, 0});
        if (is_last || next == deque.first || word_at(self, next) != block)
            break;
        holder = block;
        block = next;
    }
    for (uint64_t i = 0; i < MIN(deque.spare_count, MAX_SPARE_BLOCKS); i++)
        add_part(parts, (struct object_part){object, deque.spare[i], 0, 0});
    if (self->at.minor >= 11 && deque.spare_count < MAX_SPARE_BLOCKS)
        parts->stale(parts->context,
                     (struct range){object + self->at.object_bytes + WORD * (8 + deque.spare_count),
                                    object + self->at.object_bytes + sizeof deque});
}

static void add_parts_of_array(const struct object_reader *self, const struct part_visitor *parts,
                               uint64_t object)
{
    enum { OWNS_DATA = 4 };
    struct ndarray array = ndarray_at(self, object);
    add_part(parts, (struct object_part){object, array.shape, 0, 0});
    if (array.flags & OWNS_DATA)
        add_part(parts,
                 (struct object_part){object, array.data,
                                      ndarray_has_objects(self, &array) ? UINT64_MAX : 0, 0});
}

static void add_parts(struct object_reader *self, const struct python_class *class, uint64_t object,
                      const struct part_visitor *parts)
{
    const struct python_layout *at = &self->at;
    uint64_t items;
    if (class->has_managed_dict && !class->has_inline_values) {
        items = attributes_of(self, class, object).values;
        add_part(parts,
                 (struct object_part){object, items, items + WORD * class->cached_key_count, 0});
    }
    switch (class->form) {
    case FORM_LIST:
        items = word_at(self, object + at->list_items);
        add_part(parts,
                 (struct object_part){object, items, items + WORD * size_of(self, object), 0});
        break;
    case FORM_SET:
        /* The end lies before the last hash, which puts the other hashes at the stride. */
        items = word_at(self, object + at->set_table);
        add_part(parts, (struct object_part){
                            object, items,
                            items + WORD * (2 * word_at(self, object + at->set_mask) + 1), 2});
        break;
    case FORM_BYTEARRAY:
        add_part(parts,
                 (struct object_part){object, word_at(self, object + at->bytearray_data), 0, 0});
        break;
    case FORM_ARRAY:
        add_part(parts, (struct object_part){
                            object, word_at(self, object + at->object_bytes + WORD), 0, 0});
        break;
    case FORM_DICT:
        add_parts_of_dict(self, parts, object);
        break;
    case FORM_GENERATOR:
        /* Up to 3.9 a flag of one byte follows the frame, and the rest of its word is never set. */
        if (at->minor <= 9)
            parts->stale(parts->context, (struct range){object + at->generator_frame + WORD,
                                                        object + at->generator_frame + 2 * WORD});
        break;
    case FORM_DEQUE:
        add_parts_of_deque(self, parts, object);
        break;
    case FORM_NDARRAY:
        add_parts_of_array(self, parts, object);
        break;
    case FORM_TYPE: {
        struct dict_table table =
            table_of_keys(self, word_at(self, object + at->type_cached_keys), 0);
        add_keys(parts, object, &table);
        break;
    }
    case FORM_MODULE:
        vec_push(&self->modules, object);
        break;
    default:
        break;
    }
}

static uint64_t find_end(struct object_reader *self, const struct python_class *class,
                         uint64_t object, struct range block)
{
    const struct python_layout *at = &self->at;
    uint64_t frame, values;
    switch (class->form) {
    case FORM_INT:
    case FORM_FLOAT:
    case FORM_BYTES:
        if (class->is_exact)
            return object;
        break;
    case FORM_STR:
        if (class->is_exact)
            return str_end(self, object);
        break;
    case FORM_TUPLE:
        /* A struct sequence has fields beyond its length. */
        if (class->members.len)
            return block.end;
        break;
    case FORM_CODE:
        return object + (at->code_instructions ? at->code_instructions : class->basic_size);
    case FORM_FRAME:
        frame = frame_of_frame_object(self, object);
        return frame ? frame_end(self, frame) : object + at->frame_object_data;
    case FORM_GENERATOR:
        if (!at->generator_state)
            break;
        frame = frame_of_generator(self, object);
        return frame ? frame_end(self, frame) : object + at->generator_frame;
    default:
        break;
    }
    if (class->has_inline_values) {
        values = attributes_of(self, class, object).values;
        return values ? values + WORD * class->cached_key_count : object + class->basic_size;
    }
    /* An extension may ask for more than its class says, and keep references there. */
    uint64_t end = end_by_size(self, class, object);
    return block.end - end > MAX(end - block.start, 4 * WORD) / 2 ? block.end : end;
}

bool describe_block(struct object_reader *self, struct range block,
                    const struct part_visitor *parts, struct object_description *description)
{
    uint64_t words[FIRST_WORDS] = {0}, count;
    if (!memory_read(self->source.cached, block.start, words,
                     MIN(block.end - block.start, sizeof words)))
        return false;
    size_t guard = count_guard_words(words);
    for (size_t header = 0; header <= PAIR_WORDS * MAX_HEADERS; header += PAIR_WORDS) {
        uint64_t object = block.start + WORD * (guard + header);
        const struct python_class *class =
            object < block.end ? match_object(self, words + guard + header, WORD * header,
                                              block.end - object, &count)
                               : NULL;
        if (!class)
            continue;
        *description = (struct object_description){
            .kind = details_kind(self, class, object),
            .start = object,
            .end = find_end(self, class, object, block),
            .rest_is_data = class->is_exact && class->form <= FORM_STR,
            .count = count,
            .number = class->form == FORM_INT ? int_value(self, object) : 0};
        if (parts)
            add_parts(self, class, object, parts);
        return true;
    }
    return false;
}
