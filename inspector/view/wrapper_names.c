#include "view/wrapper_names.h"

#include "base/alloc.h"

/* Each pattern is an extended regular expression. A program's pattern must match the whole name. A
 * runtime's pattern need only match its start, so that it can stand for a whole namespace. */
// clang-format off
static const struct {
    enum wrapper_origin origin;
    const char *pattern;
} wrappers[] = {
    /* C++ */
    {WRAPPER_OF_RUNTIME, "operator new|(std|__gnu_cxx|__cxxabiv1)::|__cxa_allocate_exception$"},
    /* Rust */
    {WRAPPER_OF_RUNTIME, "<?(alloc|core|std|hashbrown|(tikv_)?jemallocator)::|_*(rustc::_*)?(rust|rg|rdl)_(re)?alloc|"
        "<[^ :]+ as (alloc|core|std)::|<.* as core::alloc::.*Alloc(ator)?>::"},
    /* C */
    {WRAPPER_OF_RUNTIME, "(z|ztry|x|g_|g_try_|CRYPTO_|sqlite3_)?(m|c|re|z)alloc(0|64)?(_n|_usable|_usable_internal|_num)?$|"
        "(_*GI_*|__|z|x|g_)?strn?dup$|(__libc_|x)?reallocarray$"},
    /* CPython */
    {WRAPPER_OF_RUNTIME, "_?Py(Mem|Object)_(Raw|Debug|DebugRaw)?(Malloc|Calloc|Realloc|Alloc)$"},
    /* C++ */
    {WRAPPER_OF_PROGRAM, ".*::(operator new(\\[\\])?|malloc|calloc|realloc|strdup)|"
        ".*[aA]llocator(<.*>)?::(re|do_)?alloc(ate|NoTrack)?(<.*>)?"},
    /* APR */
    {WRAPPER_OF_PROGRAM, "apr_p(c?alloc|strn?dup|memdup)"},
    /* BIND */
    {WRAPPER_OF_PROGRAM, "isc__?mem(pool)?_(c?get|c?reget|allocate|reallocate|strn?dup)"},
    /* ClickHouse */
    {WRAPPER_OF_PROGRAM, "DB::PODArray(Base)?<.*|DB::Arena::(alloc|addChunk|addMemoryChunk)"},
    /* HotSpot */
    {WRAPPER_OF_PROGRAM, "(A|Rea)llocateHeap|ChunkPool::allocate|Arena::(grow|A(m|re)alloc.*)|resource_allocate_bytes"},
    /* MariaDB */
    {WRAPPER_OF_PROGRAM, "my_(multi_|large_|once_)?(m|re)?alloc|my_(strn?|mem)dup|(multi_|init_)?alloc_root|sf_malloc"},
    /* nginx */
    {WRAPPER_OF_PROGRAM, "ngx_(p?[cn]?alloc|p?memalign|palloc_(block|large|small)|pstrdup)"},
    /* Perl */
    {WRAPPER_OF_PROGRAM, "Perl_(safesys(m|c|re)alloc|savepvn?)"},
    /* PHP */
    {WRAPPER_OF_PROGRAM, "_+(e|safe_e|zend_)(m|c|re)alloc"},
    /* PostgreSQL */
    {WRAPPER_OF_PROGRAM, "(re)?palloc(0|0fast|_extended)?|pn?strdup|MemoryContext(Alloc.*|Strdup)|DynaHashAlloc|"
        "(AllocSet|Generation|Slab|Bump)(Alloc.*|Realloc|ContextCreate.*)|(pg|guc)_(m|re)alloc0?"},
    /* Ruby */
    {WRAPPER_OF_PROGRAM, "(ruby|objspace)_x(m|c|re)alloc[02]?"},
    /* SQLite */
    {WRAPPER_OF_PROGRAM, "sqlite3(Db|Mem)?(Malloc|Realloc).*"},
    /* talloc */
    {WRAPPER_OF_PROGRAM, "_*talloc(_zero|_array|_zero_array|_realloc|_realloc_array|_named_const|_strn?dup)?"},
    /* Tcl */
    {WRAPPER_OF_PROGRAM, "Tcl(p|_|_Attempt)(Alloc|Realloc)"},
};
// clang-format on

static void compile(regex_t *compiled, const char *pattern)
{
    /* The patterns are our own, so only a lack of memory can make this fail. */
    if (regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB))
        out_of_memory();
}

void wrapper_names_compile(regex_t *compiled, enum wrapper_origin origin)
{
    AUTO_FREE char *choices = NULL;
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (wrappers[i].origin == origin)
            text_append(&choices, "|", "%s", wrappers[i].pattern);
    AUTO_FREE char *pattern =
        text_format("^(%s)%s", choices, origin == WRAPPER_OF_PROGRAM ? "$" : "");
    compile(compiled, pattern);
}

void wrapper_names_compile_hints(regex_t *compiled)
{
    compile(compiled, "([aA]lloc(ate)?[0-9z]*|_(malloc|calloc|realloc)_.*|[mM]emalign|dup)$");
}
