#include "snapshot/session.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "heap/unsupported.h"
#include "target/ended_threads.h"

/* A search that may have raced is repeated within both limits. Where the tables are really damaged,
 * each search takes half a second, and twenty of them kept `watch` from its first snapshot. */
enum { MAX_RACING_SEARCHES = 20 };
#define MAX_RACING_SECONDS 0.1
/* These bound the search of the threads' TLS in a core that claims absurd sizes. */
enum { MAX_TLS_BYTES = 1 << 20, MAX_TLS_IN_ALL = 1 << 30 };

void session_init(struct session *session, struct binary_cache *binaries, uint64_t assumed_period)
{
    *session = (struct session){.binaries = binaries};
    session->scope = (struct heap_scope){.modules = &session->modules,
                                         .binaries = binaries,
                                         .assumed_period = assumed_period,
                                         .allocators = allocators};
}

static uint64_t fingerprint(const struct session *session)
{
    uint64_t hash = session->process.image;
    vec_each (module, &session->modules.list)
        hash = hash_word(hash ^ module->range.start);
    return hash;
}

bool session_is_proved(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if (!(*heap)->is_proved)
            return false;
    return true;
}

bool session_is_profiling(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if ((*heap)->profiling == PROFILING_ON)
            return true;
    return false;
}

bool session_may_have_samples(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if ((*heap)->profiling == PROFILING_LOST)
            return true;
    return session_is_profiling(session);
}

const struct heap *session_profiler_heap(const struct session *session)
{
    const struct heap *first = NULL;
    vec_each (heap, &session->heaps)
        if ((*heap)->allocator->profiler &&
            (!first || (first->profiling != PROFILING_ON && (*heap)->profiling == PROFILING_ON)))
            first = *heap;
    return first;
}

bool session_has_census(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if ((*heap)->has_census)
            return true;
    return false;
}

/* In a running process, records can be freed while their shape is checked. */
static bool may_have_raced(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if ((*heap)->profiling >= PROFILING_UNKNOWN_LAYOUT)
            return session->target->is_live && !session->is_dying;
    return false;
}

/* What is assumed of a module whose header is not in a core. */
enum { USUAL_TLS_BYTES = 512 };

static void find_modules(struct session *session)
{
    struct target *target = session->target;
    modules_free(&session->modules);
    modules_identify(&session->modules, &target->mappings, &target->memory,
                     target->program_headers);
    session->modules.live_pid = target->is_live ? session->process.reader : 0;
    session->scope.target = target;
    uint64_t most = MIN(MAX_TLS_BYTES, MAX_TLS_IN_ALL / MAX(target->threads.len, 1));
    target->tls_size = 0;
    vec_each (module, &session->modules.list)
        target->tls_size =
            MIN(target->tls_size + (module->has_header ? module->header.tls_size : USUAL_TLS_BYTES),
                most);
}

static void find_heaps(struct session *session)
{
    bool is_same_program = session->fingerprint == fingerprint(session);
    session->fingerprint = fingerprint(session);
    heaps_find(&session->scope, is_same_program, &session->heaps);
    double deadline = clock_seconds() + MAX_RACING_SECONDS;
    for (int tries = 1; tries < MAX_RACING_SEARCHES && may_have_raced(session); tries++) {
        if (tries > 1 && clock_seconds() > deadline)
            break;
        sleep_seconds(1e-3);
        heaps_find(&session->scope, false, &session->heaps);
    }
    /* The modules are new, so a heap that was kept has yet to get its binary back. */
    vec_each (heap, &session->heaps) {
        struct module *module = modules_find(&session->modules, (*heap)->module.start);
        if (module && (*heap)->allocator->is_slow_to_find)
            binary_cache_match(session->binaries, &session->modules, module, NULL);
    }
}

bool session_open_core(struct session *session, struct core_file file, struct error *error)
{
    if (!core_open(&session->core, file, error))
        return false;
    session->target = &session->core.target;
    find_modules(session);
    ended_threads_note_vanished(session->target);
    find_heaps(session);
    return true;
}

void session_attach(struct session *session)
{
    session->target = &session->process.target;
    page_cache_init(&session->cache, &session->process);
    memory_copy_init(&session->memory_copy, &session->process);
}

bool session_adopt_process(struct session *session, struct error *error)
{
    session_attach(session);
    return session_refresh(session, error);
}

bool session_open_process(struct session *session, int pid, struct error *error)
{
    return process_open_patiently(&session->process, pid, error) &&
           session_adopt_process(session, error);
}

/* The process may have changed its root since the last time. */
static void follow_root(struct session *session)
{
    struct locator *locator = &session->binaries->locator;
    AUTO_FREE char *path = text_format("task/%d/root", session->process.reader);
    int root =
        locator->options.sysroot ? -1 : openat(session->process.folder, path, O_PATH | O_CLOEXEC);
    if (root >= 0) {
        close_indirect(&locator->target_root);
        locator->target_root = root;
    }
}

bool session_refresh_modules(struct session *session, struct error *error)
{
    /* On failure the old mappings stay, and so must the modules that point into them. */
    if (!process_refresh(&session->process, error))
        return false;
    follow_root(session);
    find_modules(session);
    return true;
}

bool session_refresh(struct session *session, struct error *error)
{
    if (!session_refresh_modules(session, error))
        return false;
    ended_threads_note_vanished(session->target);
    find_heaps(session);
    return true;
}

void session_mark_dying(struct session *session)
{
    session->is_dying = true;
}

/* Once the reaper starts, anonymous pages fail to read, but the written pages of a file come back
 * as the file has them. The reaper works in address order, so pages from all over are tried. */
