#include "report/death_findings.h"

#include <signal.h>

#include "base/text.h"
#include "report/block_phrases.h"
#include "report/damage_findings.h"
#include "report/phrases.h"
#include "target/target.h"

static char *phrase_place(struct code_place place)
{
    char *phrase = phrase_name(place.function);
    if (place.file && place.line)
        text_append(&phrase, " ", "(%s:%u)", path_base(place.file), place.line);
    return phrase;
}

/* "The process crashed with SIGSEGV at 0x10 in `parse` (parse.c:12)" */
static char *describe_signal(const struct death *death)
{
    char *text = text_format("The process crashed with %s", signal_name(death->signal));
    if (death->has_address)
        text_append(&text, " ", "at address 0x%llx", (unsigned long long)death->address);
    AUTO_FREE char *callee = death->callee && death->signal != SIGABRT && !death->recursion.depth
                                 ? phrase_name(death->callee)
                                 : NULL,
                   *frame = death->frame.function ? phrase_place(death->frame) : NULL,
                   *caller = death->caller.function ? phrase_place(death->caller) : NULL;
    if (callee && frame)
        text_append(&text, " ", "in %s, called from %s", callee, frame);
    else if (frame)
        text_append(&text, " ", "in %s", frame);
    if (caller)
        text_append(&text, ", ", "on behalf of %s", caller);
    return text;
}

static const char *verb_of(enum access access)
{
    static const char *const verbs[] = {"used", "read from", "wrote to", "called"};
    return verbs[access];
}

static void add_bad_address(char **text, const struct death *death)
{
    const char *verb = verb_of(death->access);
    if (death->kind == DEATH_NULL_POINTER)
        text_append(text, ": ", "it %s a null pointer", verb);
    else if (death->kind == DEATH_WILD_POINTER)
        text_append(text, ": ", "it %s a wild pointer%s", verb,
                    death->is_text ? ", whose bytes are text" : "");
    else if (death->kind == DEATH_UNMAPPED)
        text_append(text, ": ", "it %s an address that is not mapped", verb);
    else
        text_append(text, ": ", "it %s memory that is mapped, but does not allow that", verb);
    AUTO_FREE char *source = death->block.range.end ? phrase_held_field(&death->block) : NULL;
    if (source)
        text_append(text, ". ", "The pointer came from %s", source);
}

static void add_reuse(char **text, const struct death *death)
{
    const struct block *block = &death->block;
    AUTO_FREE char *field = phrase_field(block), *owners = phrase_owners(block);
    text_append(text, ": ", "it found %s in %s, so that block was probably freed and reused",
                death->is_text ? "text in place of a pointer" : "a bad pointer", field);
    if (death->has_rivals && block->owner_count > 1 && block->owners[0].type &&
        block->owners[1].type) {
        AUTO_FREE char *first = phrase_name(block->owners[0].holder),
                       *first_type = phrase_name(block->owners[0].type),
                       *second = phrase_name(block->owners[1].holder),
                       *second_type = phrase_name(block->owners[1].type);
        text_append(text, ". ", "The block has two owners: %s takes it for %s, and %s for %s",
                    first, first_type, second, second_type);
    } else if (*owners) {
        text_append(text, ". ", "It is held by %s%s", owners,
                    death->has_rivals ? ", as another type" : "");
    }
    if (block->site)
        text_append(text, ". ", "It was last allocated in `%s`", block->site);
}

static void add_overflow(char **text, const struct death *death)
{
    AUTO_FREE char *culprit = phrase_held_field(&death->culprit);
    text_append(text, ", ", "%sbecause of a buffer overflow in %s",
                death->is_guess ? "probably " : "", culprit);
    const char *bytes = death->overrun == OVERRUN_TEXT ? "Text runs" : "One pattern of bytes runs";
    AUTO_FREE char *victim = death->block.range.end ? phrase_field(&death->block) : NULL;
    if (death->damage && !death->overrun)
        text_append(text, ". ", "The allocator's header right after it is overwritten");
    else if (death->damage)
        text_append(text, ". ", "%s past its end, and over the allocator's header there", bytes);
    else if (victim)
        text_append(text, ". ", "%s past its end and into %s, which the thread took for a pointer",
                    bytes, victim);
    else
        text_append(text, ". ", "The address is just past its end");
}

