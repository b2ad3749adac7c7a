#include "graph/typing/containers.h"

#include "base/text.h"

enum { MAX_MEMBERS_SEARCHED = 256 };

// clang-format off
static const struct container rows[] = {
    /* libstdc++ */
    {"std::vector<", SHAPE_RANGE, .parts = {"_M_start", "_M_finish", "_M_end_of_storage"}},
    {"std::__cxx11::basic_string<", SHAPE_STRING, {"@0", "@8", "@16"}, .size = 32, .is_text = true},
    {"std::deque<", SHAPE_GNU_DEQUE, .parts = {"_M_map", "_M_map_size", "_M_start", "_M_finish"}},
    {"std::list<", SHAPE_NODES, {"_M_node._M_next"}, .header = 16, .links = {1, 0}},
    {"std::forward_list<", SHAPE_NODES, {"_M_head"}, .header = 8, .links = {1, 0}},
    {"std::_Rb_tree<", SHAPE_NODES, {"_M_parent"}, .element = 1, .header = 32, .links = {2, 16, 24}},
    {"std::_Hashtable<", SHAPE_NODES, {"_M_before_begin", "_M_buckets"}, .element = 1, .header = 8, .links = {1, 0}},
    {"std::__shared_ptr<", SHAPE_SHARED, {"_M_refcount", "_M_ptr"}, .header = 16},
    {"std::__weak_ptr<", SHAPE_SHARED, {"_M_refcount", "_M_ptr"}, .header = 16, .is_weak = true},
    {"std::optional<", SHAPE_OPTIONAL, .parts = {"_M_engaged"}},
    {"std::variant<", SHAPE_VARIANT, .parts = {"_M_index"}},
    /* libc++ */
    {"std::vector<", SHAPE_RANGE, .parts = {"__begin_", "__end_", "__end_cap_|__cap_"}},
    {"std::__1::basic_string<", SHAPE_LLVM_STRING, {"@16", "@8", "@0"}, .size = 24, .is_text = true},
    {"std::deque<", SHAPE_LLVM_DEQUE, .parts = {"__map_.__first_|__map_.__front_cap_", "__map_.__begin_", "__map_.__end_", "__start_", "__size_"}},
    {"std::list<", SHAPE_NODES, {"__end_.__next_"}, .header = 16, .links = {1, 8}},
    {"std::forward_list<", SHAPE_NODES, {"__before_begin_"}, .header = 8, .links = {1, 0}},
    {"std::__tree<", SHAPE_NODES, {"__pair1_|__end_node_"}, .header = 25, .links = {2, 0, 8}},
    {"std::__hash_table<", SHAPE_NODES, {"__p1_|__first_node_", "__bucket_list_"}, .header = 16, .links = {1, 0}},
    {"std::shared_ptr<", SHAPE_SHARED, {"__cntrl_", "__ptr_"}, .header = 24},
    {"std::weak_ptr<", SHAPE_SHARED, {"__cntrl_", "__ptr_"}, .header = 24, .is_weak = true},
    {"std::optional<", SHAPE_OPTIONAL, .parts = {"__engaged_"}},
    {"std::variant<", SHAPE_VARIANT, .parts = {"__index"}},
    /* Both, and libstdc++'s old ABI */
    {"std::basic_string<", SHAPE_OLD_STRING, {"@0"}, .header = 24, .size = 8, .is_text = true},
    {"std::unique_ptr<", .shape = SHAPE_OWNER},
    {"std::map<", .shape = SHAPE_WRAPPER},
    {"std::multimap<", .shape = SHAPE_WRAPPER},
    {"std::set<", .shape = SHAPE_WRAPPER},
    {"std::multiset<", .shape = SHAPE_WRAPPER},
    {"std::unordered_", .shape = SHAPE_WRAPPER},
    {"std::queue<", .shape = SHAPE_WRAPPER},
    {"std::stack<", .shape = SHAPE_WRAPPER},
    {"std::priority_queue<", .shape = SHAPE_WRAPPER},
    /* Rust */
    {"alloc::vec::Vec<", SHAPE_COUNTED, .parts = {"buf.ptr", "len", "buf.cap"}},
    {"alloc::collections::vec_deque::VecDeque<", SHAPE_RING, .parts = {"buf.ptr", "len", "buf.cap", "head"}},
    {"hashbrown::raw::RawTable<", SHAPE_SWISS_TABLE, .parts = {"ctrl", "bucket_mask", "items"}},
    {"hashbrown::raw::inner::RawTable<", SHAPE_SWISS_TABLE, .parts = {"ctrl", "bucket_mask", "items"}},
    {"alloc::collections::btree::map::BTreeMap<", SHAPE_B_TREE, .parts = {"root.node.pointer", "root.height"}},
    {"alloc::rc::Rc<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, .header = 16},
    {"alloc::sync::Arc<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, .header = 16},
    {"alloc::rc::Weak<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, .header = 16, .is_weak = true},
    {"alloc::sync::Weak<", SHAPE_COUNTED_BOX, {"ptr.pointer"}, .header = 16, .is_weak = true},
    {"alloc::boxed::Box<", SHAPE_WIDE, .parts = {"data_ptr|pointer", "length|vtable"}},
    {"&", SHAPE_WIDE, .parts = {"data_ptr|pointer", "length|vtable"}},
    {"*", SHAPE_WIDE, .parts = {"data_ptr|pointer", "length|vtable"}},
    {"alloc::string::String", SHAPE_WRAPPER, .is_text = true},
    {"std::ffi::os_str::OsString", SHAPE_WRAPPER, .is_text = true},
    {"std::path::PathBuf", SHAPE_WRAPPER, .is_text = true},
    {"std::collections::hash::", .shape = SHAPE_WRAPPER},
    {"hashbrown::", .shape = SHAPE_WRAPPER},
    {"alloc::collections::btree::set::BTreeSet<", .shape = SHAPE_WRAPPER},
    {"alloc::collections::binary_heap::BinaryHeap<", .shape = SHAPE_WRAPPER},
};

static const char *const libraries[] = {
    "std::", "__gnu_cxx::", "core::", "alloc::", "hashbrown::", "once_cell::", "lazy_static::",
    "lock_api::", "spin::",
};

static const char *const internals[] = {
    "std::_", "std::__detail::", "alloc::collections::btree::", "alloc::rc::RcInner<",
    "alloc::rc::RcBox<", "alloc::sync::ArcInner<",
};
// clang-format on

static bool name_starts_with(const char *name, const char *start)
{
    static const char *const spaces[] = {"std::__1::", "std::__cxx11::"};
    for (size_t i = 0; i < COUNT_OF(spaces) && starts_with(start, "std::"); i++)
        if (starts_with(name, spaces[i]) && !starts_with(start, spaces[i]))
            return starts_with(name + strlen(spaces[i]), start + strlen("std::"));
    return starts_with(name, start);
}

static bool is_among(const char *name, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (name_starts_with(name, starts[i]))
            return true;
    return false;
}

bool name_is_of_library(const char *name)
{
    bool is_tuple =
        *name == '(' && !starts_with(name, "(unnamed") && !starts_with(name, "(anonymous");
    return is_tuple || is_among(name, libraries, COUNT_OF(libraries));
}

bool name_is_internal(const char *name)
{
    return is_among(name, internals, COUNT_OF(internals));
}

/* The nearest to the surface. */
static bool enter_member(const char *name, size_t length, struct part *part)
{
    struct part queue[MAX_MEMBERS_SEARCHED] = {*part};
    for (size_t next = 0, count = 1; next < count; next++) {
        const member_vec *members = type_members(queue[next].type);
        vec_each (member, members) {
            struct part inner = {queue[next].offset + member->offset, member->type};
            if (!strncmp(member->name, name, length) && !member->name[length]) {
                *part = inner;
                return true;
            }
            if (count < COUNT_OF(queue))
                queue[count++] = inner;
        }
    }
    return false;
}

bool member_find(const struct type *type, const char *path, struct part *part)
{
    *part = (struct part){0, type};
    if (*path == '@')
        *part = (struct part){strtoull(path + 1, NULL, 10), NULL};
    for (bool is_found = true; *path != '@'; path++) {
        size_t length = strcspn(path, ".|");
        is_found = is_found && enter_member(path, length, part);
        path += length;
        if (*path == '.')
            continue;
        if (is_found || !*path)
            return is_found;
        *part = (struct part){0, type};
        is_found = true;
    }
    return true;
}

/* A type that is nested in a container has a name that starts like that of the container. */
static bool is_nested(const char *name)
{
    size_t depth = 0;
    for (const char *next = strchr(name, '<'); next && *next; next++) {
        depth += *next == '<';
        if (*next == '>' && next[-1] != '-' && !--depth)
            return starts_with(next + 1, "::");
    }
    return false;
}

const struct container *container_match(const struct type *type, struct part parts[MAX_PARTS])
{
    const char *name = type_name(type);
    for (const struct container *row = rows; row < rows + COUNT_OF(rows); row++) {
        bool matches = name_starts_with(name, row->name) && !is_nested(name) &&
                       (type->form == TYPE_STRUCT || row->size) &&
                       (!row->size || !type->size || type->size == row->size);
        for (size_t i = 0; matches && i < MAX_PARTS && row->parts[i]; i++)
            matches = member_find(type, row->parts[i], &parts[i]);
        if (matches)
            return row;
    }
    return NULL;
}