bool session_was_reaped(const struct session *session)
{
    enum { PAGES_TRIED = 8 };
    const struct page_cache *cache = &session->cache;
    bool reaped = !process_has_same_image(&session->process);
    for (size_t i = 0; i < cache->pages.len; i += cache->pages.len / PAGES_TRIED + 1) {
        uint64_t word;
        reaped |= cache->readable.at[i] &&
                  !memory_uint(&session->target->memory, cache->pages.at[i] * PAGE, WORD, &word);
    }
    return reaped;
}

void session_doubt_heaps(struct session *session)
{
    session->fingerprint = 0;
}

void session_find_heaps_again(struct session *session)
{
    session_doubt_heaps(session);
    ended_threads_note_vanished(session->target);
    find_heaps(session);
}

void session_adopt_heap(struct session *session, const struct heap *heap)
{
    size_t size = heap->allocator->heap_bytes;
    struct heap *copy = memcpy(alloc_zeroed(1, size), heap, size);
    copy->scope = &session->scope;
    copy->salvaged = (u64_vec){0};
    vec_push(&session->heaps, copy);
}

void session_rest(struct session *session)
{
    page_cache_free(&session->cache);
    page_cache_init(&session->cache, &session->process);
    memory_copy_free(&session->memory_copy);
    descriptors_free(&session->descriptors);
}

void session_hold_binaries(struct session *session)
{
    vec_each (module, &session->modules.list)
        binary_cache_match(session->binaries, &session->modules, module, NULL);
}

void session_close(struct session *session)
{
    heaps_free(&session->heaps);
    vec_free(&session->thread_table.entries);
    map_free(&session->thread_table.index);
    modules_free(&session->modules);
    page_cache_free(&session->cache);
    memory_copy_free(&session->memory_copy);
    descriptors_free(&session->descriptors);
    process_close(&session->process);
    core_close(&session->core);
}

/* A core that lacks an allocator's data cannot show whether there was one. */
static bool explain_lack(const struct session *session, struct error *error)
{
    const struct target *target = session->target;
    if (target->read_error)
        return fail(error, "cannot read the core: %s; check the disk, or copy the core again",
                    strerror(target->read_error));
    if (target->lacks_own_data)
        return fail(
            error,
            "the core holds none of the process's own memory, because coredump_filter left it "
            "out; write 0x33 to /proc/PID/coredump_filter before the next crash");
    if (target->is_cut)
        return fail(error, "nothing of the allocator's is left to read, because %s",
                    notes_find(&target->notes, NOTE_INPUT_CUT)->text);
    return true;
}

static bool explain_no_allocator(const struct session *session, struct error *error)
{
    const struct allocator *wanted = allocator_with_profiler();
    return fail_as(error, ERROR_NO_ALLOCATOR,
                   "no %s in this process (its allocator is %s), so there are no stacks; to get a "
                   "profile next time, %s",
                   wanted->name, unsupported_allocator(&session->scope),
                   unsupported_how_to_adopt(&session->scope));
}

bool session_explain_no_stacks(const struct session *session, struct error *error)
{
    const struct heap *first = session_profiler_heap(session);
    if (!first)
        return explain_lack(session, error) && explain_no_allocator(session, error);
    if (first->profiling != PROFILING_LOST || explain_lack(session, error))
        first->allocator->profiler->explain(first, error);
    return false;
}

bool session_explain_no_profile(const struct session *session, struct error *error)
{
    struct error why;
    session_explain_no_stacks(session, &why);
    return fail_as(error, why.kind, "%s%s", why.message,
                   why.kind == ERROR_NO_PROFILER || why.kind == ERROR_NO_ALLOCATOR ||
                           session_has_census(session)
                       ? "; meanwhile 'heapinspect report' says what can be learned without stacks"
                       : "");
}

bool session_explain_no_census(const struct session *session, struct error *error)
{
    const struct heap *first = NULL;
    vec_each (heap, &session->heaps)
        first = !first && heap_is_in_use(*heap) && !(*heap)->has_census ? *heap : first;
    const char *name = unsupported_allocator(&session->scope);
    for (const struct allocator *const *row = session->scope.allocators; *row; row++)
        if (!session->heaps.len && !strcmp(name, (*row)->name))
            return explain_lack(session, error) &&
                   fail_as(error, ERROR_NO_ALLOCATOR,
                           "%s's malloc has not allocated anything in this process, or its records "
                           "are overwritten or in a form that cannot be read; 'heapinspect arenas' "
                           "lists the mappings",
                           name);
    if (!first)
        return session_explain_no_stacks(session, error);
    if (explain_lack(session, error))
        first->allocator->explain_no_census(first, error);
    return false;
}

void session_describe(const struct session *session, note_vec *notes)
{
    const struct target *target = session->target;
    if (target->pid)
        notes_add_fact(notes, NOTE_PROCESS, "process", "%s (pid %d)", target->name, target->pid);
    if (target == &session->process.target)
        notes_add_fact(notes, NOTE_SOURCE, "source", "the process's memory");
    else if (target->signal)
        notes_add_fact(notes, NOTE_SOURCE, "source", "a core dump, made at %s",
                       signal_name(target->signal));
    else
        notes_add_fact(notes, NOTE_SOURCE, "source", "a core dump");
    notes_copy(notes, &target->notes);
    if (target->read_error)
        notes_add(notes, NOTE_READ_ERROR,
                  "part of the core could not be read (%s), so the damage may be the disk's and "
                  "not the process's; check the disk, or copy the core again",
                  strerror(target->read_error));
}
