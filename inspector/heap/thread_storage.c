#include "heap/thread_storage.h"

struct tls_place storage_of_module(const struct heap_scope *scope, const struct memory *memory,
                                   const struct module *module)
{
    const struct elf_header *header = &module->header;
    if (!module->has_header)
        return (struct tls_place){0};
    if (module->is_main)
        return thread_tls_of_program(scope->target->machine, header);
    struct range image = {module->bias + header->tls.start, module->bias + header->tls.end};
    bool is_musl = false;
    vec_each (each, &scope->modules->list)
        is_musl |= path_is_musl(each->path);
    vec_each (main, &scope->modules->list)
        if (main->is_main && main->has_header && main->header.dynamic)
            return link_map_find_tls(memory, main->bias + main->header.dynamic, module->bias, image,
                                     is_musl);
    return (struct tls_place){0};
}
