#include "graph/python.h"

/* In words, and the same from 3.8 on. An object starts with its count of references and its type.
 */
enum {
    TYPE = 1,
    LENGTH = 2,
    LIST_ITEMS = 3,
    DICTIONARY_KEYS = 4,
    TEXT_STATE = 4,
    BASIC_SIZE = 4,
    ITEM_SIZE = 5,
    NAME = 3,
    FLAGS = PYTHON_FLAGS_OFFSET / 8,
    COLLECTORS_HEADER = 2
};
enum {
    HAS_WORDS_BEFORE = 3 << 3, /* for its dictionary and its weak references */
    MADE_AT_RUN_TIME = 1 << 9,
    IS_READY = 1 << 12,
    IS_COLLECTED = 1 << 14,
    IS_LIST = 1 << 25,
    IS_TEXT = 1 << 28,
    IS_DICTIONARY = 1 << 29,
    CLASS_BIT = 31
};
enum {
    COMPACT_ASCII = 3 << 5,
    ASCII_HEADER_BYTES = 48,
    MAX_REFERENCES = 1 << 20,
    MAX_TYPES = 1 << 16
};

bool python_is_class_of_classes(uint64_t flags)
{
    return flags >> CLASS_BIT == 1 && (flags & IS_READY);
}

struct python_type python_read_type(const struct memory *memory, uint64_t address)
{
    uint64_t words[FLAGS + 1];
    if (!memory_read(memory, address, words, sizeof words) || !(words[FLAGS] & IS_READY) ||
        words[BASIC_SIZE] > MAX_REFERENCES ||
        !python_is_class_of_classes(memory_pointer(memory, words[TYPE] + PYTHON_FLAGS_OFFSET)))
        return (struct python_type){0};
    return (struct python_type){words[BASIC_SIZE], words[ITEM_SIZE], words[FLAGS], words[NAME]};
}

uint64_t python_items_offset(struct python_type type)
{
    return type.flags & IS_LIST         ? 8 * LIST_ITEMS
           : type.flags & IS_DICTIONARY ? 8 * DICTIONARY_KEYS
                                        : 0;
}

bool python_fits(struct python_type type, uint64_t header, uint64_t slot_size)
{
    uint64_t expected =
        (type.flags & IS_COLLECTED ? 16U : 0) + (type.flags & HAS_WORDS_BEFORE ? 16U : 0);
    /* Text is mostly kept in a shorter form than its type has. */
    return header == expected && ((type.flags & IS_TEXT) || header + type.size <= slot_size);
}

static struct python_type read_built_in_type(const struct memory *memory, uint64_t address)
{
    struct python_type type = python_read_type(memory, address);
    return type.item_size || (type.flags & MADE_AT_RUN_TIME) ? (struct python_type){0} : type;
}

static struct python_type find_type(struct python_types *types, const struct memory *memory,
                                    uint64_t address)
{
    uint32_t index = map_get(&types->index, address);
    if (index == NONE && types->list.len < MAX_TYPES) {
        index = *map_at(&types->index, address) = (uint32_t)types->list.len;
        vec_push(&types->list, read_built_in_type(memory, address));
    }
    return index == NONE ? (struct python_type){0} : vec_at(&types->list, index);
}

struct python_object python_recognize(struct python_types *types, const struct memory *memory,
                                      const uint64_t *words, struct slot slot)
{
    for (size_t header = 0; header <= COLLECTORS_HEADER && 8 * (header + TYPE) < slot.size;
         header += COLLECTORS_HEADER) {
        const uint64_t *object = words + header;
        if (!object[0] || object[0] >= MAX_REFERENCES || object[TYPE] < MAX_REFERENCES ||
            object[TYPE] >= ADDRESS_LIMIT || object[TYPE] % 8)
            continue;
        struct python_type type = find_type(types, memory, object[TYPE]);
        if (!type.size || !header != !(type.flags & IS_COLLECTED))
            continue;
        if (type.flags & IS_TEXT)
            return (struct python_object){.size = slot.size >= ASCII_HEADER_BYTES &&
                                                          (object[TEXT_STATE] & COMPACT_ASCII) ==
                                                              COMPACT_ASCII
                                                      ? ASCII_HEADER_BYTES
                                                      : 0};
        if (!slot_fits(slot, 8 * header + type.size))
            continue;
        bool is_list = (type.flags & IS_LIST) && type.size > 8 * LIST_ITEMS + 8;
        return (struct python_object){8 * header + type.size, is_list ? object[LIST_ITEMS] : 0,
                                      is_list ? object[LENGTH] : 0};
    }
    return (struct python_object){0};
}

void python_types_free(struct python_types *types)
{
    map_free(&types->index);
    vec_free(&types->list);
}
