#include "output/format.h"

#include <assert.h>

#include "base/text.h"

/* The rows are in the order of enum format_id. */
static const struct format formats[] = {
    {FORMAT_PPROF, true, "pprof", ".pb.gz", NULL, pprof_write},
    {FORMAT_TEXT, false, "text", ".txt", NULL, text_write},
    {FORMAT_JSON, false, "json", ".json", NULL, json_write},
    {FORMAT_FOLDED, false, "folded", ".folded", NULL, folded_write},
    {FORMAT_SVG, false, "svg", ".svg", NULL, svg_write},
    {FORMAT_HTML, false, "html", ".html", NULL, html_write},
    {FORMAT_HEAP, false, "heap", ".heap", heap_check, heap_write},
    {FORMAT_FIREFOX, false, "firefox", NULL, firefox_check, firefox_write},
    {FORMAT_HEAPSNAPSHOT, false, "heapsnapshot", ".heapsnapshot", NULL, NULL},
};

const struct format *format_get(enum format_id id)
{
    assert(formats[id].id == id);
    return &formats[id];
}

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!strcmp(formats[i].name, name))
            return &formats[i];
    return NULL;
}

const struct format *format_for_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].ending && ends_with(path, formats[i].ending))
            return &formats[i];
    return format_get(FORMAT_PPROF);
}
