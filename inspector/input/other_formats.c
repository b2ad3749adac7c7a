#include "input/other_formats.h"

#include "base/alloc.h"

/* A signature is either the very start of a file, or a phrase within this many bytes of it. */
enum { SEARCHED = 4096 };
#define UNPACK "unpack it, and give the dump"
#define SOURCE "give the .heap or pprof file that it was made from"
#define AT_START(text) text, sizeof(text) - 1, true
#define NEAR_START(text) text, sizeof(text) - 1, false

/* The first row that matches wins, so the vaguer phrases come last. */
// clang-format off
static const struct other_format {
    const char *signature;
    size_t length;
    bool is_at_start;
    const char *name, *advice;
} formats[] = {
    {AT_START("JAVA PROFILE"), "a Java heap dump (HPROF)", "open it with Eclipse MAT; for native memory, give a core"},
    {AT_START("FLR\0"), "a Java Flight Recorder file", "open it with jfr"},
    {AT_START("PERFILE2"), "perf's data", "open it with perf report"},
    {AT_START("memray\0"), "a Memray capture", "open it with memray"},
    {AT_START("MDMP"), "a minidump", "give an ELF core"},
    {AT_START("KDUMP "), "a dump of the kernel", "open it with crash"},
    {AT_START("\xcf\xfa\xed\xfe"), "a Mach-O file", "on macOS, have jemalloc write a .heap file"},
    {AT_START("go1.7 heap dump"), "a Go heap dump", "give what pprof.WriteHeapProfile writes"},
    {AT_START("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), "a CPU profile of gperftools", "open it with pprof"},
    {AT_START("7z\xbc\xaf"), "a 7-Zip archive", UNPACK},
    {AT_START("Rar!"), "a RAR archive", UNPACK},
    {AT_START("070701"), "a cpio archive", UNPACK},
    {AT_START("\x89LZO"), "lzop's data", UNPACK},
    {AT_START("\x1f\x9d"), "compress's data", UNPACK},
    {AT_START("%PDF"), "a PDF document", SOURCE},
    {AT_START("%!PS"), "a PostScript document", SOURCE},
    {AT_START("\x89PNG"), "a picture", SOURCE},
    {AT_START("GIF8"), "a picture", SOURCE},
    {AT_START("\xff\xd8\xff"), "a picture", SOURCE},
    {AT_START("version https://git-lfs"), "a Git LFS pointer", "fetch the file with git lfs pull"},
    {AT_START("ProblemType: Crash"), "an Apport report", "give the CoreDump that apport-unpack takes out of it"},
    {AT_START("v 10"), "heaptrack's data", "give what heaptrack_print --print-flamegraph writes"},
    {AT_START("desc: "), "Massif's output", "open it with ms_print"},
    {NEAR_START("h\0e\0a\0p\0"), "UTF-16 text without a byte-order mark", "convert it to UTF-8, as with 'iconv -f UTF-16LE' or 'iconv -f UTF-16BE'"},
    {NEAR_START("\nmem_heap_B="), "Massif's output", "open it with ms_print"},
    {NEAR_START("\"dhatFileVersion\""), "DHAT's JSON", "open it with dh_view.html or Firefox Profiler"},
    {NEAR_START("\"node_fields\""), "a V8 heap snapshot", "open it in DevTools"},
    {NEAR_START("\"callFrame\""), "a V8 profile", "open it in DevTools"},
    {NEAR_START("speedscope"), "a speedscope file", SOURCE},
    {NEAR_START("\"warning_codes\""), "a JSON report of heapinspect", "give the core or the pprof file"},
    {NEAR_START("Begin jemalloc statistics"), "jemalloc's statistics", "they have no stacks, so give a core or what prof.dump writes"},
    {NEAR_START("\"jemalloc\":"), "jemalloc's statistics", "they have no stacks, so give a core or what prof.dump writes"},
    {NEAR_START("\"stack_traces\""), "jemalloc's prof_log", "give what prof.dump writes"},
    {NEAR_START("<malloc version="), "the statistics of malloc_info", "give a core"},
    {NEAR_START("Bytes in use by application"), "tcmalloc's statistics", "give its heap profile"},
    {NEAR_START("LeakSanitizer"), "a report of LeakSanitizer", "give a core of a build without it"},
    {NEAR_START("HEAP SUMMARY"), "a report of valgrind", "give a core of a run without it"},
    {NEAR_START(" profile: total "), "a Go profile of something other than the heap", "give /debug/pprof/heap"},
    {NEAR_START("events: "), "a Callgrind file", SOURCE},
    {NEAR_START("digraph "), "a Graphviz graph", SOURCE},
    {NEAR_START("<svg"), "an SVG picture", SOURCE},
    {NEAR_START("<html"), "a web page", "download the raw file"},
    {NEAR_START("Total: "), "a table that jeprof or pprof printed", SOURCE},
    {NEAR_START("flat%"), "a table that jeprof or pprof printed", SOURCE},
    {NEAR_START(" t*: "), "a part of a jemalloc dump, without its first line", "give all of it, from heap_v2/ on"},
};
// clang-format on

static const struct other_format *identify(struct bytes start)
{
    for (const struct other_format *format = formats; format < formats + COUNT_OF(formats);
         format++)
        if (start.len &&
            memmem(start.at, MIN(start.len, format->is_at_start ? format->length : SEARCHED),
                   format->signature, format->length))
            return format;
    return NULL;
}

bool other_format_is_certain(struct bytes start)
{
    const struct other_format *format = identify(start);
    return format && format->is_at_start;
}

bool other_format_refuse(struct bytes start, struct error *error)
{
    const struct other_format *format = identify(start);
    if (format)
        return fail(error,
                    "this is %s, and not a core dump or a heap profile that can be read here; %s",
                    format->name, format->advice);
    if (!start.len)
        return fail(error, "this is empty; copy it again, or check the free space where it was "
                           "written, and for a core also 'ulimit -c'");
    return fail(error,
                "this is not a core dump, a jemalloc .heap file, a pprof profile or folded "
                "stacks; give one of those, plain, compressed, in base64, or in a tar or zip "
                "archive, and with text in UTF-8 unless it has a byte-order mark");
}
