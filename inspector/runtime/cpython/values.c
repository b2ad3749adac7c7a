#include "runtime/cpython/values.h"

#include <ctype.h>

#include "base/text.h"

enum { MAX_NAME_LEN = 100, MAX_LITERAL_LEN = 60, MAX_LABELS = 1 << 20, ENTRIES_SEARCHED = 32 };

struct str_state {
    unsigned width; /* The bytes of one character. */
    bool is_interned, is_compact, is_ascii;
};

static struct str_state state_of(const struct object_reader *self, uint64_t object)
{
    uint64_t bits = word_at(self, object + self->at.text_state);
    /* From 3.14 on, a free-threaded build gives the first field a whole byte. */
    uint64_t rest = bits >> (is_free_threaded(self) && self->at.minor >= 14 ? 8 : 2);
    return (struct str_state){rest & 7, bits & 3, rest & 8, rest & 16};
}

char *str_text(struct object_reader *self, uint64_t object, size_t max)
{
    if (!has_form(self, object, FORM_STR))
        return NULL;
    const struct python_layout *at = &self->at;
    struct str_state state = state_of(self, object);
    if (state.width != 1 && state.width != 2 && state.width != 4)
        return NULL;
    uint64_t length = MIN(size_of(self, object), max),
             data = !state.is_compact
                        ? word_at(self, object + at->compact_bytes)
                        : object + (state.is_ascii ? at->ascii_bytes : at->compact_bytes);
    char *text = alloc_zeroed(4 * length + 1, 1), *end = text;
    for (uint64_t i = 0; i < length; i++) {
        uint32_t character =
            (uint32_t)int_at(self, data + i * state.width) & UINT32_MAX >> (32 - 8 * state.width);
        bool is_valid = character && character <= 0x10ffff && character >> 11 != 0xd800 >> 11;
        end += utf8_put(end, is_valid ? character : 0xfffd);
    }
    return text;
}

/* A string may point to a copy of its text in another encoding. */
uint64_t str_end(const struct object_reader *self, uint64_t object)
{
    struct str_state state = state_of(self, object);
    return object + (!state.is_compact ? self->at.compact_bytes + WORD
                     : state.is_ascii  ? self->at.ascii_bytes
                                       : self->at.compact_bytes);
}

bool str_is_interned(struct object_reader *self, uint64_t object)
{
    return has_form(self, object, FORM_STR) && state_of(self, object).is_interned;
}

static bool is_identifier(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < 0x80 && *at != '_' && !isalnum(*at))
            return false;
    return *text && !isdigit((unsigned char)*text);
}

/* Returns a dot and the string. The dot is a question mark unless the string is a name in code. */
static const char *marked_text(struct object_reader *self, uint64_t object)
{
    uint32_t index = map_get(&self->label_of_name, object);
    if (index != NONE)
        return intern_get(&self->texts, index);
    AUTO_FREE char *text =
        self->label_of_name.len < MAX_LABELS ? str_text(self, object, MAX_NAME_LEN) : NULL;
    if (!text)
        return NULL;
    AUTO_FREE char *marked =
        text_format("%c%s", str_is_interned(self, object) && is_identifier(text) ? '.' : '?', text);
    return intern_get(&self->texts,
                      *map_at(&self->label_of_name, object) = intern_text(&self->texts, marked));
}

const char *label_of(struct object_reader *self, uint64_t name)
{
    bool is_known = map_get(&self->label_of_name, name) != NONE;
    const char *marked = is_known || str_is_interned(self, name) ? marked_text(self, name) : NULL;
    return marked && *marked == '.' ? marked : NULL;
}

const char *name_of(struct object_reader *self, uint64_t name)
{
    const char *marked = marked_text(self, name);
    return marked ? marked + 1 : NULL;
}

uint64_t tuple_length(struct object_reader *self, uint64_t object)
{
    return has_form(self, object, FORM_TUPLE) ? size_of(self, object) : 0;
}

struct dict_table table_of_keys(struct object_reader *self, uint64_t keys, uint64_t values)
{
    const struct python_layout *at = &self->at;
    struct range block = block_at(self, keys);
    if (!block.end)
        return (struct dict_table){0};
    uint64_t index_bytes, slots = word_at(self, keys + at->keys_size);
    if (at->keys_kind)
        index_bytes = 1ULL << byte_at(self, keys + at->keys_index_shift) % 64;
    else
        index_bytes = slots << ((slots > UINT8_MAX) + (slots > UINT16_MAX) + (slots > UINT32_MAX));
    /* From 3.11 on, a table whose keys are all strings has no hashes. */
    bool has_hashes = !at->keys_kind || !byte_at(self, keys + at->keys_kind);
    struct dict_table table = {keys, keys + at->keys_indices + index_bytes, values,
                               word_at(self, keys + at->keys_entries), WORD * (2U + has_hashes)};
    if (index_bytes > block.end - keys || table.entries > block.end ||
        table.count > (block.end - table.entries) / table.entry_bytes)
        return (struct dict_table){0};
    return table;
}

