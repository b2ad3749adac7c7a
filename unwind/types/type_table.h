/* The types of a process's programs. Each is read from DWARF when it is first met, without its
 * typedefs and qualifiers, and lasts as long as the table. No function here gives a null type
 * unless it says so. */
#pragma once

#include "unwind/dwarf/debug_info.h"
#include "unwind/types/variable.h"

enum type_form {
    TYPE_OPAQUE, /* void, or one that is declared and nowhere defined */
    TYPE_FUNCTION,
    TYPE_UNSIGNED,
    TYPE_SIGNED,
    TYPE_FLOAT,
    TYPE_CHARACTER,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
};

struct type {
    enum type_form form;
    uint32_t number; /* from 0 */
    uint64_t size;
    uint64_t count; /* of an array's elements, in all its dimensions; 0 if it is open */
};

enum member_role {
    MEMBER_DATA,
    MEMBER_BITS,
    MEMBER_BASE,
    MEMBER_VIRTUAL_BASE, /* its offset is `value` bytes before the vtable */
    MEMBER_TAG,          /* of a Rust enum, whose variants follow */
    MEMBER_VARIANT,      /* present if the tag is `value` */
    MEMBER_LAST_VARIANT, /* present if no other is */
};

struct type_member {
    const char *name; /* "" if it has none */
    const struct type *type;
    uint64_t offset, value;
    enum member_role role;
};
typedef VEC(struct type_member) member_vec;

struct type_table;

struct type_table *type_table_open(void);
void type_table_close(struct type_table **table);

const struct type *type_numbered(const struct type_table *table, uint32_t number);
const struct type *type_of_entry(struct type_table *table, struct debug_info *info,
                                 struct debug_entry variable);

/* These four give null if there is none. Addresses are those of link time. */
const struct type *type_named(struct type_table *table, struct debug_info *info, const char *name);
/* Of the global or thread-local variable around an address, whose pieces replace `pieces`. */
const struct type *type_of_variable(struct type_table *table, struct debug_info *info,
                                    uint64_t address, bool is_thread_local, piece_vec *pieces);
/* The C++ class of this demangled name, from the unit that has one of its methods. */
const struct type *type_of_class(struct type_table *table, struct debug_info *info,
                                 const char *name, uint64_t method);
/* The concrete type behind a Rust `dyn` pointer. */
const struct type *type_of_rust_vtable(struct type_table *table, struct debug_info *info,
                                       uint64_t vtable);

/* With its scopes, as the compiler wrote it. */
const char *type_name(const struct type *type);
/* What a pointer points to, or an array's element. */
const struct type *type_target(const struct type *type);
const member_vec *type_members(const struct type *type);
/* A template's, counting types alone; or null. */
const struct type *type_argument(const struct type *type, size_t index);
uint64_t type_alignment(const struct type *type);

static inline bool type_is_scalar(const struct type *type)
{
    return type->form >= TYPE_UNSIGNED && type->form <= TYPE_CHARACTER;
}
