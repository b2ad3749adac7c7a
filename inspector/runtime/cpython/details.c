#include "runtime/cpython/details.h"

#include "base/text.h"
#include "runtime/cpython/frames.h"

/* Beyond MAX_DETAILS, objects go by their classes alone. */
enum { MAX_DETAILS = 1 << 17, MAX_RANK = 8, MAX_AWAITS = 64, MAX_TASK_BYTES = 256 };

/* It is compared by its hash, so it has no padding. The texts are the reader's. */
struct detail {
    const struct python_class *class;
    const char *name, *other;
    uint64_t rank, shape[MAX_RANK];
};

struct ndarray ndarray_at(const struct object_reader *self, uint64_t object)
{
    struct ndarray array;
    return memory_read(self->source.cached, object + self->at.object_bytes, &array, sizeof array)
               ? array
               : (struct ndarray){0};
}

/* After its header and its scalar class, a dtype has its kind as a letter. */
bool ndarray_has_objects(const struct object_reader *self, const struct ndarray *array)
{
    char kind = (char)byte_at(self, array->dtype + self->at.object_bytes + WORD);
    return !kind || !strchr("biufcmMSU", kind);
}

static const char *after_last_dot(const char *name)
{
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

static void read_array(struct object_reader *self, uint64_t object, struct detail *detail)
{
    struct ndarray array = ndarray_at(self, object);
    const struct python_class *scalar =
        class_at(self, word_at(self, array.dtype + self->at.object_bytes));
    if (!scalar || (uint32_t)array.rank > MAX_RANK)
        return;
    detail->name = after_last_dot(scalar->kind.brief);
    for (; detail->rank < (uint32_t)array.rank; detail->rank++)
        detail->shape[detail->rank] = word_at(self, array.shape + WORD * detail->rank);
}

static const char *generator_name(struct object_reader *self, uint64_t generator)
{
    return name_of(self, word_at(self, generator + self->at.generator_name));
}

/* The place of the coroutine in a task differs among releases, but no other field has one. */
static void read_task(struct object_reader *self, uint64_t object, struct detail *detail)
{
    uint64_t end = object + MIN(detail->class->basic_size, MAX_TASK_BYTES), coroutine = 0;
    for (uint64_t at = object + self->at.object_bytes; at < end && !coroutine; at += WORD)
        if (block_at(self, word_at(self, at)).end &&
            has_form(self, word_at(self, at), FORM_GENERATOR))
            coroutine = word_at(self, at);
    detail->name = coroutine ? generator_name(self, coroutine) : NULL;
    for (int depth = 0; coroutine && depth < MAX_AWAITS; depth++) {
        coroutine = generator_awaits(self, coroutine);
        if (!has_form(self, coroutine, FORM_GENERATOR))
            break;
        detail->other = generator_name(self, coroutine);
    }
    if (coroutine && !detail->other)
        detail->other = "a future";
}

static void read_detail(struct object_reader *self, uint64_t object, struct detail *detail)
{
    const struct python_class *class = detail->class, *own;
    switch (class->form) {
    case FORM_TYPE:
        own = class_at(self, object);
        detail->name = own ? own->kind.brief : NULL;
        break;
    case FORM_MODULE:
    case FORM_LRU_CACHE:
        detail->name =
            name_of(self, dict_find(self, attributes_of(self, class, object).dict,
                                    class->form == FORM_MODULE ? "__name__" : "__qualname__"));
        break;
    case FORM_FUNCTION:
        detail->name = name_of(self, word_at(self, object + self->at.function_name));
        break;
    case FORM_GENERATOR:
        detail->name = generator_name(self, object);
        break;
    case FORM_FRAME:
        detail->name = frame_function(self, frame_of_frame_object(self, object));
        break;
    case FORM_TASK:
        read_task(self, object, detail);
        break;
    default:
        read_array(self, object, detail);
    }
}

static char *write_detail(const struct detail *detail)
{
    const char *brief = detail->class->kind.brief;
    switch (detail->class->form) {
    case FORM_TYPE:
        return text_format("class %s", detail->name);
    case FORM_FRAME:
        return text_format("frame of %s", detail->name);
    case FORM_LRU_CACHE:
        return text_format("lru_cache(%s)", detail->name);
    case FORM_TASK:
        return text_format("%s(%s%s%s)", after_last_dot(brief), detail->name,
                           detail->other ? ", awaiting " : "", detail->other ? detail->other : "");
    case FORM_NDARRAY: {
        char *text = text_format("%s(%s", after_last_dot(brief), detail->name);
        for (uint64_t i = 0; i < detail->rank; i++)
            text_append(&text, i ? "x" : ", ", "%llu", (unsigned long long)detail->shape[i]);
        text_append(&text, "", ")");
        return text;
    }
    default:
        return text_format("%s %s", brief, detail->name);
    }
}

const struct object_kind *details_kind(struct object_reader *self, const struct python_class *class,
                                       uint64_t object)
{
    const unsigned detailed = 1 << FORM_TYPE | 1 << FORM_MODULE | 1 << FORM_FUNCTION |
                              1 << FORM_FRAME | 1 << FORM_GENERATOR | 1 << FORM_LRU_CACHE |
                              1 << FORM_TASK | 1 << FORM_NDARRAY;
    if (!(detailed >> class->form & 1))
        return &class->kind;
    struct detail detail = {.class = class};
    read_detail(self, object, &detail);
    uint64_t key = hash_bytes(&detail, sizeof detail);
    uint32_t index = map_get(&self->kind_of_detail, key);
    if (index != NONE)
        return vec_at(&self->detailed_kinds, index);
    if (!detail.name || self->detailed_kinds.len == MAX_DETAILS)
        return &class->kind;
    struct object_kind *kind = alloc_zeroed(1, sizeof *kind);
    *kind = class->kind;
    kind->shown = intern_take(&self->texts, write_detail(&detail));
    kind->is_telling = true;
    *map_at(&self->kind_of_detail, key) = (uint32_t)self->detailed_kinds.len;
    vec_push(&self->detailed_kinds, kind);
    return kind;
}

void details_free(struct object_reader *self)
{
    vec_each (kind, &self->detailed_kinds)
        alloc_free(*kind);
    vec_free(&self->detailed_kinds);
    map_free(&self->kind_of_detail);
}
