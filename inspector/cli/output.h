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
    size_t width; /* of the terminal, or 0 for no limit */
};

/* Which formats a command can write. */
enum output_kinds {
    WRITES_ANY_FORMAT,
    WRITES_REPORT,         /* text or JSON */
    WRITES_REPORT_OR_PAGE, /* text, JSON or HTML */
};

/* Chooses the format and opens the destination. Call it before the work, so that a wrong path costs
 * the target no pause. If it fails, it has printed why, and returns the status to exit with. The
 * output needs closing even then. */
enum status output_open(struct output *output, const struct options *options,
                        enum output_kinds kinds);
/* Closes the output. A file that was not finished is removed. */
void output_close(struct output *output);

/* Completes what was written to the stream, prints the warnings among the notes, and returns the
 * exit status. */
enum status output_finish(struct output *output, const note_vec *notes);
/* Applies the view to the profile, writes it in the output's format, and finishes. */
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
