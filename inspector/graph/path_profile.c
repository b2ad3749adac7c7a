#include "graph/path_profile.h"

#include "base/text.h"
#include "profile/sampling.h"
#include "view/backtraces.h"

struct path_sum {
    uint32_t node, thread, type;
    bool is_part;
    struct weights weights;
    uint64_t sampled;
};

/* A heap without regular structure may have many sizes in each node. Beyond this many sums, an
 * object counts as of its node's main type. */
enum { MAX_SUMS_BY_TYPE = 1 << 16 };

struct sums {
    VEC(struct path_sum) list;
    struct intern keys;
};

static bool is_part(const struct graph *graph, uint32_t object)
{
    return graph_type_info(graph, object)->form == OBJECT_PART;
}

static struct path_sum *sum_at(struct sums *sums, const struct paths *paths, uint32_t object,
                               uint32_t thread)
{
    uint32_t node = paths->of_object[object],
             type = sums->list.len < MAX_SUMS_BY_TYPE ? graph_charged_name(paths->graph, object)
                                                      : paths->nodes.at[node].main_type,
             key[] = {node, thread, type, is_part(paths->graph, object)},
             index = intern_bytes(&sums->keys, key, sizeof key);
    if (index == sums->list.len)
        vec_push(&sums->list, {.node = node,
                               .thread = thread,
                               .type = type,
                               .is_part = is_part(paths->graph, object)});
    return &vec_at(&sums->list, index);
}

/* Returns a new array that says for each node whether its root's name is also that of a thread's
 * root. */
static bool *find_nodes_of_threads(const struct paths *paths)
{
    bool *is_threads = alloc_zeroed(paths->nodes.len, sizeof *is_threads);
    vec_each (root, &paths->graph->roots)
        if (root->thread != NONE && paths->of_root_name[root->name] != NONE)
            is_threads[paths->of_root_name[root->name]] = true;
    for (size_t i = 0; i < paths->nodes.len; i++)
        if (paths->nodes.at[i].parent != NONE)
            is_threads[i] = is_threads[paths->nodes.at[i].parent];
    return is_threads;
}

/* A new array: the thread of each object's root, plus one. Few objects have any. */
static uint32_t *find_threads(const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    AUTO_FREE bool *is_threads = find_nodes_of_threads(paths);
    AUTO_FREE uint64_t *may_have_one = bits_new(graph->count);
    uint32_t *threads = alloc_zeroed(graph->count, sizeof *threads), left = 0;
    for (uint32_t object = 0; object < graph->count; object++)
        left += is_threads[paths->of_object[object]] && bits_add(may_have_one, object);
    for (uint32_t i = 0; left; i++) {
        uint32_t object = graph->order[i];
        if (!bits_has(may_have_one, object))
            continue;
        const struct root *root = graph_root_of(graph, object);
        threads[object] = root ? root->thread + 1 : threads[graph_owner_or_self(graph, object)];
        left--;
    }
    return threads;
}

/* Returns a new array that says for each node whether it, or a node above it, matches. */
static bool *match_paths(const struct paths *paths, const regex_t *focus)
{
    bool *matches = alloc_zeroed(paths->nodes.len, sizeof *matches);
    for (uint32_t i = 0; i < paths->nodes.len; i++) {
        uint32_t parent = paths->nodes.at[i].parent;
        AUTO_FREE char *name = focus ? paths_name(paths, i) : NULL;
        matches[i] =
            !focus || (parent != NONE && matches[parent]) || !regexec(focus, name, 0, NULL, 0);
    }
    return matches;
}

/* Objects of one class and node share a sum, so a small cache spares most searches for it. */
static void add_objects(struct sums *sums, const struct paths *paths, const uint32_t *threads,
                        const bool *in_focus)
{
    struct {
        uint64_t key;
        uint32_t thread, sum_plus_one;
    } cache[1024] = {{0}};
    for (uint32_t object = 0; object < paths->graph->count; object++) {
        uint32_t node = paths->of_object[object];
        if (!in_focus[node])
            continue;
        uint64_t key = key_pair(node, paths->graph->class_of[object]);
        __auto_type known = &cache[hash_word(key) % COUNT_OF(cache)];
        if (!known->sum_plus_one || known->key != key || known->thread != threads[object]) {
            const struct path_sum *found = sum_at(sums, paths, object, threads[object] - 1);
            known->key = key;
            known->thread = threads[object];
            known->sum_plus_one = (uint32_t)(found - sums->list.at) + 1;
        }
        struct path_sum *sum = &vec_at(&sums->list, known->sum_plus_one - 1);
        sum->weights.objects++;
        sum->weights.bytes += (double)graph_size(paths->graph, object);
    }
}

