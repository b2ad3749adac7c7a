/* The types of a process's binaries. A type is read from DWARF when it is first needed, with its
 * typedefs and qualifiers removed. Types and their names stay valid until the table is closed, and
 * every debug_info that was passed in must stay open as long. No function returns null unless its
 * comment says so. A table is for one thread at a time. */
#pragma once

#include "unwind/dwarf/debug_info.h"
#include "unwind/types/variable.h"

/* The order matters: the scalars are adjacent, the forms before TYPE_ARRAY have no parts, and those
 * from TYPE_STRUCT on have members. */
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
    uint32_t number; /* its index in the table; 0 is void */
    uint64_t size;
    uint64_t count; /* of an array's elements, in all its dimensions; 0 if it is open */
};

enum member_role {
    MEMBER_DATA,
    MEMBER_BITS,
    MEMBER_BASE,
    MEMBER_VIRTUAL_BASE, /* the word `value` bytes before the vtable holds its offset */
    MEMBER_TAG,          /* of a Rust enum, whose variants follow */
    MEMBER_VARIANT,      /* present if the tag is `value` */
    MEMBER_LAST_VARIANT, /* present if the tag matches no other variant */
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

/* Frees the table with all its types, and sets `*table` to null. It may be null already. */
void type_table_close(struct type_table **table);

/* Returns the type with this `number`, which must exist. */
const struct type *type_numbered(const struct type_table *table, uint32_t number);

/* Returns the type of a variable's DIE, or void if it has none. */
const struct type *type_of_entry(struct type_table *table, struct debug_info *info,
                                 struct debug_entry variable);

/* Returns the type or typedef with this qualified name, or null if there is none or several
 * differ. */
const struct type *type_named(struct type_table *table, struct debug_info *info, const char *name);

/* Returns the type of the global that contains the link-time `address`, or null. For a thread-local
 * variable, `address` is an offset in the TLS block. `pieces` is replaced by the variable's
 * pieces. */
const struct type *type_of_variable(struct type_table *table, struct debug_info *info,
                                    uint64_t address, bool is_thread_local, piece_vec *pieces);

/* Returns the C++ class with this demangled name, or null. It is looked for in the unit that
 * contains `method`, the link-time address of one of its methods. */
const struct type *type_of_class(struct type_table *table, struct debug_info *info,
                                 const char *name, uint64_t method);

/* Returns the concrete type behind a Rust `dyn` pointer with this link-time vtable. Returns null if
 * it is unknown, or if several types share the vtable. */
const struct type *type_of_rust_vtable(struct type_table *table, struct debug_info *info,
                                       uint64_t vtable);

/* Returns the qualified name, as the compiler wrote it. */
const char *type_name(const struct type *type);

/* Returns the type that a pointer points at, or the type of an array's elements. */
const struct type *type_target(const struct type *type);

/* Returns the members and base classes of a struct or union. Any other type has none. */
const member_vec *type_members(const struct type *type);

/* Returns the template argument with this index, counting only arguments that are types, or
 * null. */
const struct type *type_argument(const struct type *type, size_t index);

/* Returns the alignment in bytes, as declared or as inferred from the members. It is at least 1. */
uint64_t type_alignment(const struct type *type);

static inline bool type_is_scalar(const struct type *type)
{
    return type->form >= TYPE_UNSIGNED && type->form <= TYPE_CHARACTER;
}
