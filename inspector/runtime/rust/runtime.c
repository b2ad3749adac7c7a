#include "runtime/rust/runtime.h"

#include "base/text.h"
#include "runtime/rust/crashes.h"

static bool points_to_str(const char *name)
{
    return strstr(name, "<str,") || !strcmp(name, "&str");
}

/* rustc describes a pointer to a slice as {data_ptr, length}, and one to a trait object as
 * {pointer, vtable}. RcInner and ArcInner start with a strong and a weak count, which are the
 * header of 16.
 *
 * drain, extend and collect leave a vector's length behind for as long as the caller's code runs. A
 * task can even wait inside the drain of a VecDeque, and has no pointer into the buffer then. */
// clang-format off
#define WIDE_PARTS {"data_ptr|pointer", "length|vtable"}
#define MAY_BE_WIDE .inner_parts = WIDE_PARTS, .points_to_text = points_to_str
#define WRAPS_TEXT .inner_parts = {"ptr", "len"}, .is_text = true

static const struct container containers[] = {
    {"alloc::vec::Vec<", SHAPE_COUNTED, {"buf.ptr", "len", "buf.cap"}, .length_may_lag = true},
    {"alloc::collections::vec_deque::VecDeque<", SHAPE_RING, {"buf.ptr", "len", "buf.cap", "head"}, .length_may_lag = true, .may_be_suspended = true},
    {"hashbrown::raw::RawTable<", SHAPE_SWISS_TABLE, .parts = {"ctrl", "bucket_mask", "items"}},
    {"hashbrown::raw::inner::RawTable<", SHAPE_SWISS_TABLE, .parts = {"ctrl", "bucket_mask", "items"}},
    {"alloc::collections::btree::map::BTreeMap<", SHAPE_B_TREE, {"root.node.pointer", "root.height"}, .inner_parts = {"keys", "vals", "len"}},
    {"alloc::rc::Rc<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, MAY_BE_WIDE, .header = 16},
    {"alloc::sync::Arc<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, MAY_BE_WIDE, .header = 16},
    {"alloc::rc::Weak<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, MAY_BE_WIDE, .header = 16, .is_weak = true},
    {"alloc::sync::Weak<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, MAY_BE_WIDE, .header = 16, .is_weak = true},
    {"alloc::boxed::Box<", SHAPE_WIDE, WIDE_PARTS, MAY_BE_WIDE},
    {"&", SHAPE_WIDE, WIDE_PARTS, MAY_BE_WIDE, .is_borrowed = true},
    {"*", SHAPE_WIDE, WIDE_PARTS, MAY_BE_WIDE, .is_borrowed = true},
    {"alloc::string::String", SHAPE_WRAPPER, WRAPS_TEXT},
    {"std::ffi::os_str::OsString", SHAPE_WRAPPER, WRAPS_TEXT},
    {"std::path::PathBuf", SHAPE_WRAPPER, WRAPS_TEXT},
    {"std::collections::hash::", .shape = SHAPE_WRAPPER},
    {"hashbrown::", .shape = SHAPE_WRAPPER},
    {"alloc::collections::btree::set::BTreeSet<", .shape = SHAPE_WRAPPER},
    {"alloc::collections::binary_heap::BinaryHeap<", .shape = SHAPE_WRAPPER},
};
// clang-format on

static bool is_library_type(const char *name)
{
    static const char *const crates[] = {
        "std::",         "core::",     "alloc::", "hashbrown::", "once_cell::",
        "lazy_static::", "lock_api::", "spin::",  NULL};
    /* The names that C and C++ give to types without one also start with a parenthesis. */
    bool is_tuple =
        *name == '(' && !starts_with(name, "(unnamed") && !starts_with(name, "(anonymous");
    return is_tuple || starts_with_any(name, crates);
}

static bool is_internal_type(const char *name)
{
    static const char *const internals[] = {"alloc::collections::btree::", "alloc::rc::RcInner<",
                                            "alloc::rc::RcBox<", "alloc::sync::ArcInner<", NULL};
    return starts_with_any(name, internals);
}

static bool is_owning_pointer(const char *name)
{
    return starts_with(name, "alloc::boxed::Box<");
}

/* DWARF calls the fields of a tuple "__0", "__1" and so on. */
static const char *written_member_name(const char *name)
{
    bool is_numbered =
        starts_with(name, "__") && name[2] && !name[2 + strspn(name + 2, "0123456789")];
    return is_numbered ? name + 2 : name;
}

static void shorten_variable_name(char *name)
{
    /* thread_local! hides the storage inside the variable, under a name that varies by release. */
    static const char *const insides[] = {"::{{constant}}", "::{constant#", "::{K#", "::__getit",
                                          "::__RUST_STD_INTERNAL"};
    for (size_t i = 0; i < COUNT_OF(insides); i++) {
        char *inside = strstr(name, insides[i]);
        if (inside)
            *inside = '\0';
    }
    /* So does lazy_static!, inside "<NAME as Deref>::deref". */
    char *trait = strstr(name, " as ");
    if (*name == '<' && trait && ends_with(name, "::__stability::LAZY")) {
        *trait = '\0';
        memmove(name, name + 1, strlen(name));
    }
}

/* A Waker points at the value that follows the two counts of an Arc. If the value is empty, that is
 * the start of the next object, and nothing tells which of the two is meant. */
static bool is_header_only(const struct memory *memory, struct range object)
{
    /* The limit tells counts from pointers and from most other data. */
    enum { MAX_REFERENCES = 1 << 20 };
    uint64_t counts[2];
    return object.end - object.start == sizeof counts &&
           memory_read(memory, object.start, counts, sizeof counts) &&
           counts[0] - 1 < MAX_REFERENCES && counts[1] - 1 < MAX_REFERENCES;
}

static const struct type_rules types = {
    .containers = containers,
    .container_count = COUNT_OF(containers),
    .is_library_type = is_library_type,
    .is_internal_type = is_internal_type,
    .is_owning_pointer = is_owning_pointer,
    .written_member_name = written_member_name,
    .shorten_variable_name = shorten_variable_name,
    .type_of_wide_vtable = type_of_rust_vtable,
};

const struct runtime rust_runtime = {
    .name = "Rust", .types = &types, .is_header_only = is_header_only, .crashes = &rust_crashes};
