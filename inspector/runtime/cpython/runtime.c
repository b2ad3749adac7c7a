#include "runtime/cpython/runtime.h"

#include "base/intern.h"
#include "base/units.h"

/* These are indexes of words, and are the same from CPython 3.8 on. */
enum {
    OB_REFCNT = 0, /* PyObject */
    OB_TYPE = 1,
    OB_SIZE = 2,       /* PyVarObject */
    OB_ITEM = 3,       /* PyListObject */
    MA_KEYS = 4,       /* PyDictObject */
    UNICODE_STATE = 4, /* PyASCIIObject */
    OBJECT_WORDS = 5,  /* enough for all of the above */
    TP_NAME = 3,       /* PyTypeObject */
    TP_BASICSIZE = 4,
    TP_ITEMSIZE = 5,
    TP_FLAGS = 21,
};

/* Bits of tp_flags, which CPython spells with the prefix Py_TPFLAGS_. */
enum {
    MANAGED_WEAKREF_OR_DICT = 3 << 3,
    HEAPTYPE = 1 << 9,
    READY = 1 << 12,
    HAVE_GC = 1 << 14,
    LIST_SUBCLASS = 1 << 25,
    UNICODE_SUBCLASS = 1 << 28,
    DICT_SUBCLASS = 1 << 29,
    TYPE_SUBCLASS_BIT = 31,
};

/* Two headers may precede an object: the collector's PyGC_Head, and before that the pointers to a
 * managed dictionary and weak references. Each is this long. */
enum { HEADER_BYTES = 16, MAX_HEADERS = 2 };
/* The bits `compact` and `ascii` of a string's state say that its text follows the PyASCIIObject,
 * which has 48 bytes up to 3.11, and 40 from 3.12 on. */
enum { COMPACT_ASCII = 3 << 5, MAX_ASCII_OBJECT_BYTES = 48 };
/* These bound what damaged or unrelated memory can pass for. */
enum { MAX_BASIC_SIZE = 1 << 20, MAX_NAME_LEN = 128, MAX_CLASSES = 1 << 18 };

struct python_class {
    uint64_t basic_size; /* 0 if this is no class */
    uint64_t item_size, flags;
    const char *name, *items_name; /* null if the name cannot be read */
};

struct object_reader {
    struct image image;
    const struct memory *cached;
    struct map class_of_address;
    VEC(struct python_class) classes;
    struct intern names;
};

static void read_names(struct object_reader *self, uint64_t address, struct python_class *class)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    char text[MAX_NAME_LEN];
    AUTO_FREE char *name = memory_string(self->image.memory, address, text, sizeof text)
                               ? text_copy(text)
                               : image_text(self->image, address);
    if (!name || !*name || name[strspn(name, letters)])
        return;
    class->name = intern_take(&self->names, text_format("Python %s", name));
    class->items_name = intern_take(&self->names, text_format("Python %s items", name));
}

/* Whether the object at this address is a class: its own class is `type`, or derives from it. */
static bool is_class(const struct object_reader *self, uint64_t address)
{
    uint64_t metaclass = memory_pointer(self->cached, address + WORD * OB_TYPE);
    uint64_t flags = memory_pointer(self->cached, metaclass + WORD * TP_FLAGS);
    return flags >> TYPE_SUBCLASS_BIT == 1 && (flags & READY);
}

static struct python_class find_class(struct object_reader *self, uint64_t address)
{
    uint32_t index = map_get(&self->class_of_address, address);
    if (index != NONE)
        return vec_at(&self->classes, index);
    /* Most words that get here point at some other object, and are not worth remembering. */
    struct python_class class = {0};
    if (self->classes.len == MAX_CLASSES || !is_class(self, address))
        return class;
    uint64_t words[TP_FLAGS + 1];
    if (memory_read(self->cached, address, words, sizeof words) && (words[TP_FLAGS] & READY) &&
        words[TP_BASICSIZE] <= MAX_BASIC_SIZE) {
        class = (struct python_class){words[TP_BASICSIZE], words[TP_ITEMSIZE], words[TP_FLAGS],
                                      NULL, NULL};
        read_names(self, words[TP_NAME], &class);
    }
    *map_at(&self->class_of_address, address) = (uint32_t)self->classes.len;
    vec_push(&self->classes, class);
    return class;
}

/* A debug build puts the size, a letter and seven bytes of PYMEM_FORBIDDENBYTE before each
 * allocation, and does so again where one of its allocators passes a request on to another. */
enum { GUARD_WORDS = 2, MAX_GUARD_WORDS = 2 * GUARD_WORDS };

