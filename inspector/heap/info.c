#include "heap/info.h"

static void numbers_free(number_vec *numbers)
{
    vec_each (number, numbers)
        alloc_free(number->name);
    vec_free(numbers);
}

void info_free(struct info *info)
{
    vec_each (heap, &info->heaps) {
        alloc_free(heap->version);
        alloc_free(heap->layout);
        numbers_free(&heap->build);
        numbers_free(&heap->offsets);
        numbers_free(&heap->roots);
    }
    vec_each (module, &info->modules)
        alloc_free(module->symbols);
    vec_free(&info->heaps);
    vec_free(&info->modules);
    notes_free(&info->notes);
}
