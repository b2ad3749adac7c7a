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
    notes_add(&profile->notes, NOTE_DETAIL,
              "objects: %s of the %s live ones that were sampled, at a period of %s",
              human_count((double)ages->objects.len).text, human_count((double)objects->len).text,
              human_bytes((double)profile->period).text);
    if (objects->len && !has_times)
        notes_add(&profile->notes, NOTE_DETAIL,
                  "ages: this allocator does not record when an object was made");
    else if (!session->target->is_live)
        notes_add(&profile->notes, NOTE_DETAIL,
                  "ages: a core has no clock, so they count back from the newest sample");
}

static bool capture_objects(struct input *input, const char *path, const struct options *options,
                            struct binary_cache *binaries, struct capture *capture,
                            struct error *error)
{
    if (input_capture(input, path, options, binaries, WANT_SAMPLES | WANT_CENSUS, capture, error))
        return true;
    /* Which allocation holds an address can be told without the profiler. */
    if (!options->has_address ||
        (error->kind != ERROR_NO_PROFILER && error->kind != ERROR_NO_ALLOCATOR &&
         (!input->session.target || session_has_census(&input->session))))
        return false;
    capture_free(capture);
    if (!session_has_census(&input->session))
        session_choose(&input->session, HEAPS_ALL);
    return capture_take(&input->session, WANT_CENSUS, capture, error);
}

static void find_type(struct input *input, const struct options *options, struct capture *capture,
                      struct heap_graph *heap_graph, struct address_answer *answer)
{
    CLEANUP(census_free) struct census census;
    assemble_census(&input->session, capture, &census);
    if (input_graph_unpaused(input, options, &census, heap_graph, &input->profile.notes))
        answer_add_type(answer, &heap_graph->graph);
}

/* The address may be another allocator's, which has a capture of its own. */
static void ask_plain_heaps(struct input *input, const struct options *options,
                            struct heap_graph *heap_graph, struct address_answer *answer)
{
    struct session *session = &input->session;
    CLEANUP(capture_free) struct capture capture = {0};
    struct error error;
    session_choose(session, HEAPS_PLAIN);
    if (!session->heaps.len)
        return;
    if (!capture_take(session, WANT_CENSUS, &capture, &error)) {
        notes_add(&input->profile.notes, NOTE_HEAP_LEFT_OUT, "the address may be %s's: %s",
                  session->heaps.at[0]->allocator->name, error.message);
        return;
    }
    struct address_answer other = assemble_address(session, &capture, options->address);
    if (other.place.kind == PLACE_OUTSIDE)
        return;
    *answer = other;
    notes_copy(&input->profile.notes, &capture.notes);
    if (other.place.kind == PLACE_OBJECT)
        find_type(input, options, &capture, heap_graph, answer);
}

enum status command_objects(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, true);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(capture_free) struct capture capture;
    struct session *session = &input.session;
    struct error error;
    if (!capture_objects(&input, options_input(options), options, binaries, &capture, &error))
        return report_failure(&error);
    struct clocks now = {0};
    if (session->target->is_live)
        now =
            (struct clocks){process_monotonic_time(&session->process), clock_nanos(CLOCK_REALTIME)};

    AUTO_VEC object_vec objects = {0};
    struct object_filter filter = {options->min_size, options->min_age, options->thread, {0}};
    struct address_answer answer = {0};
    CLEANUP(intern_free) struct intern strings = {0}; /* another capture lists the mappings anew */
    assemble_objects(session, &capture, &objects);
    if (options->has_address) {
        answer = assemble_address(session, &capture, options->address);
        answer.mapping = answer.mapping ? intern_copy(&strings, answer.mapping) : NULL;
        filter.addresses =
            answer.place.kind == PLACE_OBJECT ? answer.place.range : (struct range){1, 1};
    }
    if (capture.wants & WANT_SAMPLES) {
        assemble_profile(session, &capture, &input.profile);
    } else {
        profile_init_heap(&input.profile, false, 0);
        notes_copy(&input.profile.notes, &capture.notes);
    }

    CLEANUP(heap_graph_free) struct heap_graph heap_graph = {0};
    if (answer.place.kind == PLACE_OBJECT)
        find_type(&input, options, &capture, &heap_graph, &answer);
    else if (options->has_address && answer.place.kind == PLACE_OUTSIDE &&
             !session->knows_plain_heaps) {
        session->options.max_pause -= capture.pause;
        ask_plain_heaps(&input, options, &heap_graph, &answer);
    }

    CLEANUP(ages_close) struct ages ages;
    struct view view = options->view;
    ages_open(&ages, &input.profile, &objects, now, &view, &filter);
    describe(session, &ages, &objects, &input.profile);
    if (output_is(&output, "json"))
        objects_write_json(&ages, options->has_address ? &answer : NULL, &options->view,
                           output.stream);
    else
        objects_write_text(&ages, options->has_address ? &answer : NULL, &options->view,
                           output.style, output.stream);
    return output_finish(&output, &input.profile.notes);
}
