/* The containers of libstdc++ and libc++, and what the compilers add to names. */
#include "base/text.h"
#include "runtime/cxx/cxx.h"
#include "unwind/names/type_names.h"

static uint64_t character_size(const char *name)
{
    AUTO_FREE char *character = type_name_first_argument(name);
    if (!character || !strcmp(character, "wchar_t") || !strcmp(character, "char32_t"))
        return 4;
    return !strcmp(character, "char16_t") ? 2 : 1;
}

/* The library's own DWARF is seldom there, so a string may be only declared, and goes by offsets.
 */
// clang-format off
#define OF_TEXT .is_text = true, .character_size = character_size

static const struct container containers[] = {
    /* libstdc++ */
    {"std::vector<", SHAPE_RANGE, .parts = {"_M_start", "_M_finish", "_M_end_of_storage"}},
    /* From GCC 5 on: _M_p, _M_string_length, _M_allocated_capacity. */
    {"std::__cxx11::basic_string<", SHAPE_STRING, {"@0", "@8", "@16"}, .size = 32, OF_TEXT},
    /* _GLIBCXX_DEQUE_BUF_SIZE is 512, and _M_node is the fourth word of an iterator. */
    {"std::deque<", SHAPE_ITERATOR_DEQUE, {"_M_map", "_M_map_size", "_M_start", "_M_finish"}, .block_bytes = 512, .min_in_block = 1, .map_link = 24},
    /* A node starts with _M_next, and in a list then has _M_prev. */
    {"std::list<", SHAPE_NODES, {"_M_node._M_next"}, .header = 16, .links = {1, 0}},
    {"std::forward_list<", SHAPE_NODES, {"_M_head"}, .header = 8, .links = {1, 0}},
    {"std::_Hashtable<", SHAPE_NODES, {"_M_before_begin", "_M_buckets"}, .element = 1, .header = 8, .links = {1, 0}},
    /* _Rb_tree_node_base: _M_color, _M_parent, _M_left, _M_right. */
    {"std::_Rb_tree<", SHAPE_NODES, {"_M_parent"}, .element = 1, .header = 32, .links = {2, 16, 24}},
    /* _Sp_counted_base: the vtable, and two counts of 32 bits. */
    {"std::__shared_ptr<", SHAPE_SHARED, {"_M_refcount", "_M_ptr"}, .header = 16},
    {"std::__weak_ptr<", SHAPE_SHARED, {"_M_refcount", "_M_ptr"}, .header = 16, .is_weak = true},
    {"std::optional<", SHAPE_OPTIONAL, .parts = {"_M_engaged"}},
    {"std::variant<", SHAPE_VARIANT, .parts = {"_M_index"}},
    /* Before GCC 5, or with its old ABI: _M_p follows _Rep's length, capacity and count. */
    {"std::basic_string<", SHAPE_PREFIXED_STRING, {"@0"}, .header = 24, .size = 8, OF_TEXT},

    /* libc++, with version 1 of its ABI */
    {"std::vector<", SHAPE_RANGE, .parts = {"__begin_", "__end_", "__end_cap_|__cap_"}},
    /* __long: __cap_, __size_, __data_. */
    {"std::__1::basic_string<", SHAPE_FLAGGED_STRING, {"@16", "@8", "@0"}, .size = 24, OF_TEXT},
    /* The figures are those of __deque_block_size. */
    {"std::deque<", SHAPE_INDEXED_DEQUE, {"__map_.__first_|__map_.__front_cap_", "__map_.__begin_", "__map_.__end_", "__start_", "__size_"}, .block_bytes = 4096, .min_in_block = 16},
    /* __list_node_base: __prev_, __next_. */
    {"std::list<", SHAPE_NODES, {"__end_.__next_"}, .header = 16, .links = {1, 8}},
    {"std::forward_list<", SHAPE_NODES, {"__before_begin_"}, .header = 8, .links = {1, 0}},
    /* __tree_node_base: __left_, __right_, __parent_, and the byte __is_black_. */
    {"std::__tree<", SHAPE_NODES, {"__pair1_|__end_node_"}, .header = 25, .links = {2, 0, 8}},
    /* __hash_node: __next_, __hash_. */
    {"std::__hash_table<", SHAPE_NODES, {"__p1_|__first_node_", "__bucket_list_"}, .header = 16, .links = {1, 0}},
    /* __shared_weak_count: the vtable, and two counts of 64 bits. */
    {"std::shared_ptr<", SHAPE_SHARED, {"__cntrl_", "__ptr_"}, .header = 24},
    {"std::weak_ptr<", SHAPE_SHARED, {"__cntrl_", "__ptr_"}, .header = 24, .is_weak = true},
    {"std::optional<", SHAPE_OPTIONAL, .parts = {"__engaged_"}},
    {"std::variant<", SHAPE_VARIANT, .parts = {"__index"}},

    /* Both */
    {"std::unique_ptr<", .shape = SHAPE_OWNER},
    {"std::map<", .shape = SHAPE_WRAPPER},
    {"std::multimap<", .shape = SHAPE_WRAPPER},
    {"std::set<", .shape = SHAPE_WRAPPER},
    {"std::multiset<", .shape = SHAPE_WRAPPER},
    {"std::unordered_", .shape = SHAPE_WRAPPER},
    {"std::queue<", .shape = SHAPE_WRAPPER},
    {"std::stack<", .shape = SHAPE_WRAPPER},
    {"std::priority_queue<", .shape = SHAPE_WRAPPER},
};
// clang-format on

/* A name may have an inline namespace that the row leaves out. */
static bool name_starts_with(const char *name, const char *start)
{
    static const char *const spaces[] = {"std::__1::", "std::__cxx11::"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (starts_with(name, spaces[i]) && !starts_with(start, spaces[i]))
            return starts_with(name + strlen(spaces[i]), start + strlen("std::"));
    return starts_with(name, start);
}

static bool is_library_type(const char *name)
{
    return starts_with(name, "std::") || starts_with(name, "__gnu_cxx::");
}

static bool is_internal_type(const char *name)
{
    return name_starts_with(name, "std::_");
}

static bool is_vtable_member(const char *name)
{
    return starts_with(name, "_vptr");
}

/* An ABI tag, such as "[abi:cxx11]", is no part of the name that was written. */
static void shorten_variable_name(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

const struct type_rules cxx_types = {
    .containers = containers,
    .container_count = COUNT_OF(containers),
    .name_starts_with = name_starts_with,
    .is_library_type = is_library_type,
    .is_internal_type = is_internal_type,
    .is_vtable_member = is_vtable_member,
    .shorten_variable_name = shorten_variable_name,
};
