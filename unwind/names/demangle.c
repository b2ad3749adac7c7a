#include "unwind/names/demangle.h"

#include <setjmp.h>
#include <string.h>
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Red Hat and Alpine */
#endif

#include "base/alloc.h"
#include "base/text.h"
#include "unwind/elf/symtab.h"

/* Back-references let a short symbol stand for gigabytes of text, so the length is watched while
 * the library writes. Its own stack use grows with the symbol. */
enum { MAX_SYMBOL_BYTES = 16 << 10, MAX_NAME_BYTES = 64 << 10 };

struct sink {
    char text[MAX_NAME_BYTES];
    size_t length;
    jmp_buf too_long;
};

bool is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

static void append(const char *text, size_t length, void *context)
{
    struct sink *sink = context;
    if (length > sizeof sink->text - sink->length)
        longjmp(sink->too_long, 1);
    memcpy(sink->text + sink->length, text, length);
    sink->length += length;
}

static bool demangle_into(struct sink *sink, const char *symbol)
{
    if (setjmp(sink->too_long))
        return false;
    sink->length = 0;
    /* Rust's older symbols are those of C++, with a hash as their last part. */
    if ((symbol[1] == 'R' || strstr(symbol, "17h")) &&
        rust_demangle_callback(symbol, DMGL_ANSI, append, sink))
        return true;
    /* The library's own limit of 2,048 refuses the longer names of real templates. */
    sink->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, sink);
}

char *demangle(const char *symbol)
{
    char *base = text_copy_n(symbol, symbol_base_length(symbol));
    struct sink sink;
    if (!is_mangled(base) || strlen(base) > MAX_SYMBOL_BYTES || !demangle_into(&sink, base))
        return base;
    alloc_free(base);
    return text_copy_n(sink.text, sink.length);
}

char *demangle_type(const char *mangled)
{
    static const char start[] = "typeinfo name for ";
    AUTO_FREE char *symbol = text_format("_ZTS%s", mangled);
    AUTO_FREE char *name = demangle(symbol);
    return starts_with(name, start) ? text_copy(name + strlen(start)) : NULL;
}
