/* The names of classes, from their vtables. In the Itanium ABI, an object points just past two
 * words of its vtable: the distance to the top of the object, and a pointer to the std::type_info.
 * That record has a vtable of its own, and then the mangled name. None of this needs DWARF. */
#include "base/text.h"
#include "base/units.h"
#include "runtime/cxx/cxx.h"
#include "unwind/names/demangle.h"
#include "unwind/names/type_names.h"

/* The search for a vtable's symbol goes back this far, over the offsets of virtual bases. */
enum { MAX_VTABLE_PREFIX = 256 };
/* A control block starts with its vtable and two counts, of 32 bits in libstdc++ and 64 in libc++.
 */
enum { GNU_HEADER = 16, LLVM_HEADER = 24 };

/* The symbols serve code that was built without RTTI. */
struct vtable_reader {
    struct image image;
    struct map listed_modules;
    struct map named_vtables; /* from an address to an index into `symbols` */
    name_vec symbols;
};

static const struct {
    const char *name;
    enum dynamic_role role;
    uint8_t header;
} control_blocks[] = {
    {"std::_Sp_counted_ptr_inplace<", DYNAMIC_BLOCK_WITH_OBJECT, GNU_HEADER},
    {"std::_Sp_counted_ptr<", DYNAMIC_BLOCK_WITH_POINTER, GNU_HEADER},
    {"std::_Sp_counted_deleter<", DYNAMIC_OTHER_BLOCK, GNU_HEADER},
    {"std::__1::__shared_ptr_emplace<", DYNAMIC_BLOCK_WITH_OBJECT, LLVM_HEADER},
    {"std::__1::__shared_ptr_pointer<", DYNAMIC_OTHER_BLOCK, LLVM_HEADER},
};

static void list_symbols(struct vtable_reader *self, struct module *module)
{
    struct binary *binary = image_binary(self->image.scope, module);
    for (unsigned table_kind = 0; binary && table_kind < SYMTAB_KINDS; table_kind++) {
        struct symtab table = binary_symtab(binary, table_kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);) {
            if (!starts_with(symbol.name, "_ZTV"))
                continue;
            /* The linker may have merged the vtables of several classes. */
            uint32_t *known = map_at(&self->named_vtables, module->bias + symbol.address);
            const char *name = symbol.name + strlen("_ZTV");
            if (*known == NONE) {
                *known = (uint32_t)self->symbols.len;
                vec_push(&self->symbols, name);
            } else if (strcmp(vec_at(&self->symbols, *known), name) != 0) {
                self->symbols.at[*known] = "";
            }
        }
    }
}

/* A new string, or null. The offsets of virtual bases come before a vtable's two usual words. */
static char *name_by_symbol(struct vtable_reader *self, struct module *module, uint64_t vtable)
{
    if (map_add(&self->listed_modules, module->range.start))
        list_symbols(self, module);
    uint64_t word = 0;
    for (uint64_t at = vtable - 2 * WORD; vtable - at < MAX_VTABLE_PREFIX; at -= WORD) {
        uint32_t symbol = map_get(&self->named_vtables, at);
        if (!image_word(self->image, at, &word) || modules_find(self->image.scope->modules, word))
            break;
        if (symbol != NONE)
            return text_copy(vec_at(&self->symbols, symbol));
    }
    return NULL;
}

/* A new string, or null unless this is the vtable at the very start of an object. */
static char *read_name(struct vtable_reader *self, uint64_t vtable)
{
    struct module *module = modules_find(self->image.scope->modules, vtable);
    uint64_t to_top, record, name, own_vtable;
    if (!module || !image_word(self->image, vtable - 2 * WORD, &to_top) || to_top ||
        !image_word(self->image, vtable - WORD, &record))
        return NULL;
    AUTO_FREE char *mangled = NULL;
    if (!record)
        mangled = name_by_symbol(self, module, vtable);
    else if (image_word(self->image, record, &own_vtable) && own_vtable % WORD == 0 &&
             (!own_vtable || modules_find(self->image.scope->modules, own_vtable)) &&
             image_word(self->image, record + WORD, &name))
        mangled = image_text(self->image, name % ADDRESS_LIMIT);
    /* A star marks a type that is local to its file. A class's name starts with none of the
     * letters that stand for built-in types. */
    const char *start = mangled ? mangled + (*mangled == '*') : "";
    return *start && strchr("123456789NSZ", *start) ? demangle_type(start) : NULL;
}

static bool describe(struct vtable_reader *self, uint64_t vtable,
                     struct vtable_description *description)
{
    char *name = read_name(self, vtable), *object = NULL;
    if (!name)
        return false;
    *description = (struct vtable_description){.own_name = name};
    for (size_t i = 0; !object && i < COUNT_OF(control_blocks); i++) {
        if (starts_with(name, control_blocks[i].name))
            object = type_name_first_argument(name);
        if (object) {
            description->role = control_blocks[i].role;
            description->header = control_blocks[i].header;
        }
    }
    if (!object)
        object = text_copy(name);
    if (description->role >= DYNAMIC_BLOCK_WITH_POINTER && ends_with(object, "*"))
        object[strlen(object) - 1] = '\0';
    if (ends_with(object, " const"))
        object[strlen(object) - strlen(" const")] = '\0';
    description->object_name = object;
    return true;
}

static struct vtable_reader *open_reader(struct image image)
{
    struct vtable_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->image = image;
    return reader;
}

static void close_reader(struct vtable_reader *reader)
{
    map_free(&reader->listed_modules);
    map_free(&reader->named_vtables);
    vec_free(&reader->symbols);
    alloc_free(reader);
}

/* libc++'s __shared_owners_ counts from -1, and libstdc++'s _M_use_count from 0. */
static bool is_expired(uint64_t header, uint64_t counts)
{
    return header == LLVM_HEADER ? counts == UINT64_MAX : !(uint32_t)counts;
}

/* All the owners together count as one in libstdc++'s _M_weak_count, and libc++'s
 * __shared_weak_owners_ starts one lower. */
static uint64_t count_weak_pointers(const struct memory *memory, uint64_t address, uint64_t header)
{
    if (header == LLVM_HEADER)
        return memory_pointer(memory, address + 2 * WORD);
    return MAX(memory_pointer(memory, address + WORD) >> 32, 1) - 1;
}

static char *name_control_block(const char *object_name)
{
    return text_format("std::shared_ptr<%s> control block", object_name);
}

const struct vtable_rules cxx_vtables = {open_reader, close_reader,        describe,
                                         is_expired,  count_weak_pointers, name_control_block};
