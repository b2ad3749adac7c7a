#include "output/format.h"

#include "base/text.h"

static const struct format formats[] = {
    {"pprof", ".pb.gz", true, NULL, pprof_write},
    {"text", ".txt", false, NULL, text_write},
    {"json", ".json", false, NULL, json_write},
    {"folded", ".folded", false, NULL, folded_write},
    {"svg", ".svg", false, NULL, svg_write},
    {"html", ".html", false, NULL, html_write},
    {"heap", ".heap", false, heap_check, heap_write},
    {"firefox", NULL, false, firefox_check, firefox_write},
    {"heapsnapshot", ".heapsnapshot", false, NULL, NULL},
};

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
    return &formats[0];
}