static void add_freed(char **text, const struct death *death)
{
    bool is_twice = death->kind == DEATH_DOUBLE_FREE;
    text_append(text, ", ", "%sbecause of a %s", death->is_guess ? "probably " : "",
                is_twice ? "double free" : "use after free");
    if (!death->block.range.end)
        return;
    AUTO_FREE char *field = phrase_field(&death->block), *block = phrase_block(&death->block),
                   *owners = phrase_dangling(&death->block),
                   *damage = death->damage ? damage_clause(death->damage) : NULL;
    if (damage)
        text_append(text, ": ", "%s", damage);
    else if (is_twice)
        text_append(text, ": ", "%s was freed already, and %s", block, owners);
    else
        text_append(text, ": ", "it used %s, which had been freed, and %s", field, owners);
}

static void add_recursion(char **text, const struct recursion *recursion)
{
    const char *bound = recursion->is_cut ? "at least " : "";
    text_append(text, ", ", "because of a stack overflow");
    if (!recursion->function_count) {
        text_append(text, ": ", "with no deep recursion, its frames needed %s%s", bound,
                    human_bytes((double)recursion->stack_bytes).text);
        return;
    }
    for (size_t i = 0; i < recursion->function_count; i++) {
        AUTO_FREE char *name = phrase_name(recursion->functions[i]);
        text_append(text,
                    !i                                   ? ": "
                    : i + 1 == recursion->function_count ? " and "
                                                         : ", ",
                    "%s", name);
    }
    text_append(text, " ", "recursed %s%s calls deep, in %s of stack", bound,
                human_count((double)recursion->depth).text,
                human_bytes((double)recursion->stack_bytes).text);
    AUTO_FREE char *start = recursion->start.function ? phrase_place(recursion->start) : NULL;
    if (start)
        text_append(text, ". ", "The recursion began in %s", start);
}

static void add_request(char **text, const struct death *death)
{
    AUTO_FREE char *exception = death->subject ? phrase_name(death->subject) : NULL;
    const char *hedge = death->is_guess ? "probably " : "";
    if (!death->in_use && death->kind == DEATH_HEAP_FULL) {
        text_append(text, ", ", "because its runtime ran out of memory (%s)", exception);
        return;
    }
    if (!death->in_use)
        text_append(text, ", ", "%sbecause it asked for a size that is impossible", hedge);
    else if (death->requested)
        text_append(text, ", ", "%sbecause an allocation of %s failed", hedge,
                    human_bytes((double)death->requested).text);
    else
        text_append(text, ", ", "%sbecause an allocation failed", hedge);
    if (exception)
        text_append(text, " ", "and %s was not caught", exception);
    if (death->is_by_errno)
        text_append(text, ": ", "errno is ENOMEM%s",
                    death->has_address ? ", and it used a null pointer" : "");
    if (!death->in_use)
        return;
    struct short_text in_use = human_bytes((double)death->in_use);
    if (death->kind == DEATH_ABSURD_REQUEST)
        text_append(text, ". ",
                    "The heap was not full: the process had only %s, so the request is at fault",
                    in_use.text);
    else if (death->kind == DEATH_HEAP_FULL)
        text_append(text, ". ", "The process had %s, so it had run out of memory", in_use.text);
    else
        text_append(text, ". ",
                    "The process had %s; the core does not show the size that it asked for",
                    in_use.text);
}

static const char *meaning_of_signal(const struct death *death)
{
    switch (death->signal) {
    case SIGFPE:
        return "an arithmetic fault, such as an integer division by zero";
    case SIGILL:
        return "the instruction is a trap that the compiler put there, or one that this processor "
               "lacks";
    case SIGBUS:
        return death->has_address ? "nothing backs the address, as when a mapped file was cut "
                                    "short or its disk is full"
                                  : NULL;
    case SIGTRAP:
        return "it ran into a breakpoint, or a trap that the compiler put there";
    case SIGSYS:
        return "it made a system call that is not allowed";
    case SIGXCPU:
        return "it reached its limit of processor time";
    case SIGXFSZ:
        return "it reached its limit on the size of a file";
    default:
        return NULL;
    }
}

