#include "output/format.h"

#include <assert.h>

#include "base/text.h"

/* The rows are in the order of enum format_id. */
static const struct format formats[] = {
    {FORMAT_PPROF, "pprof", ".pb.gz", true, NULL, pprof_write},
    {FORMAT_TEXT, "text", ".txt", false, NULL, text_write},
    {FORMAT_JSON, "json", ".json", false, NULL, json_write},
    {FORMAT_FOLDED, "folded", ".folded", false, NULL, folded_write},
    {FORMAT_SVG, "svg", ".svg", false, NULL, svg_write},
    {FORMAT_HTML, "html", ".html", false, NULL, html_write},
    {FORMAT_HEAP, "heap", ".heap", false, heap_check, heap_write},
    {FORMAT_FIREFOX, "firefox", NULL, false, firefox_check, firefox_write},
    {FORMAT_HEAPSNAPSHOT, "heapsnapshot", ".heapsnapshot", false, NULL, NULL},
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
