/* The input is a core without its zeros: a run of 4 bytes of offset, 2 of length, and the bytes. */
#include <sys/mman.h>

#include "fuzz.h"
#include "graph/annotate.h"
#include "graph/holders.h"
#include "graph/leaks.h"
#include "graph/path_profile.h"
#include "graph/subgraph.h"
#include "graph/trace.h"
#include "graph/type_groups.h"
#include "report/assemble.h"
#include "report/census.h"
#include "report/heap_graph.h"
#include "report/holders.h"
#include "report/leaks.h"
#include "report/threads.h"
#include "snapshot/snapshot.h"

enum { MAX_CORE_BYTES = 64 << 20 };

static int open_nothing(void *context, const char *path, bool in_target)
{
    (void)context;
    (void)path;
    (void)in_target;
    return -1;
}

static struct core_file unpack(struct cursor input)
{
    int fd = memfd_create("core", 0);
    while (input.left) {
        off_t offset = (off_t)(cursor_uint(&input, 4) % MAX_CORE_BYTES);
        struct cursor run = cursor_split(&input, cursor_uint(&input, 2));
        if (run.left && pwrite(fd, run.at, run.left, offset) < 0)
            abort();
    }
    return (struct core_file){.fd = fd};
}

static void report_extents(struct session *session, struct capture *capture)
{
    CLEANUP(census_free) struct census census;
    AUTO_VEC object_vec objects = {0};
    FILE *out = fopen("/dev/null", "w");
    assemble_census(session, capture, &census);
    census_write_text(&census, &(struct view){0}, (struct output_style){.width = 80}, out);
    assemble_objects(session, capture, &objects);
    fclose(out);
}

static void report_graph(struct session *session, FILE *out)
{
    CLEANUP(heap_graph_free) struct heap_graph heap_graph;
    struct view view = {0};
    struct error error;
    if (!heap_graph_build(&heap_graph, session, &view, &error))
        return;
    CLEANUP(leaks_free) struct leaks leaks;
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(holders_free) struct holders holders;
    CLEANUP(trace_free) struct trace trace;
    CLEANUP(profile_free) struct profile profile;
    leaks_group(&leaks, &heap_graph.graph, &heap_graph.origins, NULL);
    AUTO_DOCUMENT struct document *document = document_new();
    leaks_document(document, &leaks, &heap_graph.notes, &view);
    paths_open(&paths, &heap_graph.graph);
    CLEANUP(dominators_close) struct dominators dominators;
    dominators_open(&dominators, &paths);
    holders_rank(&holders, &paths, &dominators, &heap_graph.origins);
    profile_init_heap(&profile, false, 0);
    path_profile_fill(&profile, &paths, &heap_graph.origins, NULL);
    if ((uint64_t)profile_total(&profile, INUSE_SPACE) != holders.live_bytes)
        abort();
    holders_document(document, &holders, &profile, &view);
    document_write_text(document, 80, out);
    struct address_answer answer = {
        .address = heap_graph.graph.count
                       ? index_range(&heap_graph.graph.index, heap_graph.graph.count / 2).start
                       : 0};
    trace_object(&trace, answer, &paths, &heap_graph.origins);
    CLEANUP(type_groups_free) struct type_groups types;
    CLEANUP(subgraph_free) struct subgraph subgraph;
    type_groups_rank(&types, &paths, &dominators, NULL);
    type_groups_add_contents(&types, &heap_graph.graph, &(struct view){0});
    subgraph_take(&subgraph, &paths);
}

static void report_threads_and_graph(struct session *session)
{
    CLEANUP(capture_free) struct capture capture;
    CLEANUP(profile_free) struct profile threads = {0};
    struct error error;
    FILE *out = fopen("/dev/null", "w");
    AUTO_DOCUMENT struct document *document = document_new();
    if (capture_take(session, WANT_THREADS, &capture, &error) &&
        assemble_threads(session, &capture, &threads, &error))
        threads_document(document, &threads, &(struct view){0});
    document_write_text(document, 80, out);
    report_graph(session, out);
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(binary_cache_close) struct binary_cache binaries;
    CLEANUP(session_close) struct session session;
    CLEANUP(capture_free) struct capture capture = {0};
    CLEANUP(profile_free) struct profile profile = {0};
    struct error error;
    binary_cache_open(&binaries, &(struct locate_options){.open_for_us = open_nothing}, &error);
    session_init(&session, &binaries, &(struct capture_options){0});
    if (!session_open_core(&session, unpack((struct cursor){data, size, false}), &error))
        return 0;
    report_threads_and_graph(&session);
    if (!capture_take_best(&session, &capture, &error))
        return 0;
    if (size % 2 && session_has_census(&session))
        report_extents(&session, &capture);
    assemble_profile(&session, &capture, &profile);
    write_somehow(&profile, size);
    return 0;
}
