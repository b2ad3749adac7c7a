#include "runtime/cpython/classes.h"

#include "base/text.h"

/* Bits of tp_flags, which CPython spells with the prefix Py_TPFLAGS_. */
enum {
    INLINE_VALUES = 1 << 2,
    MANAGED_WEAKREF = 1 << 3,
    MANAGED_DICT = 1 << 4,
    HEAPTYPE = 1 << 9,
    READY = 1 << 12,
    HAVE_GC = 1 << 14,
    TYPE_SUBCLASS_BIT = 31,
};
/* An instance may have the collector's links before it, and before those the pointers to a managed
 * dictionary and to weak references. Each header is this long. */
enum { HEADER_BYTES = 16 };
/* These bound what damaged or unrelated memory can pass for. */
enum { MAX_BASIC_SIZE = 1 << 20, MAX_NAME_LEN = 100, MAX_CLASSES = 1 << 20 };
enum { MAX_BASES = 200, MAX_MEMBERS = 1000, MAX_CACHED_KEYS = 1 << 16 };

/* A class statement makes a heap type whose name has no dot, and so cannot pass for one of these.
 */
static const struct {
    const char *name;
    enum python_form form;
} built_in[] = {
    {"int", FORM_INT},
    {"float", FORM_FLOAT},
    {"str", FORM_STR},
    {"bytes", FORM_BYTES},
    {"bytearray", FORM_BYTEARRAY},
    {"array.array", FORM_ARRAY},
    {"tuple", FORM_TUPLE},
    {"list", FORM_LIST},
    {"dict", FORM_DICT},
    {"set", FORM_SET},
    {"frozenset", FORM_SET},
    {"collections.deque", FORM_DEQUE},
    {"type", FORM_TYPE},
    {"module", FORM_MODULE},
    {"function", FORM_FUNCTION},
    {"cell", FORM_CELL},
    {"code", FORM_CODE},
    {"frame", FORM_FRAME},
    {"generator", FORM_GENERATOR},
    {"coroutine", FORM_GENERATOR},
    {"async_generator", FORM_GENERATOR},
    {"traceback", FORM_TRACEBACK},
    {"BaseException", FORM_EXCEPTION},
    {"weakref", FORM_WEAK},
    {"weakproxy", FORM_WEAK},
    {"weakcallableproxy", FORM_WEAK},
    {"weakref.ReferenceType", FORM_WEAK},
    {"weakref.ProxyType", FORM_WEAK},
    {"weakref.CallableProxyType", FORM_WEAK},
    {"functools._lru_cache_wrapper", FORM_LRU_CACHE},
    {"functools._lru_list_elem", FORM_LRU_LINK},
    {"_asyncio.Task", FORM_TASK},
    {"numpy.ndarray", FORM_NDARRAY},
};

/* Returns a new string, or null. */
static char *read_name(const struct object_reader *self, uint64_t address)
{
    char text[MAX_NAME_LEN];
    AUTO_FREE char *name = memory_string(self->source.cached, address, text, sizeof text)
                               ? text_copy(text)
                               : image_text(self->source.image, address);
    return name && *name ? text_as_utf8(name, MIN(strlen(name), MAX_NAME_LEN)) : NULL;
}

static void add_member(struct object_reader *self, struct python_class *class, uint64_t offset,
                       const char *name)
{
    if (offset >= self->at.object_bytes && offset < MAX_BASIC_SIZE &&
        class->members.len < MAX_MEMBERS)
        vec_push(&class->members, {offset, intern_take(&self->texts, text_format(".%s", name))});
}

static void add_declared_members(struct object_reader *self, struct python_class *class,
                                 uint64_t table)
{
    /* These are of PyMemberDef. */
    enum { TYPE = 8, OFFSET = 16, ENTRY_BYTES = 40, T_OBJECT = 6, T_OBJECT_EX = 16 };
    for (uint64_t i = 0; table && i < MAX_MEMBERS && word_at(self, table);
         i++, table += ENTRY_BYTES) {
        int32_t type = int_at(self, table + TYPE);
        uint64_t offset = word_at(self, table + OFFSET);
        AUTO_FREE char *name =
            type == T_OBJECT || type == T_OBJECT_EX ? read_name(self, word_at(self, table)) : NULL;
        if (name && offset != (uint64_t) class->dict_offset)
            add_member(self, class, offset, name);
    }
}

