#include "unwind/types/type_table.h"

#include "base/text.h"
#include "unwind/dwarf/unit_index.h"
#include "unwind/types/catalog.h"
#include "unwind/types/scopes.h"
#include "unwind/types/templates.h"
#include "unwind/types/type_record.h"

/* The limits bound our memory if the DWARF is damaged. Variables may overlap, so the nearest
 * NEIGHBOURS_TRIED below an address are tried. */
enum { MAX_TYPES = 1 << 22, NEIGHBOURS_TRIED = 8, MAX_NAME_LEN = 16 << 10 };
#define MAX_TYPE_SIZE (1ULL << 40)

struct source {
    struct debug_info *info;
    struct catalog *catalog;
};

struct type_table {
    VEC(struct record *) records; /* void comes first */
    struct map record_of_entry;
    VEC(struct source) sources;
    struct scopes scopes;
};

static struct record *add_record(struct type_table *table, struct record model)
{
    struct record *record = alloc_zeroed(1, sizeof *record);
    *record = model;
    record->table = table;
    record->type.number = (uint32_t)table->records.len;
    vec_push(&table->records, record);
    return record;
}

struct type_table *type_table_open(void)
{
    struct type_table *table = alloc_zeroed(1, sizeof *table);
    add_record(table, (struct record){.name = text_copy("void"), .has_members = true});
    return table;
}

void type_table_close(struct type_table **table)
{
    struct type_table *self = *table;
    if (!self)
        return;
    vec_each (record, &self->records) {
        alloc_free((*record)->name);
        vec_free(&(*record)->members);
        alloc_free(*record);
    }
    vec_each (source, &self->sources)
        catalog_close(source->catalog);
    vec_free(&self->records);
    vec_free(&self->sources);
    map_free(&self->record_of_entry);
    scopes_free(&self->scopes);
    alloc_free(self);
    *table = NULL;
}

static struct catalog *catalog_of(struct type_table *table, struct debug_info *info)
{
    vec_each (source, &table->sources)
        if (source->info == info)
            return source->catalog;
    vec_push(&table->sources, {info, catalog_open(info)});
    return vec_last(&table->sources)->catalog;
}

/* Replaces a declaration by its definition, from its own binary or else from another. */
static void find_definition(struct record *model)
{
    struct type_table *table = model->table;
    const char *own = dwarf_diename(&model->die);
    AUTO_FREE char *name = own ? scopes_qualify(&table->scopes, &model->die, own) : NULL;
    struct type_key key = {name, template_fingerprint(&model->die), false};
    if (!name || catalog_find_type(catalog_of(table, model->info), key, &model->die))
        return;
    vec_each (source, &table->sources) {
        if (!catalog_find_type(source->catalog, key, &model->die))
            continue;
        model->info = source->info;
        return;
    }
}

static bool strip_qualifiers(struct record *model)
{
    for (unsigned depth = 0; depth < MAX_NESTING; depth++) {
        int tag = dwarf_tag(&model->die);
        bool is_wrapper = tag == DW_TAG_typedef || tag == DW_TAG_const_type ||
                          tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
                          tag == DW_TAG_atomic_type;
        if (!is_wrapper && !dwarf_hasattr(&model->die, DW_AT_signature))
            return true;
        if (tag == DW_TAG_typedef)
            model->alias = model->die;
        if (!die_follow(&model->die, is_wrapper ? DW_AT_type : DW_AT_signature, &model->die))
            return false;
    }
    return false;
}

static enum type_form form_of(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    if (tag_is_aggregate(tag))
        return !dwarf_hasattr(die, DW_AT_byte_size) ? TYPE_OPAQUE
               : tag == DW_TAG_union_type           ? TYPE_UNION
                                                    : TYPE_STRUCT;
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type)
        return TYPE_POINTER;
    if (tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type)
        return tag == DW_TAG_array_type ? TYPE_ARRAY : TYPE_FUNCTION;
    uint64_t encoding = tag == DW_TAG_base_type ? die_number(die, DW_AT_encoding, 0) : 0;
    return encoding == DW_ATE_float                                             ? TYPE_FLOAT
           : encoding == DW_ATE_signed                                          ? TYPE_SIGNED
           : encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char ? TYPE_CHARACTER
                                                                                : TYPE_UNSIGNED;
}

static uint64_t count_elements(Dwarf_Die *array)
{
    Dwarf_Die die;
    uint64_t count = 1;
    for (bool more = !dwarf_child(array, &die); more; more = !dwarf_siblingof(&die, &die))
        if (__builtin_mul_overflow(
                count,
                die_number(&die, DW_AT_count, die_number(&die, DW_AT_upper_bound, UINT64_MAX) + 1),
                &count))
            return 0;
    return count;
}

static struct record *record_of(struct type_table *table, struct debug_info *info, Dwarf_Die *die,
                                unsigned depth)
{
    struct record model = {.table = table, .info = info, .die = *die};
    if (depth > MAX_NESTING || table->records.len > MAX_TYPES || !strip_qualifiers(&model))
        return vec_at(&table->records, 0);
    uintptr_t key = (uintptr_t)model.die.addr;
    uint32_t known = map_get(&table->record_of_entry, key);
    if (known == NONE && form_of(&model.die) == TYPE_OPAQUE) {
        find_definition(&model);
        known = map_get(&table->record_of_entry, (uintptr_t)model.die.addr);
    }
    if (known != NONE)
        return vec_at(&table->records, *map_at(&table->record_of_entry, key) = known);
    struct type *type = &model.type;
    type->form = form_of(&model.die);
    type->size = type->form == TYPE_POINTER ? 8 : die_number(&model.die, DW_AT_byte_size, 0);
    if (type->form == TYPE_ARRAY) {
        model.target = record_follow(table, info, &model.die, depth + 1);
        type->count = count_elements(&model.die);
        if (__builtin_mul_overflow(type->count, model.target->type.size, &type->size))
            type->size = UINT64_MAX;
    }
    if (type->size > MAX_TYPE_SIZE)
        *type = (struct type){TYPE_OPAQUE, 0, 0, 0};
    struct record *record = add_record(table, model);
    *map_at(&table->record_of_entry, key) = record->type.number;
    *map_at(&table->record_of_entry, (uintptr_t)model.die.addr) = record->type.number;
    return record;
}