struct dict_table table_of_dict(struct object_reader *self, uint64_t dict)
{
    if (!has_form(self, dict, FORM_DICT))
        return (struct dict_table){0};
    uint64_t values = word_at(self, dict + self->at.dict_values);
    return table_of_keys(self, word_at(self, dict + self->at.dict_keys),
                         values ? values + self->at.values_items : 0);
}

struct dict_entry table_entry(const struct object_reader *self, const struct dict_table *table,
                              uint64_t index)
{
    uint64_t end = table->entries + (index + 1) * table->entry_bytes,
             address = table->values ? table->values + WORD * index : end - WORD;
    return (struct dict_entry){word_at(self, end - 2 * WORD), word_at(self, address), address};
}

uint64_t dict_find(struct object_reader *self, uint64_t dict, const char *name)
{
    struct dict_table table = table_of_dict(self, dict);
    for (uint64_t i = 0; i < MIN(table.count, ENTRIES_SEARCHED); i++) {
        struct dict_entry entry = table_entry(self, &table, i);
        const char *label = entry.value ? label_of(self, entry.key) : NULL;
        if (label && !strcmp(label + 1, name))
            return entry.value;
    }
    return 0;
}

uint64_t end_by_size(const struct object_reader *self, const struct python_class *class,
                     uint64_t object)
{
    /* The size of an int has the int's sign. */
    uint64_t size = class->item_size ? size_of(self, object) : 0,
             items = MIN(MIN(size, -size), UINT32_MAX);
    return align_up(object + class->basic_size + items * class->item_size, WORD);
}

struct attributes attributes_of(const struct object_reader *self, const struct python_class *class,
                                uint64_t object)
{
    const struct python_layout *at = &self->at;
    if (class->dict_offset) {
        uint64_t origin = class->dict_offset > 0 ? object : end_by_size(self, class, object);
        return (struct attributes){word_at(self, origin + (uint64_t) class->dict_offset), 0};
    }
    if (!class->has_managed_dict)
        return (struct attributes){0};
    uint64_t header = object - class->header, dict = word_at(self, header + WORD),
             inline_values = object + class->basic_size;
    if (at->minor == 11)
        return (struct attributes){dict, word_at(self, header)};
    /* 3.12 has one word for both, which is odd for values. */
    if (dict & 1)
        return (struct attributes){0, dict + 1};
    bool has_values = class->has_inline_values && byte_at(self, inline_values + at->values_valid);
    return (struct attributes){dict, has_values ? inline_values + at->values_items : 0};
}

uint64_t lru_cache_dict(const struct object_reader *self, uint64_t object)
{
    enum { AFTER_HEADER = 56 };
    return word_at(self, object + self->at.object_bytes + AFTER_HEADER);
}

uint64_t values_length(struct object_reader *self, uint64_t object)
{
    const struct python_class *class = class_of(self, object);
    switch (class ? class->form : FORM_PLAIN) {
    case FORM_TUPLE:
    case FORM_LIST:
    case FORM_DEQUE:
        return size_of(self, object);
    case FORM_DICT:
        return word_at(self, object + self->at.dict_used);
    case FORM_SET:
        return word_at(self, object + self->at.set_used);
    case FORM_LRU_CACHE:
        return word_at(self, lru_cache_dict(self, object) + self->at.dict_used);
    default:
        return 0;
    }
}

uint64_t int_value(const struct object_reader *self, uint64_t object)
{
    enum { DIGIT_BITS = 30, TAG_BITS = 3, SIGN_BITS = 3 };
    uint64_t size = size_of(self, object),
             digits = word_at(self, object + self->at.object_bytes + WORD);
    /* From 3.12 on, the number of digits lies above a tag. */
    if (self->at.minor >= 12)
        size = size & SIGN_BITS ? 0 : size >> TAG_BITS;
    return size == 1   ? (uint32_t)digits
           : size == 2 ? (uint32_t)digits | digits >> 32 << DIGIT_BITS
                       : 0;
}

char *values_text(struct object_reader *self, uint64_t object)
{
    char *text = str_text(self, object, MAX_LITERAL_LEN);
    if (text && size_of(self, object) > MAX_LITERAL_LEN)
        text_append(&text, "", "...");
    return text;
}

static char *write_literal(struct object_reader *self, uint64_t object)
{
    uint64_t number = has_form(self, object, FORM_INT) ? int_value(self, object) : 0;
    if (number)
        return text_format("%llu", (unsigned long long)number);
    AUTO_FREE char *text = values_text(self, object);
    return text ? text_format("'%s'", text) : NULL;
}

char *values_key_of(struct object_reader *self, uint64_t object, uint64_t value)
{
    struct dict_table table = table_of_dict(self, object);
    for (uint64_t i = 0; i < table.count; i++)
        if (table_entry(self, &table, i).value == value)
            return write_literal(self, table_entry(self, &table, i).key);
    return NULL;
}