/* Python code reaches these through getters, so the class does not list them. */
static void add_hidden_members(struct object_reader *self, struct python_class *class)
{
    const struct python_layout *at = &self->at;
    const struct {
        enum python_form form;
        uint16_t offset;
        const char *name;
    } members[] = {
        {FORM_FUNCTION, at->function_code, "__code__"},
        {FORM_FUNCTION, at->function_defaults, "__defaults__"},
        {FORM_FUNCTION, at->function_keyword_defaults, "__kwdefaults__"},
        {FORM_CELL, at->object_bytes, "cell_contents"},
        {FORM_TRACEBACK, at->object_bytes, "tb_next"},
        {FORM_FRAME, at->frame_object_frame ? at->object_bytes : at->frame_previous, "f_back"},
        {FORM_EXCEPTION, at->exception_arguments, "args"},
        {FORM_EXCEPTION, at->exception_traceback, "__traceback__"},
        {FORM_EXCEPTION, at->exception_context, "__context__"},
        {FORM_EXCEPTION, at->exception_cause, "__cause__"},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (members[i].form == class->form)
            add_member(self, class, members[i].offset, members[i].name);
}

static void read_bases(struct object_reader *self, struct python_class *class, uint64_t type)
{
    const struct python_layout *at = &self->at;
    for (int depth = 0; type && depth < MAX_BASES; depth++) {
        AUTO_FREE char *name = read_name(self, word_at(self, type + at->type_name));
        bool is_native =
            name && (!(word_at(self, type + at->type_flags) & HEAPTYPE) || strchr(name, '.'));
        for (size_t i = 0; is_native && !class->form && i < COUNT_OF(built_in); i++) {
            class->form = strcmp(name, built_in[i].name) ? FORM_PLAIN : built_in[i].form;
            class->is_exact = class->form && !depth;
        }
        add_declared_members(self, class, word_at(self, type + at->type_members));
        type = word_at(self, type + at->type_base);
    }
    add_hidden_members(self, class);
}

/* The bits of `unused_words` for so many words from an offset on. */
static uint64_t words_from(int64_t offset, int64_t count)
{
    uint64_t bits = 0;
    for (int64_t word = (offset + HEADER_REACH) / (int64_t)WORD; count--; word++)
        bits |= word >= 0 && word < 64 ? 1ULL << word : 0;
    return bits;
}

static uint64_t find_unused_words(const struct object_reader *self,
                                  const struct python_class *class, int32_t weak_offset)
{
    const struct python_layout *at = &self->at;
    uint64_t unused = words_from(-HEADER_REACH, (HEADER_REACH + at->object_type) / WORD);
    /* 3.11 has two pointers for a managed dictionary, and later releases have one. */
    if (class->has_managed_dict)
        unused &= ~words_from(-(int64_t) class->header + (at->minor == 11 ? 0 : 8),
                              at->minor == 11 ? 2 : 1);
    if (weak_offset > 0)
        unused |= words_from(weak_offset, 1);
    switch (class->form) {
    case FORM_STR:
        return unused |
               words_from(at->object_bytes, (at->text_state - at->object_bytes) / WORD + 1);
    case FORM_WEAK:
        return unused | words_from(at->weak_target, 1) | words_from(at->weak_previous, 1) |
               words_from(at->weak_next, 1);
    case FORM_LRU_CACHE:
    case FORM_LRU_LINK:
        return unused | words_from(at->object_bytes, 3);
    case FORM_FRAME:
        return unused |
               (at->frame_blocks
                    ? words_from(at->frame_blocks, (at->frame_locals - at->frame_blocks) / 8)
                    : words_from(at->frame_object_data + at->frame_previous, 1));
    case FORM_GENERATOR:
        return unused |
               (at->generator_state ? words_from(at->generator_frame + at->frame_previous, 1) : 0);
    default:
        return unused;
    }
}

static bool is_container(enum python_form form)
{
    return (form >= FORM_TUPLE && form <= FORM_DEQUE) || form == FORM_LRU_CACHE;
}

static void read_class(struct object_reader *self, struct python_class *class, uint64_t type)
{
    const struct python_layout *at = &self->at;
    uint64_t flags = word_at(self, type + at->type_flags);
    bool is_managed = at->minor >= 11 && (flags & (MANAGED_DICT | MANAGED_WEAKREF));
    class->header = (flags & HAVE_GC && !is_free_threaded(self) ? HEADER_BYTES : 0U) +
                    (is_managed ? HEADER_BYTES : 0U);
    class->has_managed_dict = is_managed && (flags & MANAGED_DICT);
    class->has_inline_values = at->values_valid && (flags & INLINE_VALUES);
    class->basic_size = word_at(self, type + at->type_basic_size);
    class->item_size = MIN(word_at(self, type + at->type_item_size), MAX_BASIC_SIZE);
    class->dict_offset = class->has_managed_dict ? 0 : int_at(self, type + at->type_dict_offset);
    class->cached_keys = flags & HEAPTYPE ? word_at(self, type + at->type_cached_keys) : 0;
    if (class->cached_keys)
        class->cached_key_count =
            MIN(word_at(self, class->cached_keys + at->keys_entries), MAX_CACHED_KEYS);
    read_bases(self, class, type);

    AUTO_FREE char *name = read_name(self, word_at(self, type + at->type_name));
    const char *brief = intern_copy(&self->texts, name ? name : "object of an unknown class");
    class->kind = (struct object_kind){
        .type = intern_take(&self->texts, text_format("Python %s", brief)),
        .brief = brief,
        .shown = brief,
        .unused_words = find_unused_words(self, class, int_at(self, type + at->type_weak_offset)),
        .is_container = is_container(class->form),
        .is_telling = !class->is_exact && ((flags & HEAPTYPE) || strchr(brief, '.')),
        .has_labels = class->members.len || class->dict_offset || class->has_managed_dict ||
                      class->form == FORM_DICT || class->form == FORM_GENERATOR};
}

/* A type object's own class is `type`, or derives from it. Most words that get here point at some
 * other object, and that object's size tells so without a read. */
static bool is_type_object(const struct object_reader *self, uint64_t address)
{
    const struct python_layout *at = &self->at;
    if (address < PAGE || address % WORD)
        return false;
    struct range block = block_at(self, address);
    if (block.end && block.end - address <= at->type_flags)
        return false;
    uint64_t metaclass = word_at(self, address + at->object_type),
             flags = metaclass ? word_at(self, metaclass + at->type_flags) : 0;
    if (flags >> TYPE_SUBCLASS_BIT != 1 || !(flags & READY))
        return false;
    /* A module need not make a class ready that it only uses itself. */
    flags = word_at(self, address + at->type_flags);
    return flags <= UINT32_MAX &&
           ((flags & READY) || modules_find(self->source.image.scope->modules, address)) &&
           word_at(self, address + at->type_basic_size) - at->object_bytes <= MAX_BASIC_SIZE;
}

const struct python_class *class_at(struct object_reader *self, uint64_t address)
{
    uint32_t index = map_get(&self->class_of_address, address);
    if (index != NONE)
        return vec_at(&self->classes, index);
    if (self->classes.len == MAX_CLASSES || !is_type_object(self, address))
        return NULL;
    struct python_class *class = alloc_zeroed(1, sizeof *class);
    *map_at(&self->class_of_address, address) = (uint32_t)self->classes.len;
    vec_push(&self->classes, class);
    read_class(self, class, address);
    return class;
}

void classes_free(struct object_reader *self)
{
    vec_each (class, &self->classes) {
        vec_free(&(*class)->members);
        alloc_free(*class);
    }
    vec_free(&self->classes);
    map_free(&self->class_of_address);
}
