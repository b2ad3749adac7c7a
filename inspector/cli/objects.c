#include "report/objects.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/annotate.h"
#include "report/assemble.h"

static void describe(const struct session *session, const struct ages *ages,
                     const object_vec *objects, struct profile *profile)
{
    bool has_times = false;
    vec_each (object, objects)
        has_times |= object->time != 0;
    notes_add_fact(&profile->notes, NOTE_DETAIL, "objects",
                   "%s of the %s live ones that were sampled, at a period of %s",
                   human_count((double)ages->objects.len).text,
                   human_count((double)objects->len).text,
                   human_bytes((double)profile->period).text);
    if (objects->len && !has_times)
        notes_add_fact(&profile->notes, NOTE_DETAIL, "ages",
                       "this allocator does not record when an object was made");
    else if (!session->target->is_live)
        notes_add_fact(&profile->notes, NOTE_DETAIL, "ages",
                       "a core has no clock, so they count back from the newest sample");
}

/* The graph takes a snapshot of its own, after which `snapshot` can no longer be read. */
static void find_type(struct input *input, const struct options *options, struct snapshot *snapshot,
                      struct heap_graph *heap_graph, struct address_answer *answer)
{
    CLEANUP(memory_summary_free) struct memory_summary summary;
    memory_summary_of_snapshot(&summary, &input->session, snapshot);
    if (input_graph_for_types(input, options, &summary, heap_graph, &input->profile.notes))
        answer_add_type(answer, &heap_graph->graph);
}

enum status command_objects(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, true);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    struct session *session = &input.session;
    struct error error;
    if (!input_open_target(&input, options, binaries, &error))
        return report_failure(&error);
    /* Only an address that is asked for can lie in a heap without a profiler. */
    const struct heap *profiled = session_profiler_heap(session);
    struct options chosen = *options;
    chosen.allocator = options->has_address || !profiled ? NULL : profiled->allocator->name;
    if (!input_snapshot(&input, &chosen, NEED_SAMPLES | NEED_CENSUS, &snapshot, &error))
        return report_failure(&error);
    struct clocks now = {0};
    if (session->target->is_live)
        now =
            (struct clocks){process_monotonic_time(&session->process), clock_nanos(CLOCK_REALTIME)};

    AUTO_VEC object_vec objects = {0};
    struct object_filter filter = {options->min_size, options->min_age, options->thread, {0}};
    struct address_answer answer = {0};
    if (snapshot.has_samples)
        assemble_objects(&snapshot, &objects);
    if (options->has_address) {
        answer = assemble_address(session, &snapshot, options->address);
        filter.addresses =
            answer.place.kind == PLACE_OBJECT ? answer.place.range : (struct range){1, 1};
    }
    if (snapshot.has_samples) {
        assemble_profile(session, &snapshot, &input.profile);
    } else {
        profile_init_heap(&input.profile, false, 0);
        notes_copy(&input.profile.notes, &snapshot.notes);
    }
    CLEANUP(heap_graph_free) struct heap_graph heap_graph = {0};
    if (answer.place.kind == PLACE_OBJECT)
        find_type(&input, options, &snapshot, &heap_graph, &answer);

    CLEANUP(ages_close) struct ages ages;
    ages_open(&ages, &input.profile, &objects, now, &options->view, &filter);
    describe(session, &ages, &objects, &input.profile);
    AUTO_DOCUMENT struct document *document = document_new();
    objects_document(document, &ages, options->has_address ? &answer : NULL, &options->view);
    return output_document(&output, document, &input.profile.notes);
}
