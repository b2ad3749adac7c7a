#include "base/window.h"

#include <string.h>

#include "base/units.h"

static bool read_through(void *self, uint64_t address, void *buffer, size_t size)
{
    struct window *window = self;
    if (address < window->range.start || address + size > window->range.end) {
        uint64_t start = align_down(address, PAGE);
        window->range = (struct range){0};
        if (size > PAGE || !memory_read(&window->source, start, window->bytes, WINDOW_BYTES))
            return memory_read(&window->source, address, buffer, size);
        window->range = (struct range){start, start + WINDOW_BYTES};
    }
    memcpy(buffer, window->bytes + (address - window->range.start), size);
    return true;
}

static bool read_past(void *self, uint64_t address, void *buffer, size_t size)
{
    return memory_read(&((struct window *)self)->source, address, buffer, size);
}

void window_open(struct window *window, const struct memory *source)
{
    window->memory =
        (struct memory){.read = read_through, .read_shared = read_past, .self = window};
    window->source = memory_shared(source);
    window->range = (struct range){0};
}
