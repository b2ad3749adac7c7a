/* The formats that a profile can be written in. A new one is a file and a row in format.c. */
#pragma once

#include <stdio.h>

#include "output/table.h"
#include "view/view.h"

struct report {
    const struct profile *profile;
    const struct view *view;
    struct output_style style;
};

enum format_id {
    FORMAT_PPROF,
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_SVG,
    FORMAT_HTML,
    FORMAT_HEAP,
    FORMAT_FIREFOX,
    FORMAT_HEAPSNAPSHOT,
};

struct format {
    enum format_id id;
    const char *name;
    const char *ending; /* of a file name that chooses it, or null */
    bool is_binary;
    /* Optional. Says why this profile cannot be written so. */
    bool (*check)(const struct profile *profile, struct error *error);
    /* A failure to write shows in ferror(out). Null for a format of single objects. */
    void (*write)(const struct report *report, FILE *out);
};

const struct format *format_get(enum format_id id);
/* Null for an unknown name. */
const struct format *format_named(const char *name);
/* pprof unless the ending says otherwise. */
const struct format *format_for_path(const char *path);
#define FORMAT_NAMES "pprof, text, json, folded, svg, html, heap, firefox, heapsnapshot"

void pprof_write(const struct report *report, FILE *out);
void text_write(const struct report *report, FILE *out);
void json_write(const struct report *report, FILE *out);
void folded_write(const struct report *report, FILE *out);
void svg_write(const struct report *report, FILE *out);
void html_write(const struct report *report, FILE *out);
bool heap_check(const struct profile *profile, struct error *error);
void heap_write(const struct report *report, FILE *out);
bool firefox_check(const struct profile *profile, struct error *error);
void firefox_write(const struct report *report, FILE *out);
