#include "view/wrapper_names.h"

// clang-format off
const char usual_wrappers[] = "^("
    /* C++ */ "operator new|(std|__gnu_cxx|__cxxabiv1)::|__cxa_allocate_exception$|"
    /* Rust */ "<?(alloc|core|std|hashbrown|(tikv_)?jemallocator)::|_*(rustc::_*)?(rust|rg|rdl)_(re)?alloc|"
               "<[^ :]+ as (alloc|core|std)::|<.* as core::alloc::.*Alloc(ator)?>::|"
    /* C */ "(z|ztry|x|g_|g_try_|CRYPTO_|sqlite3_)?(m|c|re|z)alloc(0|64)?(_n|_usable|_usable_internal|_num)?$|"
            "(_*GI_*|__|z|x|g_)?strn?dup$|(__libc_|x)?reallocarray$|"
    /* CPython */ "_?Py(Mem|Object)_(Raw|Debug|DebugRaw)?(Malloc|Calloc|Realloc|Alloc)$)";

const char known_wrappers[] = "^("
    /* C++ */ ".*::(operator new(\\[\\])?|malloc|calloc|realloc|strdup)|"
              ".*[aA]llocator(<.*>)?::(re|do_)?alloc(ate|NoTrack)?(<.*>)?|"
    /* APR */ "apr_p(c?alloc|strn?dup|memdup)|"
    /* BIND */ "isc__?mem(pool)?_(c?get|c?reget|allocate|reallocate|strn?dup)|"
    /* ClickHouse */ "DB::PODArray(Base)?<.*|DB::Arena::(alloc|addChunk|addMemoryChunk)|"
    /* HotSpot */ "(A|Rea)llocateHeap|ChunkPool::allocate|Arena::(grow|A(m|re)alloc.*)|resource_allocate_bytes|"
    /* MariaDB */ "my_(multi_|large_|once_)?(m|re)?alloc|my_(strn?|mem)dup|(multi_|init_)?alloc_root|sf_malloc|"
    /* nginx */ "ngx_(p?[cn]?alloc|p?memalign|palloc_(block|large|small)|pstrdup)|"
    /* Perl */ "Perl_(safesys(m|c|re)alloc|savepvn?)|"
    /* PHP */ "_+(e|safe_e|zend_)(m|c|re)alloc|"
    /* PostgreSQL */ "(re)?palloc(0|0fast|_extended)?|pn?strdup|MemoryContext(Alloc.*|Strdup)|DynaHashAlloc|"
                     "(AllocSet|Generation|Slab|Bump)(Alloc.*|Realloc|ContextCreate.*)|(pg|guc)_(m|re)alloc0?|"
    /* Ruby */ "(ruby|objspace)_x(m|c|re)alloc[02]?|"
    /* SQLite */ "sqlite3(Db|Mem)?(Malloc|Realloc).*|"
    /* talloc */ "_*talloc(_zero|_array|_zero_array|_realloc|_realloc_array|_named_const|_strn?dup)?|"
    /* Tcl */ "Tcl(p|_|_Attempt)(Alloc|Realloc))$";

const char likely_wrappers[] = "([aA]lloc(ate)?[0-9z]*|_(malloc|calloc|realloc)_.*|[mM]emalign|dup)$";
// clang-format on
