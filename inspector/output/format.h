/* The formats that a profile can be written in. A new one is a file and a row in format.c. */
#pragma once

#include <stdio.h>

#include "view/view.h"

/* What a format is to write: a profile that view_apply has been applied to, and its view. */
struct profile_output {
    const struct profile *profile;
    const struct view *view;
    size_t width; /* The width of the terminal, or 0 for no limit. Only text uses it. */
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
    bool is_binary;
    const char *name;
    const char *ending; /* The ending of a file name that chooses it, or null. */
    /* Fails if the format cannot hold this profile. It is null if the format can hold any. */
    bool (*check)(const struct profile *profile, struct error *error);
    /* Writes the profile. A failure to write shows in ferror(out). FORMAT_HEAPSNAPSHOT has no such
     * function, because it holds a graph of objects and no profile. */
    void (*write)(const struct profile_output *output, FILE *out);
};

const struct format *format_get(enum format_id id);
/* Returns the format that -f calls by this name, or null. */
const struct format *format_named(const char *name);
/* Returns the format that the path's ending chooses, or pprof for an unknown ending. */
const struct format *format_for_path(const char *path);
#define FORMAT_NAMES "pprof, text, json, folded, svg, html, heap, firefox, heapsnapshot"

/* These are the functions of the formats above. */
void pprof_write(const struct profile_output *output, FILE *out);
void text_write(const struct profile_output *output, FILE *out);
void json_write(const struct profile_output *output, FILE *out);
void folded_write(const struct profile_output *output, FILE *out);
void svg_write(const struct profile_output *output, FILE *out);
void html_write(const struct profile_output *output, FILE *out);
bool heap_check(const struct profile *profile, struct error *error);
void heap_write(const struct profile_output *output, FILE *out);
bool firefox_check(const struct profile *profile, struct error *error);
void firefox_write(const struct profile_output *output, FILE *out);
