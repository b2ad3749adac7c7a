#include "service/last_report.h"

#include <unistd.h>

#include "base/text.h"
#include "report/report.h"

/* The page has as many rows as that of `report`, and a script gets them all. */
static const struct view views[REPORT_FILES] = {[REPORT_PAGE] = {.top = 20}};

const char *last_report_ending(enum report_file file)
{
    return file == REPORT_PAGE ? ".html" : ".json";
}

char *last_report_name(int pid, enum report_file file)
{
    return text_format("report.%d%s", pid, last_report_ending(file));
}

bool last_report_build(struct session *session, const char *core, const char *why_no_graph,
                       struct report_data *data, struct error *error)
{
    struct report_request request = {
        .graph = {.snapshot.hold = HOLD_NEVER, .view = &views[REPORT_PAGE]},
        .input = core,
        .is_for_page = true,
        .why_no_graph = why_no_graph};
    bool is_built = report_build(&request, session, data, error);
    vec_each (finding, &data->findings) {
        if (core)
            break;
        alloc_free(finding->command);
        finding->command = NULL;
    }
    return is_built;
}

bool last_report_write(const struct report_data *data, enum report_file file, int fd)
{
    FILE *stream = fdopen(dup(fd), "w");
    if (!stream)
        return false;
    AUTO_DOCUMENT struct document *document = document_new();
    struct view view =
        file == REPORT_PAGE ? document_widen_for_page(document, &views[file]) : views[file];
    report_document(document, data, &view);
    (file == REPORT_PAGE ? document_write_html : document_write_json)(document, stream);
    bool failed = ferror(stream);
    return !fclose(stream) && !failed;
}

void last_report_say(const struct report_data *data, const struct events *events)
{
    vec_each (finding, &data->findings) {
        AUTO_FREE char *text = finding_text(finding);
        events_say(events, "%s", text);
    }
}
