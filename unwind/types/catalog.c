#include "unwind/types/catalog.h"

#include "base/intern.h"
#include "base/sort.h"
#include "base/text.h"
#include "unwind/types/scopes.h"
#include "unwind/types/templates.h"

enum { MAX_NESTING = 64 };
/* This bit in a variable's key keeps offsets in the TLS block apart from addresses. */
#define THREAD_LOCAL (1ULL << 62)
#define SIZES_DIFFER UINT64_MAX

struct unit {
    Dwarf_Off offset;
    bool is_shared; /* it is in the dwz file */
};

struct indexed_die {
    uint64_t key; /* a variable's address, or the hash of a type's name */
    Dwarf_Off offset;
    uint64_t size;
    uint32_t unit;
};
typedef VEC(struct indexed_die) indexed_die_vec;

/* What one worker has found. catalog_open() merges them all into the first. */
struct worker_index {
    indexed_die_vec variables, types;
    struct map type_of_name;
    piece_vec pieces;
    uint32_t unit;
};

struct catalog {
    struct debug_info *info;
    VEC(struct unit) units;
    struct worker_index worker_index[MAX_WORKERS];
};

static bool read_address(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *address)
{
    Dwarf_Attribute indexed;
    switch (operation->atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
        *address = operation->number;
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return !dwarf_getlocation_attr(location, operation, &indexed) &&
               (!dwarf_formaddr(&indexed, address) || !dwarf_formudata(&indexed, address));
    default:
        return false;
    }
}

bool variable_locate(Dwarf_Die *variable, bool *is_thread_local, piece_vec *pieces)
{
    Dwarf_Attribute location;
    Dwarf_Block block;
    Dwarf_Op *operations;
    size_t count;
    pieces->len = 0;
    *is_thread_local = false;
    /* Reject variables on the stack or in registers by their first opcode. They are the majority,
     * and libdw keeps every expression that it has parsed. */
    if (!dwarf_attr(variable, DW_AT_location, &location) || dwarf_formblock(&location, &block) ||
        !block.length || (block.data[0] >= DW_OP_lit0 && block.data[0] <= DW_OP_bregx) ||
        dwarf_getlocation(&location, &operations, &count))
        return false;
    struct piece piece = {0};
    bool is_known = false;
    for (const Dwarf_Op *each = operations; each < operations + count; each++) {
        if (each->atom == DW_OP_piece) {
            piece.size = each->number;
            if (is_known && piece.size)
                vec_push(pieces, piece);
            piece = (struct piece){.offset = piece.offset + piece.size};
            is_known = false;
        } else if (each->atom == DW_OP_form_tls_address ||
                   each->atom == DW_OP_GNU_push_tls_address) {
            *is_thread_local = true;
        } else if (each->atom == DW_OP_plus_uconst) {
            piece.address += each->number;
        } else {
            is_known = read_address(&location, each, &piece.address);
        }
    }
    if (is_known)
        vec_push(pieces, piece);
    return pieces->len;
}

static void add_variable(struct worker_index *found, Dwarf_Die *die)
{
    bool is_thread_local;
    variable_locate(die, &is_thread_local, &found->pieces);
    vec_each (piece, &found->pieces)
        if (piece->address < ADDRESS_LIMIT && (piece->address || is_thread_local))
            vec_push(&found->variables, {piece->address | (is_thread_local ? THREAD_LOCAL : 0),
                                         dwarf_dieoffset(die), 0, found->unit});
}

/* The definition in the earliest unit wins, so that the result does not depend on which worker read
 * it. */
static void add_type(struct worker_index *found, struct indexed_die type)
{
    uint32_t *index = map_at(&found->type_of_name, type.key);
    if (*index == NONE) {
        *index = (uint32_t)found->types.len;
        vec_push(&found->types, type);
    }
    struct indexed_die *known = &vec_at(&found->types, *index);
    uint64_t size = known->size == type.size ? type.size : SIZES_DIFFER;
    *known = type.unit < known->unit ? type : *known;
    known->size = size;
}

static uint64_t hash_in(uint64_t scope, const char *name, size_t length)
{
    return scope * 31 + hash_bytes(name, length);
}

static void read_function(struct worker_index *found, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die die;
    for (bool more = depth < MAX_NESTING && !dwarf_child(scope, &die); more;
         more = !dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_variable)
            add_variable(found, &die);
        else if (dwarf_tag(&die) == DW_TAG_lexical_block)
            read_function(found, &die, depth + 1);
    }
}

/* Indexes the children of `scope`, whose qualified name has this `hash`. The classes of the
 * standard library are not entered: they are most of the DWARF, and no program forward-declares
 * what is inside them. */