static void add_last_words(char **text, const struct death *death)
{
    AUTO_FREE char *subject = death->subject ? phrase_name(death->subject) : NULL;
    const char *meaning = meaning_of_signal(death);
    if (death->kind == DEATH_EXCEPTION)
        text_append(text, ", ",
                    death->is_guess ? "while it threw or handled an exception of type %s"
                                    : "because an exception of type %s was not caught",
                    subject);
    else if (death->kind == DEATH_PANIC)
        text_append(text, ", ", "%sbecause of a panic%s%s", death->is_guess ? "probably " : "",
                    subject ? " at " : "", subject ? death->subject : "");
    else if (death->kind == DEATH_ASSERTION)
        text_append(text, ", ", "because an assertion failed");
    else if (death->kind == DEATH_STACK_SMASHED)
        text_append(text, ", ", "because its frame on the stack was overwritten");
    else if (death->kind == DEATH_INVALID_FREE)
        text_append(text, ", ", "because the allocator refused a pointer that it was given back");
    else if (death->kind == DEATH_HEAP_DAMAGE)
        text_append(text, ", ", "because the allocator found its records damaged");
    else if (death->kind == DEATH_ABORT)
        text_append(text, ": ", "it aborted%s",
                    death->message || death->is_withheld ? "" : ", and left no message in memory");
    else if (meaning)
        text_append(text, ": ", "%s", meaning);
    /* Many programs abort in a function of their own, whose callers then say why. */
    for (size_t i = 0; death->kind == DEATH_ABORT && !death->message && !death->language &&
                       i < death->caller_count;
         i++) {
        AUTO_FREE char *name = phrase_name(death->callers[i]);
        text_append(text, i ? ", " : ". Its callers are ", "%s", name);
    }
}

char *death_sentence(const struct death *death)
{
    char *text = describe_signal(death);
    enum death_kind kind = death->kind;
    if (!death->tid)
        text_append(&text, ", ", "in a thread that was not traced");
    else if (kind <= DEATH_PROTECTED)
        add_bad_address(&text, death);
    else if (kind == DEATH_REUSED)
        add_reuse(&text, death);
    else if (kind == DEATH_OVERFLOW)
        add_overflow(&text, death);
    else if (kind == DEATH_USE_AFTER_FREE || kind == DEATH_DOUBLE_FREE)
        add_freed(&text, death);
    else if (kind == DEATH_STACK_OVERFLOW)
        add_recursion(&text, &death->recursion);
    else if (kind >= DEATH_HEAP_FULL && kind <= DEATH_ALLOCATION_FAILED)
        add_request(&text, death);
    else
        add_last_words(&text, death);
    text_append(&text, "", ".");
    if (death->message)
        text_append(&text, " ", "The message was \"%s\"%s", death->message,
                    ends_with(death->message, ".") ? "" : ".");
    if (death->script.function) {
        AUTO_FREE char *place = phrase_place(death->script);
        text_append(&text, " ", "Its %s code was in %s.", death->language, place);
    }
    if (death->passed_handler)
        text_append(&text, " ", "The program's own handler got the signal first.");
    return text;
}

static const char *advice_for(const struct death *death)
{
    static const char sanitize[] =
        "To catch the bad write as it happens, run the program under AddressSanitizer.";
    if (death->is_withheld)
        return "Its message may hold the program's data; 'heapinspect report --show-contents' "
               "shows it.";
    if (!death->tid)
        return "To learn where and why, run 'heapinspect report' on its core, or install "
               "'heapinspect core-handler'.";
    switch (death->kind) {
    case DEATH_USE_AFTER_FREE:
        return "Look for where the object is freed while that pointer is kept.";
    case DEATH_REUSED:
        return "Look for where the first object is freed while its pointer is kept, or is freed "
               "twice.";
    case DEATH_OVERFLOW:
        return "Check the lengths in the code that writes to it.";
    case DEATH_DOUBLE_FREE:
        return "Look for the other place that frees it.";
    case DEATH_INVALID_FREE:
        return "Check that the pointer is one that malloc returned, and that nothing wrote before "
               "it.";
    case DEATH_HEAP_DAMAGE:
        return sanitize;
    case DEATH_STACK_SMASHED:
        return "Check the writes to the arrays that are local to that function.";
    case DEATH_STACK_OVERFLOW:
        return death->recursion.function_count
                   ? "Bound the recursion, or make it a loop."
                   : "Move large arrays off the stack, or give the thread a larger one.";
    case DEATH_ABSURD_REQUEST:
        return "Check where that size comes from.";
    case DEATH_HEAP_FULL:
    case DEATH_ALLOCATION_FAILED:
        return NULL;
    default:
        return death->is_in_allocator ? sanitize : "The whole stack shows how it got there.";
    }
}

void death_findings_add(finding_vec *findings, const struct death *death)
{
    if (!death->kind)
        return;
    const char *advice = advice_for(death);
    char *command = command_for_block(death->culprit.range.end ? &death->culprit : &death->block);
    findings_add(findings,
                 (struct finding){.code = "death",
                                  .sentence = death_sentence(death),
                                  .advice = advice ? text_copy(advice) : NULL,
                                  .command = command ? command : text_copy("heapinspect threads"),
                                  .rank = FINDING_FIRST,
                                  .link.part = "threads"});
}
