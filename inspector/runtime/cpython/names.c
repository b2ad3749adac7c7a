#include "runtime/cpython/names.h"

#include "base/text.h"
#include "runtime/cpython/frames.h"
#include "runtime/cpython/free_lists.h"

/* With more entries than these, a table of attributes or of globals is used as a container. */
enum { MAX_ATTRIBUTES = 4096, MAX_GLOBALS = 1 << 16, MAX_CELLS = 4096 };

struct labelling {
    struct object_reader *reader;
    const struct label_visitor *visitor;
};

static void label(const struct labelling *self, uint64_t target, const char *text)
{
    if (target && text)
        self->visitor->label(self->visitor->context, target, text);
}

static bool fold(const struct labelling *self, uint64_t target)
{
    return target && self->visitor->fold(self->visitor->context, target);
}

static uint64_t cell_contents(const struct object_reader *reader, uint64_t cell)
{
    return word_at(reader, cell + reader->at.object_bytes);
}

/* A variable that a closure shares lies in a cell. */
static void label_variable(void *context, const char *text, uint64_t address, uint64_t value)
{
    const struct labelling *self = context;
    (void)address;
    bool is_cell = has_form(self->reader, value, FORM_CELL) && fold(self, value);
    label(self, is_cell ? cell_contents(self->reader, value) : value, text);
}

static void label_attributes(const struct labelling *self, struct dict_table table)
{
    for (uint64_t i = 0; i < table.count; i++) {
        struct dict_entry entry = table_entry(self->reader, &table, i);
        if (entry.value)
            label(self, entry.value, label_of(self->reader, entry.key));
        if (!table.values)
            label(self, entry.key, LABEL_OF_KEY);
    }
}

static void label_keys(const struct labelling *self, struct dict_table table)
{
    for (uint64_t i = 0; !table.values && i < table.count; i++)
        label(self, table_entry(self->reader, &table, i).key, LABEL_OF_KEY);
}

static void label_closure(struct labelling *self, uint64_t function)
{
    struct object_reader *reader = self->reader;
    uint64_t cells = word_at(reader, function + reader->at.function_closure),
             code = word_at(reader, function + reader->at.function_code),
             count = tuple_length(reader, cells);
    if (count > MAX_CELLS || !fold(self, cells))
        return;
    for (uint64_t i = 0; i < count; i++)
        label_variable(self, code_free_label(reader, code, i, count), 0,
                       tuple_item(reader, cells, i));
}

/* A cache with a limit has a link between its dictionary and each result. */
static void label_lru_cache(const struct labelling *self, uint64_t object)
{
    uint64_t dict = lru_cache_dict(self->reader, object);
    if (!fold(self, dict))
        return;
    struct dict_table table = table_of_dict(self->reader, dict);
    for (uint64_t i = 0; i < table.count; i++) {
        uint64_t value = table_entry(self->reader, &table, i).value;
        if (!has_form(self->reader, value, FORM_LRU_LINK))
            break;
        fold(self, value);
    }
    label_keys(self, table);
}

static void label_instance(const struct labelling *self, const struct python_class *class,
                           uint64_t object)
{
    struct object_reader *reader = self->reader;
    struct attributes attributes = attributes_of(reader, class, object);
    struct dict_table table = table_of_dict(reader, attributes.dict);
    if (table.count <= MAX_ATTRIBUTES && fold(self, attributes.dict))
        label_attributes(self, table);
    else
        label(self, attributes.dict, ".__dict__");
    if (attributes.values)
        label_attributes(self, table_of_keys(reader, class->cached_keys, attributes.values));
    vec_each (member, &class->members)
        label(self, word_at(reader, object + member->offset), member->label);
    if (class->kind.is_telling)
        label(self, word_at(reader, object + reader->at.object_type), ".__class__");
}

void names_list_labels(struct object_reader *reader, uint64_t object,
                       const struct label_visitor *visitor)
{
    struct labelling self = {reader, visitor};
    const struct python_class *class = class_of(reader, object);
    uint64_t frame = 0;
    if (!class)
        return;
    if (class->form == FORM_DICT)
        label_keys(&self, table_of_dict(reader, object));
    else if (class->form == FORM_FUNCTION)
        label_closure(&self, object);
    else if (class->form == FORM_LRU_CACHE)
        label_lru_cache(&self, object);
    else if (class->form == FORM_FRAME)
        frame = frame_of_frame_object(reader, object);
    else if (class->form == FORM_GENERATOR)
        frame = frame_of_generator(reader, object);
    /* Up to 3.10, a generator's frame is an object of its own. */
    if (frame && (class->form == FORM_FRAME || reader->at.generator_state || fold(&self, frame)))
        frame_each_local(reader, frame, label_variable, &self);
    label_instance(&self, class, object);
}

