#include "death/death.h"

const char *death_kind_name(enum death_kind kind)
{
    static const char *const names[DEATH_KINDS] = {
        [DEATH_NULL_POINTER] = "null_pointer",
        [DEATH_WILD_POINTER] = "wild_pointer",
        [DEATH_UNMAPPED] = "unmapped_address",
        [DEATH_PROTECTED] = "protected_address",
        [DEATH_USE_AFTER_FREE] = "use_after_free",
        [DEATH_REUSED] = "reused_block",
        [DEATH_OVERFLOW] = "overflow",
        [DEATH_DOUBLE_FREE] = "double_free",
        [DEATH_INVALID_FREE] = "invalid_free",
        [DEATH_HEAP_DAMAGE] = "heap_damage",
        [DEATH_STACK_OVERFLOW] = "stack_overflow",
        [DEATH_STACK_SMASHED] = "stack_smashed",
        [DEATH_HEAP_FULL] = "heap_full",
        [DEATH_ABSURD_REQUEST] = "absurd_request",
        [DEATH_ALLOCATION_FAILED] = "allocation_failed",
        [DEATH_EXCEPTION] = "exception",
        [DEATH_PANIC] = "panic",
        [DEATH_ASSERTION] = "assertion",
        [DEATH_ABORT] = "abort",
        [DEATH_SIGNAL] = "signal",
    };
    return names[kind];
}

bool death_may_be_of_memory(const struct death *death)
{
    return death->kind == DEATH_NONE || death->kind == DEATH_HEAP_FULL ||
           death->kind == DEATH_ALLOCATION_FAILED;
}

void death_free(struct death *death)
{
    intern_free(&death->strings);
}

void heap_check_free(struct heap_check *check)
{
    vec_free(&check->damage);
    vec_free(&check->dangling);
    intern_free(&check->strings);
}
