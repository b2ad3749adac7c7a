#include "suspects/clue.h"

#include <elf.h>

#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "symbolize/module_notes.h"
#include "unwind/names/demangle.h"

enum {
    WORDS_READ = 320, /* That covers glibc's descriptor of a thread. */
    /* Each clue costs a pass over a module's symbols. */
    MAX_TRIED = 12,
    MIN_LITERAL = 4,
    MAX_LITERAL = 60,
    MIN_IN_COMMON = 70, /* percent */
    /* Rust's vtables have a destructor, a size and an alignment before the first method. */
    WORDS_OF_TABLE = 4,
};

static struct symbol find_symbol(struct image image, struct module *module, uint64_t address)
{
    struct binary *binary = image_binary(image.scope, module);
    struct symbol symbol = {0};
    uint64_t linked = address - module->bias;
    for (unsigned table_kind = 0; binary && table_kind < SYMTAB_KINDS; table_kind++) {
        struct symtab table = binary_symtab(binary, table_kind);
        symtab_lookup(&table, 1U << STT_OBJECT | 1U << STT_FUNC, &linked, 1, &symbol);
    }
    return symbol;
}

/* Compilers number a function's static variables, and name the parts of a coroutine after it. */
static char *name_of(struct symbol symbol)
{
    AUTO_FREE char *base = text_copy_n(symbol.name, strcspn(symbol.name, "@"));
    if (!starts_with(base, "_ZN") || !strchr(base, '$'))
        base[strcspn(base, ".")] = '\0';
    return demangle(*base ? base : symbol.name);
}

char *symbol_around(struct image image, uint64_t address, uint64_t *offset, uint64_t *size)
{
    struct module *module = modules_find(image.scope->modules, address);
    struct symbol symbol = module ? find_symbol(image, module, address) : (struct symbol){0};
    if (!symbol.name)
        return NULL;
    *offset = address - module->bias - symbol.address;
    *size = symbol.size;
    return name_of(symbol);
}

/* Text in a writable segment may be the program's data, so only a read-only one counts. */
static char *read_literal(struct image image, const struct module *module, uint64_t address)
{
    const struct elf_segment *segment =
        module->has_header ? elf_header_segment(&module->header, address - module->bias) : NULL;
    char *text = segment && !(segment->access & MAY_WRITE) ? image_text(image, address) : NULL;
    size_t length = 0;
    while (text && text[length] >= ' ' && text[length] <= '~')
        length++;
    if (text && !text[length] && length >= MIN_LITERAL && length <= MAX_LITERAL)
        return text;
    alloc_free(text);
    return NULL;
}

static char *name_first_function(struct image image, uint64_t table)
{
    for (uint64_t i = 0, word; i < WORDS_OF_TABLE && image_word(image, table + WORD * i, &word);
         i++) {
        struct module *module = modules_find(image.scope->modules, word);
        struct symbol symbol = module ? find_symbol(image, module, word) : (struct symbol){0};
        if (symbol.type == STT_FUNC && symbol.address == word - module->bias &&
            !path_is_system_runtime(module->path))
            return name_of(symbol);
    }
    return NULL;
}

struct clue clue_of_address(struct image image, uint64_t address, struct intern *strings)
{
    struct module *module = modules_find(image.scope->modules, address);
    if (!module || path_is_system_runtime(module->path) || image_is_allocator(module))
        return (struct clue){0};
    struct clue clue = {.module =
                            module->is_main ? NULL : intern_copy(strings, path_base(module->path))};
    struct symbol symbol = find_symbol(image, module, address);
    char *name = NULL;
    if (symbol.name && symbol.address == address - module->bias) {
        clue.kind = symbol.type == STT_FUNC ? CLUE_FUNCTION : CLUE_GLOBAL;
        name = name_of(symbol);
    } else if (!symbol.name && (name = read_literal(image, module, address))) {
        clue.kind = CLUE_LITERAL;
    } else if (symbol.type != STT_FUNC && address % WORD == 0 &&
               (name = name_first_function(image, address))) {
        clue.kind = CLUE_TABLE;
    } else {
        clue.kind = clue.module ? CLUE_MODULE : CLUE_NONE;
    }
    clue.name = name ? intern_take(strings, name) : NULL;
    return clue;
}

struct clue clue_of_objects(struct image image, const range_vec *objects, struct intern *strings)
{
    CLEANUP(map_free) struct map counts = {0};
    AUTO_VEC u64_vec common = {0};
    vec_each (object, objects) {
        uint64_t words[WORDS_READ];
        size_t count = MIN((object->end - object->start) / WORD, WORDS_READ);
        CLEANUP(map_free) struct map seen = {0};
        if (!memory_read(image.memory, object->start, words, count * WORD))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (!words[i] || !modules_find(image.scope->modules, words[i]) ||
                !map_add(&seen, words[i]))
                continue;
            uint32_t *times = map_at(&counts, words[i]);
            *times = *times == NONE ? 1 : *times + 1;
            if (*times == (objects->len * MIN_IN_COMMON + 99) / 100)
                vec_push(&common, words[i]);
        }
    }
    struct clue best = {0};
    for (size_t i = 0; i < MIN(common.len, MAX_TRIED) && best.kind != CLUE_FUNCTION; i++) {
        struct clue clue = clue_of_address(image, common.at[i], strings);
        best = clue.kind > best.kind ? clue : best;
    }
    return best;
}