static void read_scope(struct worker_index *found, Dwarf_Die *scope, uint64_t hash,
                       bool is_standard, unsigned depth)
{
    Dwarf_Die die;
    bool is_class = tag_is_aggregate(dwarf_tag(scope));
    for (bool more = depth < MAX_NESTING && !dwarf_child(scope, &die); more;
         more = !dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_alias =
            !is_standard && !is_class && (tag == DW_TAG_typedef || tag == DW_TAG_base_type);
        if (tag == DW_TAG_variable)
            add_variable(found, &die);
        if (tag == DW_TAG_subprogram && !is_class && !dwarf_hasattr(&die, DW_AT_declaration))
            read_function(found, &die, depth + 1);
        if (tag != DW_TAG_namespace && !tag_is_aggregate(tag) && !is_alias)
            continue;
        const char *name = dwarf_diename(&die);
        if (!name && tag != DW_TAG_namespace)
            continue;
        name = name ? name : ANONYMOUS_NAMESPACE;
        uint64_t own = hash_in(hash, name, strlen(name)) + template_fingerprint(&die);
        uint64_t size = is_alias ? 0 : die_number(&die, DW_AT_byte_size, SIZES_DIFFER);
        if (size != SIZES_DIFFER)
            add_type(found, (struct indexed_die){own + is_alias, dwarf_dieoffset(&die), size,
                                                 found->unit});
        if (tag == DW_TAG_namespace || (!is_standard && !is_alias))
            read_scope(found, &die, own,
                       is_standard || !strcmp(name, "std") || !strcmp(name, "__gnu_cxx"),
                       depth + 1);
    }
}

static bool open_unit(const struct catalog *catalog, uint32_t number, size_t worker,
                      Dwarf_Die *content)
{
    Dwarf_Die die;
    struct unit unit = vec_at(&catalog->units, number);
    Dwarf *dwarf = debug_info_reader(catalog->info, worker);
    return dwarf_offdie(unit.is_shared ? catalog->info->readers[worker].shared_dwarf : dwarf,
                        unit.offset, &die) &&
           unit_content(catalog->info, worker, &die, content);
}

static void read_unit(void *context, size_t number, size_t worker)
{
    struct catalog *catalog = context;
    Dwarf_Die content;
    catalog->worker_index[worker].unit = (uint32_t)number;
    if (open_unit(catalog, (uint32_t)number, worker, &content))
        read_scope(&catalog->worker_index[worker], &content, 0, false, 0);
}

static void list_units(struct catalog *catalog, Dwarf *dwarf, bool is_shared)
{
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
        if (unit.addr)
            vec_push(&catalog->units, {dwarf_dieoffset(&unit), is_shared});
}

static int by_key(const void *left, const void *right)
{
    const struct indexed_die *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(b->unit, a->unit);
}

static void worker_index_free(struct worker_index *found)
{
    vec_free(&found->variables);
    vec_free(&found->types);
    vec_free(&found->pieces);
    map_free(&found->type_of_name);
}

struct catalog *catalog_open(struct debug_info *info)
{
    struct catalog *catalog = alloc_zeroed(1, sizeof *catalog);
    struct worker_index *all = catalog->worker_index;
    catalog->info = info;
    list_units(catalog, debug_info_reader(info, 0), false);
    list_units(catalog, info->readers[0].shared_dwarf, true);
    parallel_for(catalog->units.len, read_unit, catalog);
    for (struct worker_index *found = all + 1; found < all + MAX_WORKERS; found++) {
        vec_append(&all->variables, found->variables.at, found->variables.len);
        vec_each (type, &found->types)
            add_type(all, *type);
        worker_index_free(found);
    }
    vec_sort(&all->variables, by_key);
    return catalog;
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog)
        return;
    worker_index_free(catalog->worker_index);
    vec_free(&catalog->units);
    alloc_free(catalog);
}

static bool open_indexed_die(const struct catalog *catalog, const struct indexed_die *indexed_die,
                             Dwarf_Die *die)
{
    Dwarf_Die unit;
    return open_unit(catalog, indexed_die->unit, 0, &unit) &&
           dwarf_offdie(dwarf_cu_getdwarf(unit.cu), indexed_die->offset, die);
}

bool catalog_find_type(struct catalog *catalog, struct type_key key, Dwarf_Die *found)
{
    const char *name = key.name;
    const struct worker_index *all = catalog->worker_index;
    uint64_t hash = 0;
    for (size_t length; (length = scopes_first_part(name)); name += length + (name[length] ? 2 : 0))
        hash = hash_in(hash, name, length);
    uint32_t index = map_get(&all->type_of_name, hash + key.arguments);
    if (index == NONE && key.may_be_alias)
        index = map_get(&all->type_of_name, hash + 1);
    return index != NONE && vec_at(&all->types, index).size != SIZES_DIFFER &&
           open_indexed_die(catalog, &all->types.at[index], found);
}

bool catalog_next_variable(struct catalog *catalog, uint64_t address, bool is_thread_local,
                           size_t *position, Dwarf_Die *found)
{
    const indexed_die_vec *variables = &catalog->worker_index->variables;
    uint64_t key = address | (is_thread_local ? THREAD_LOCAL : 0);
    size_t rank = vec_rank(variables, key, key);
    return ++*position <= rank && !((variables->at[rank - *position].key ^ key) & THREAD_LOCAL) &&
           open_indexed_die(catalog, &variables->at[rank - *position], found);
}