/* A class or a function has a home, and any other name for it is only an import. */
static bool is_import(struct object_reader *reader, uint64_t value, uint64_t globals,
                      const char *module)
{
    const struct python_class *class = class_of(reader, value);
    if (!class ||
        (class->form != FORM_FUNCTION && class->form != FORM_TYPE && class->form != FORM_LRU_CACHE))
        return false;
    if (class->form == FORM_FUNCTION)
        return word_at(reader, value + reader->at.function_globals) != globals;
    const char *home =
        name_of(reader, dict_find(reader, attributes_of(reader, class, value).dict, "__module__"));
    return home && strcmp(home, module) != 0;
}

/* A package exports again what its modules define, and the main program imports from all. So of the
 * names for one object, that in the module with the longest name is the likeliest to be its own. */
static void list_globals(struct object_reader *reader, uint64_t module,
                         const struct variable_visitor *visitor)
{
    enum { RANK_OF_DEFINITION = 1000 };
    uint64_t globals = word_at(reader, module + reader->at.module_dict);
    const char *prefix = name_of(reader, dict_find(reader, globals, "__name__"));
    struct dict_table table = table_of_dict(reader, globals);
    if (!prefix || table.count > MAX_GLOBALS)
        return;
    visitor->scope(visitor->context, table.keys);
    visitor->variable(visitor->context,
                      (struct runtime_variable){prefix, NULL, 0, module, NONE, 0});
    for (uint64_t i = 0; i < table.count; i++) {
        struct dict_entry entry = table_entry(reader, &table, i);
        const char *text = entry.value ? label_of(reader, entry.key) : NULL;
        if (!text || has_form(reader, entry.value, FORM_MODULE) || !strcmp(text, ".__builtins__"))
            continue;
        AUTO_FREE char *name = text_format("%s%s", prefix, text);
        uint32_t rank = (strcmp(prefix, "__main__") ? (uint32_t)strlen(prefix) : 0) +
                        (is_import(reader, entry.value, globals, prefix) ? 0U : RANK_OF_DEFINITION);
        visitor->variable(visitor->context, (struct runtime_variable){name, NULL, entry.address,
                                                                      entry.value, NONE, rank});
    }
}

struct frame_listing {
    struct object_reader *reader;
    const struct variable_visitor *visitor;
    const char *function;
    uint32_t thread;
};

static void list_local(void *context, const char *text, uint64_t address, uint64_t value)
{
    const struct frame_listing *self = context;
    struct runtime_variable variable = {
        text ? text + 1 : NULL, self->function, address, value, self->thread, 0};
    self->visitor->variable(self->visitor->context, variable);
    if (!text || !has_form(self->reader, value, FORM_CELL))
        return;
    variable.address = value + self->reader->at.object_bytes;
    variable.value = cell_contents(self->reader, value);
    self->visitor->variable(self->visitor->context, variable);
}

void names_list_variables(struct object_reader *reader, const struct variable_visitor *visitor,
                          note_vec *notes)
{
    vec_each (module, &reader->modules)
        list_globals(reader, *module, visitor);
    AUTO_VEC running_frame_vec frames = frames_running(reader);
    vec_each (each, &frames) {
        struct frame_listing listing = {reader, visitor, frame_function(reader, each->frame),
                                        each->thread};
        if (listing.function)
            frame_each_temporary(reader, each->frame,
                                 frame_each_local(reader, each->frame, list_local, &listing),
                                 list_local, &listing);
    }
    free_lists_find_stale(reader, visitor);
    if (reader->interned)
        visitor->weak_table(visitor->context, reader->interned);
    if (!reader->modules.len && word_at(reader, reader->runtime + reader->at.runtime_interpreters))
        notes_add(notes, NOTE_RUNTIME_UNREAD,
                  "Python's objects are in no heap that can be read, so its allocator has been "
                  "replaced; start the program without PYTHONMALLOC, or with PYTHONMALLOC=malloc");
}