struct record *record_follow(struct type_table *table, struct debug_info *info, Dwarf_Die *owner,
                             unsigned depth)
{
    Dwarf_Die die;
    return die_follow(owner, DW_AT_type, &die) ? record_of(table, info, &die, depth)
                                               : vec_at(&table->records, 0);
}

const struct type *type_numbered(const struct type_table *table, uint32_t number)
{
    return &vec_at(&table->records, number)->type;
}

const struct type *type_of_entry(struct type_table *table, struct debug_info *info,
                                 struct debug_entry variable)
{
    return &record_follow(table, info, &(Dwarf_Die){.addr = variable.bytes, .cu = variable.unit}, 0)
                ->type;
}

const struct type *type_named(struct type_table *table, struct debug_info *info, const char *name)
{
    Dwarf_Die die;
    return catalog_find_type(catalog_of(table, info), (struct type_key){name, 0, true}, &die)
               ? &record_of(table, info, &die, 0)->type
               : NULL;
}

const struct type *type_of_variable(struct type_table *table, struct debug_info *info,
                                    uint64_t address, bool is_thread_local, piece_vec *pieces)
{
    Dwarf_Die die;
    struct catalog *catalog = catalog_of(table, info);
    for (size_t position = 0;
         position < NEIGHBOURS_TRIED &&
         catalog_next_variable(catalog, address, is_thread_local, &position, &die);) {
        const struct type *type = &record_follow(table, info, &die, 0)->type;
        /* The size of a class that is only declared is unknown. Allow it three words, since a
         * caller may still know the class by its name. */
        uint64_t size = type->form == TYPE_OPAQUE ? 3 * sizeof(uint64_t) : type->size;
        variable_locate(&die, &(bool){false}, pieces);
        vec_each (piece, pieces)
            if (address - piece->address < (piece->size ? piece->size : size))
                return type;
    }
    return NULL;
}

const struct type *type_of_class(struct type_table *table, struct debug_info *info,
                                 const char *name, uint64_t method)
{
    const struct unit_range *range = unit_index_find(info, method);
    Dwarf_Die unit, content, die;
    return range && unit_entry(info, 0, range->unit, &unit) &&
                   unit_content(info, 0, &unit, &content) &&
                   scopes_find_class(&table->scopes, &content, name, &die)
               ? &record_of(table, info, &die, 0)->type
               : NULL;
}

/* The compiler may merge the vtables of types that behave alike. */
const struct type *type_of_rust_vtable(struct type_table *table, struct debug_info *info,
                                       uint64_t vtable)
{
    const struct type *found = NULL;
    AUTO_VEC piece_vec pieces = {0};
    Dwarf_Die die;
    for (size_t position = 0;
         catalog_next_variable(catalog_of(table, info), vtable, false, &position, &die) &&
         variable_locate(&die, &(bool){false}, &pieces) && vec_at(&pieces, 0).address == vtable;) {
        if (!die_follow(&die, DW_AT_type, &die) || !die_follow(&die, DW_AT_containing_type, &die))
            continue;
        const struct type *type = &record_of(table, info, &die, 0)->type;
        if (found && strcmp(type_name(found), type_name(type)) != 0)
            return NULL;
        found = type;
    }
    return found;
}

const struct type *type_target(const struct type *type)
{
    struct record *record = (struct record *)type;
    if (!record->target)
        record->target =
            type->number ? record_follow(record->table, record->info, &record->die, 0) : record;
    return &record->target->type;
}

static const char *name_within(struct record *record, unsigned depth)
{
    if (record->name || depth > MAX_NESTING)
        return record->name ? record->name : "...";
    const struct type *type = &record->type;
    const char *own = dwarf_diename(&record->die);
    Dwarf_Die *named = own ? &record->die : &record->alias;
    bool is_derived = type->form == TYPE_POINTER || type->form == TYPE_ARRAY;
    AUTO_FREE char *name = NULL;
    if (is_derived && !own) {
        const char *inner = name_within((struct record *)type_target(type), depth + 1);
        name = type->form == TYPE_POINTER
                   ? text_format("%s*", inner)
                   : text_format("%s[%llu]", inner, (unsigned long long)type->count);
    } else if (is_derived || dwarf_tag(&record->die) == DW_TAG_base_type) {
        name = text_copy(own ? own : "(unnamed)");
    } else if (named->addr && dwarf_diename(named)) {
        name = scopes_qualify(&record->table->scopes, named,
                              scopes_own_name(&record->table->scopes, named));
    } else {
        name = text_copy(type->form == TYPE_FUNCTION ? "(function)" : "(unnamed)");
    }
    return record->name = record->name ? record->name : text_copy_n(name, MAX_NAME_LEN);
}

const char *type_name(const struct type *type)
{
    return name_within((struct record *)type, 0);
}
