/* Where a result goes. A file appears whole or not at all. */
#pragma once

#include "base/files.h"
#include "cli/options.h"
#include "output/document.h"

struct output {
    FILE *stream;
    const char *path; /* null for standard output */
    const struct format *format;
    struct new_file file;
    int folder;
    struct output_style style;
};

/* Comes before the work, so that a wrong path costs no pause. Without a choice, the format is text.
 * With `only_reports`, it must be text or json. The output needs closing even on failure. */
enum status output_open(struct output *output, const struct options *options, bool only_reports);
void output_close(struct output *output);

/* Completes what was written to the stream, and prints the warnings. */
enum status output_finish(struct output *output, const note_vec *notes);
/* Applies the view, writes the profile and finishes. */
enum status output_profile(struct output *output, const struct options *options,
                           struct profile *profile);

/* Writes the document in the output's format, which must be text, JSON or HTML, and finishes. */
enum status output_document(struct output *output, const struct document *document,
                            const note_vec *notes);

/* Whether the format is text or JSON, in which a command writes its own report. In any other format
 * a command writes its result as a profile, and HTML is then the page of that profile. */
static inline bool output_wants_report(const struct output *output)
{
    return output->format->id == FORMAT_TEXT || output->format->id == FORMAT_JSON;
}

static inline bool output_is(const struct output *output, const char *format)
{
    return !strcmp(output->format->name, format);
}
