#include "report/threads.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "death/examine.h"
#include "report/assemble.h"

enum status command_threads(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_ANY_FORMAT);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    struct error error;
    if (!input_open_target(&input, options, binaries, &error) ||
        !input_snapshot(&input, options, NEED_THREADS, &snapshot, &error))
        return report_failure(&error);
    struct session *session = &input.session;
    CLEANUP(death_free) struct death death;
    CLEANUP(examination_close) struct examination examination;
    struct death_source source =
        death_source_of(&session->scope, &session->heaps, session->target, false);
    death_examine(&source, &death, &examination);
    if (!assemble_threads(session, &snapshot, death.tid, &input.profile, &error))
        return report_failure(&error);
    if (!output_wants_report(&output))
        return output_profile(&output, options, &input.profile);
    if (!view_apply(&options->view, &input.profile, &error))
        return report_failure(&error);
    AUTO_DOCUMENT struct document *document = document_new();
    AUTO_FREE char *words = input_name_for_command(&input, options);
    threads_add_death(document, &death, words);
    threads_document(document, &input.profile, &options->view);
    return output_document(&output, document, &input.profile.notes);
}
