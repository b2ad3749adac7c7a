#include "cli/export.h"

#include "base/text.h"
#include "cli/messages.h"
#include "format/heapsnapshot.h"
#include "graph/excerpt.h"

enum status export_survey(const struct options *options, struct binary_cache *binaries,
                          survey_writer *write)
{
    /* Contents have a place only in text and JSON. */
    CLEANUP(output_close) struct output output;
    enum status status =
        output_open(&output, options, options->has_address || options->shows_contents);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(survey_free) struct survey survey;
    struct error error;
    return input_survey(&input, options, binaries, &survey, &error)
               ? write(&output, options, &input, &survey)
               : report_failure(&error);
}

enum status export_objects(struct output *output, struct survey *survey)
{
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(excerpt_free) struct excerpt excerpt;
    paths_open(&paths, &survey->graph);
    excerpt_take(&excerpt, &paths);
    heapsnapshot_write(&excerpt, output->stream);
    if (excerpt.objects_left_out)
        say("this has the %s objects that hold most; the other %s are added up as '(smaller "
            "objects)'",
            human_count(MOST_OBJECTS_IN_EXCERPT).text,
            human_count((double)excerpt.objects_left_out).text);
    return output_finish(output, &survey->notes);
}