/* Adds the sampled objects whose stack matches and whose path does not. Returns how many there are.
 */
static uint64_t add_sampled(struct sums *sums, const struct paths *paths, const uint32_t *threads,
                            const bool *in_focus, struct origins *origins, const regex_t *focus)
{
    AUTO_FREE bool *matches = origins_match(origins, focus);
    uint64_t count = 0;
    vec_each (origin, &origins->list) {
        uint32_t object = (uint32_t)origin->object;
        if (!matches[origin->sample] || in_focus[paths->of_object[object]])
            continue;
        struct path_sum *sum = sum_at(sums, paths, object, threads[object] - 1);
        sum->weights.objects += origin->weight;
        sum->weights.bytes += origin->weight * (double)graph_size(paths->graph, object);
        sum->sampled++;
        count++;
    }
    return count;
}

static uint32_t labels_of(struct profile *profile, const struct paths *paths,
                          const struct path_sum *sum)
{
    const struct graph *graph = paths->graph;
    AUTO_VEC VEC(struct label) labels = {0};
    if (sum->thread != NONE) {
        const struct thread *thread = &vec_at(&graph->scope->target->threads, sum->thread);
        struct labels of_thread = profile_labels(profile, backtraces_label(profile, thread, false));
        vec_append(&labels, of_thread.at, of_thread.len);
    }
    vec_push(&labels, {.key = profile_string(profile, LABEL_TYPE),
                       .text = profile_string(profile, classes_text(&graph->classes, sum->type))});
    if (sum->is_part)
        vec_push(&labels, {.key = profile_string(profile, LABEL_PART),
                           .text = profile_string(profile, "true")});
    return profile_add_labels(profile, (struct labels){labels.at, labels.len});
}

static void add_samples(struct profile *profile, const struct paths *paths, const struct sums *sums)
{
    CLEANUP(map_free) struct map location_of_name = {0};
    double carry[INUSE_TYPES] = {0};
    vec_each (sum, &sums->list) {
        struct sample sample = {.first_frame = (uint32_t)profile->frames.len,
                                .sampled = sum->sampled,
                                .labels = labels_of(profile, paths, sum)};
        for (uint32_t node = sum->node; node != NONE;
             node = paths->nodes.at[node].parent, sample.depth++) {
            AUTO_FREE char *name = paths_name(paths, node);
            vec_push(&profile->frames, profile_marker_named(profile, &location_of_name, name));
        }
        sampling_fill_values(profile_add_sample(profile, sample), INUSE_TYPES, sum->weights,
                             (struct weights){0}, carry);
    }
}

static void note_focus(struct profile *profile, const struct origins *origins, uint64_t sampled)
{
    if (sampled)
        notes_add_fact(&profile->notes, NOTE_FOCUS, "focus",
                       "the holders of what was allocated in a function that matches --focus, "
                       "from %s sampled object%s, and the paths that match it",
                       human_count((double)sampled).text, plural(sampled));
    else if (profile->samples.len)
        notes_add_fact(&profile->notes, NOTE_FOCUS, "focus", "the paths that match --focus");
    else
        notes_add(&profile->notes, NOTE_NOTHING_IN_FOCUS, "no path matches --focus, %s",
                  origins->list.len
                      ? "and no function in which a sampled object was allocated; check the "
                        "pattern against 'heapinspect holders' without it"
                      : "and without profiling it is not known where objects were allocated; name "
                        "a variable, or run with prof:true next time");
}

void path_profile_fill(struct profile *profile, const struct paths *paths, struct origins *origins,
                       const regex_t *focus)
{
    AUTO_FREE uint32_t *threads = find_threads(paths);
    AUTO_FREE bool *in_focus = match_paths(paths, focus);
    struct sums sums = {0};
    add_objects(&sums, paths, threads, in_focus);
    uint64_t sampled = focus ? add_sampled(&sums, paths, threads, in_focus, origins, focus) : 0;
    profile->kind = PROFILE_OF_HOLDERS;
    profile->period = sampled ? origins->profile->period : 0;
    add_samples(profile, paths, &sums);
    if (focus)
        note_focus(profile, origins, sampled);
    vec_free(&sums.list);
    intern_free(&sums.keys);
}
