/* The input is a core without its zeros: a run of 4 bytes of offset, 2 of length, and the bytes. */
#include <fcntl.h>
#include <sys/mman.h>

#include "death/diagnosis.h"
#include "fuzz.h"
#include "graph/annotate.h"
#include "graph/holders.h"
#include "graph/leaks.h"
#include "graph/path_profile.h"
#include "graph/subgraph.h"
#include "graph/trace.h"
#include "graph/type_groups.h"
#include "report/arenas.h"
#include "report/assemble.h"
#include "report/damage_findings.h"
#include "report/death_findings.h"
#include "report/heap_graph.h"
#include "report/holders.h"
#include "report/leaks.h"
#include "report/threads.h"
#include "snapshot/snapshot.h"

enum { MAX_CORE_BYTES = 256 << 20 };

/* The reader of Python's objects starts from the interpreter's symbols. */
static int open_only_python(void *context, const char *path, bool in_target)
{
    (void)context;
    (void)in_target;
    return strcmp(path, "/usr/bin/python3.11") ? -1 : open(path, O_RDONLY | O_CLOEXEC);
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

static void report_arenas(struct session *session)
{
    CLEANUP(snapshot_free) struct snapshot snapshot;
    struct snapshot_request request = {
        .needs = NEED_CENSUS | NEED_SAMPLES, .hold = HOLD_NEVER, .samples_are_optional = true};
    if (!snapshot_take(session, &request, &snapshot, &(struct error){0}))
        return;
    AUTO_VEC object_vec objects = {0};
    if (snapshot.has_samples)
        assemble_objects(&snapshot, &objects);
    CLEANUP(memory_summary_free) struct memory_summary summary;
    memory_summary_of_snapshot(&summary, session, &snapshot);
    AUTO_DOCUMENT struct document *document = document_new();
    arenas_document(document, &summary, &(struct view){0});
    FILE *out = fopen("/dev/null", "w");
    document_write_text(document, 80, out);
    fclose(out);
}

static void report_death(struct session *session, struct heap_graph *heap_graph,
                         const struct paths *paths)
{
    CLEANUP(death_free) struct death death;
    CLEANUP(examination_close) struct examination examination;
    CLEANUP(heap_check_free) struct heap_check check;
    CLEANUP(finding_vec_free) finding_vec findings = {0};
    struct death_source source =
        death_source_of(&session->scope, &session->heaps, session->target, true);
    death_examine(&source, &death, &examination);
    death_diagnose(&death, &examination, paths, &heap_graph->origins, &session->heaps, &check);
    death_findings_add(&findings, &death);
    damage_findings_add(&findings, &check, &death);
}

static void report_graph(struct session *session, FILE *out)
{
    CLEANUP(heap_graph_free) struct heap_graph heap_graph;
    struct view view = {0};
    struct error error;
    CLEANUP(suspects_free) struct suspects suspects = {0};
    if (!heap_graph_build(&heap_graph, session,
                          &(struct heap_graph_request){.snapshot.hold = HOLD_NEVER,
                                                       .view = &view,
                                                       .suspects = &suspects,
                                                       .shows_contents = true},
                          &error))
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
    holders_rank(&holders, &paths, &dominators, &heap_graph.origins, NULL);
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
    report_death(session, &heap_graph, &paths);
}

static void report_threads_and_graph(struct session *session)
{
    CLEANUP(snapshot_free) struct snapshot snapshot;
    CLEANUP(profile_free) struct profile threads = {0};
    struct error error;
    FILE *out = fopen("/dev/null", "w");
    AUTO_DOCUMENT struct document *document = document_new();
    if (snapshot_take(session,
                      &(struct snapshot_request){.needs = NEED_THREADS, .hold = HOLD_NEVER},
                      &snapshot, &error) &&
        assemble_threads(session, &snapshot, 0, &threads, &error))
        threads_document(document, &threads, &(struct view){0});
    document_write_text(document, 80, out);
    report_graph(session, out);
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(binary_cache_close) struct binary_cache binaries;
    CLEANUP(session_close) struct session session;
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    CLEANUP(profile_free) struct profile profile = {0};
    struct error error;
    binary_cache_open(&binaries, &(struct locate_options){.open_for_us = open_only_python}, &error);
    session_init(&session, &binaries, 0);
    if (!session_open_core(&session, unpack((struct cursor){data, size, false}), &error))
        return 0;
    report_threads_and_graph(&session);
    if (size % 2)
        report_arenas(&session);
    if (!snapshot_take_best(&session, FRUGAL_REQUEST, &snapshot, &error))
        return 0;
    assemble_profile(&session, &snapshot, &profile);
    write_somehow(&profile, size);
    return 0;
}
