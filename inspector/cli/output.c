#include "cli/output.h"

#include <assert.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/messages.h"

static enum status cannot_write(const struct output *output)
{
    say("cannot write %s: %s; check the path, its permissions and the free space",
        output->path ? output->path : "to standard output", strerror(errno));
    return STATUS_FAILED;
}

/* Heap contents are as secret as the core that they come from. */
static int open_destination(struct output *output, bool has_contents)
{
    struct stat status;
    if (!output->path)
        return dup(STDOUT_FILENO);
    /* A device or a pipe cannot be replaced, and neither can what /dev/stdout stands for. */
    bool exists = !stat(output->path, &status);
    if (exists && (!S_ISREG(status.st_mode) || starts_with(output->path, "/dev/std") ||
                   starts_with(output->path, "/dev/fd/")))
        return open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    AUTO_FREE char *real = realpath(output->path, NULL);
    const char *path = real ? real : output->path;
    AUTO_FREE char *folder = path_folder(path);
    output->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    mode_t mode = (exists ? status.st_mode : 0666) & (has_contents ? 0600 : 0666);
    if (output->folder < 0 || !new_file_open(&output->file, output->folder, path_base(path), mode))
        return -1;
    return dup(output->file.fd);
}

/* The format is text unless -f or the ending of -o says otherwise. An unknown ending means pprof,
 * but only for a command that can write it. */
static const struct format *choose_format(const struct options *options, enum output_kinds kinds)
{
    const struct format *format = options->format;
    if (!format)
        return format_get(FORMAT_TEXT);
    if (options->has_format || kinds == WRITES_ANY_FORMAT || !options->output)
        return format;
    return ends_with(options->output, format->ending) ? format : format_get(FORMAT_TEXT);
}

static bool can_write(const struct output *output, enum output_kinds kinds)
{
    return kinds == WRITES_ANY_FORMAT || output_wants_report(output) ||
           (kinds == WRITES_REPORT_OR_PAGE && output->format->id == FORMAT_HTML);
}

enum status output_open(struct output *output, const struct options *options,
                        enum output_kinds kinds)
{
    bool to_file = options->output && strcmp(options->output, "-") != 0;
    *output = (struct output){.path = to_file ? options->output : NULL,
                              .format = choose_format(options, kinds),
                              .file.fd = -1,
                              .folder = -1};
    if (!can_write(output, kinds))
        return usage_error(options->command, "this command writes %s, not %s",
                           kinds == WRITES_REPORT ? "text or json" : "text, json or html",
                           output->format->name);

    int fd = open_destination(output, options->shows_contents);
    if (fd < 0 || !(output->stream = fdopen(fd, "w")))
        return cannot_write(output);
    if (output->format->is_binary && isatty(fd))
        return usage_error(options->command,
                           "%s is binary, and is not written to a terminal; add -o FILE",
                           output->format->name);
    output->width = to_file ? 0 : terminal_width(fd);
    return STATUS_COMPLETE;
}

void output_close(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    new_file_close(&output->file);
    close_indirect(&output->folder);
}

enum status output_finish(struct output *output, const note_vec *notes)
{
    if (fflush(output->stream) || ferror(output->stream) ||
        (output->file.fd >= 0 && !new_file_commit(&output->file)))
        return cannot_write(output);
    return report_warnings(notes);
}

enum status output_document(struct output *output, const struct document *document,
                            const note_vec *notes)
{
    assert(output_wants_report(output) || output->format->id == FORMAT_HTML);
    if (output->format->id == FORMAT_TEXT)
        document_write_text(document, output->width, output->stream);
    else if (output->format->id == FORMAT_JSON)
        document_write_json(document, output->stream);
    else
        document_write_html(document, output->stream);
    return output_finish(output, notes);
}

enum status output_profile(struct output *output, const struct options *options,
                           struct profile *profile)
{
    struct error error;
    if (!view_apply(&options->view, profile, &error) ||
        (output->format->check && !output->format->check(profile, &error)))
        return report_failure(&error);
    output->format->write(&(struct profile_output){profile, &options->view, output->width},
                          output->stream);
    return output_finish(output, &profile->notes);
}