static size_t count_guard_words(const uint64_t words[MAX_GUARD_WORDS])
{
    size_t count = 0;
    while (count < MAX_GUARD_WORDS && words[count + 1] >> 8 == 0xfdfdfdfdfdfdfd)
        count += GUARD_WORDS;
    return count;
}

static uint64_t payload_start(struct object_reader *self, struct heap_object object)
{
    uint64_t words[MAX_GUARD_WORDS] = {0};
    if (!memory_read(self->cached, object.start, words, MIN(object.size, sizeof words)))
        return object.start;
    return object.start + WORD * count_guard_words(words);
}

static bool looks_like_object(const uint64_t *words)
{
    /* From 3.12 on, the count of an immortal object takes up to 32 bits. */
    return words[OB_REFCNT] && words[OB_REFCNT] <= UINT32_MAX && words[OB_TYPE] >= PAGE &&
           words[OB_TYPE] < ADDRESS_LIMIT && words[OB_TYPE] % WORD == 0;
}

/* Whether an object of the class can lie `header` bytes into an allocation of `size`. */
static bool class_fits(const struct python_class *class, uint64_t header, uint64_t size)
{
    uint64_t expected = (class->flags & HAVE_GC ? HEADER_BYTES : 0U) +
                        (class->flags & MANAGED_WEAKREF_OR_DICT ? HEADER_BYTES : 0U);
    /* Most strings are kept in a shorter form than their class has. */
    return class->basic_size && header == expected &&
           ((class->flags & UNICODE_SUBCLASS) || header + class->basic_size <= size);
}

/* `words` are those of the PyObject, which starts `offset` bytes into the allocation. */
static struct object_description describe_instance(const struct python_class *class,
                                                   const uint64_t *words, struct heap_object object,
                                                   uint64_t offset)
{
    struct object_description found = {.type = class->name, .items_type = class->items_name};
    if (class->flags & LIST_SUBCLASS)
        found.items = words[OB_ITEM];
    else if (class->flags & DICT_SUBCLASS)
        found.items = words[MA_KEYS];

    /* Only a built-in class of a fixed size is sure to keep nothing beyond its basic size. */
    if (class->item_size || (class->flags & HEAPTYPE))
        return found;
    if (class->flags & UNICODE_SUBCLASS) {
        if ((words[UNICODE_STATE] & COMPACT_ASCII) == COMPACT_ASCII)
            found.used = offset + MAX_ASCII_OBJECT_BYTES;
    } else if (heap_object_fits(object, offset + class->basic_size)) {
        found.used = offset + class->basic_size;
        found.knows_items_used = (class->flags & LIST_SUBCLASS) && words[OB_SIZE] < ADDRESS_LIMIT;
        found.items_used = WORD * words[OB_SIZE];
    }
    return found;
}

static bool describe(struct object_reader *self, struct heap_object object,
                     struct object_description *description)
{
    uint64_t words[MAX_GUARD_WORDS + MAX_HEADERS * HEADER_BYTES / WORD + OBJECT_WORDS] = {0};
    if (!memory_read(self->cached, object.start, words, MIN(object.size, sizeof words)))
        return false;
    uint64_t guard = MIN(WORD * count_guard_words(words), object.size), size = object.size - guard;
    for (uint64_t header = 0; header <= MAX_HEADERS * HEADER_BYTES && header + 2 * WORD <= size;
         header += HEADER_BYTES) {
        const uint64_t *instance = words + (guard + header) / WORD;
        if (!looks_like_object(instance))
            continue;
        struct python_class class = find_class(self, instance[OB_TYPE]);
        if (class_fits(&class, header, size)) {
            *description = describe_instance(&class, instance, object, guard + header);
            return true;
        }
    }
    return false;
}

static struct object_reader *open_reader(struct image image, const struct memory *cached)
{
    struct object_reader *reader = alloc_zeroed(1, sizeof *reader);
    *reader = (struct object_reader){.image = image, .cached = cached};
    return reader;
}

static void close_reader(struct object_reader *reader)
{
    map_free(&reader->class_of_address);
    vec_free(&reader->classes);
    intern_free(&reader->names);
    free(reader);
}

static bool is_present(const struct heap_scope *scope)
{
    return modules_include_python(scope->modules);
}

static const struct object_rules objects = {EVIDENCE_PYTHON, open_reader, close_reader, describe,
                                            payload_start};

const struct runtime cpython_runtime = {
    .name = "CPython", .is_present = is_present, .objects = &objects};
