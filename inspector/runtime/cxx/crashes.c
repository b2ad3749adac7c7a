/* The exception that a thread is throwing or handling. In the Itanium ABI it follows a header,
 * whose last part is an _Unwind_Exception that starts with the name of the C++ library's vendor. */
#include "base/text.h"
#include "base/units.h"
#include "runtime/cxx/cxx.h"
#include "unwind/names/demangle.h"
#include "unwind/names/type_names.h"

/* The distances from the _Unwind_Exception: back to the type and to the start of the header, which
 * is longer in libc++abi, and on to the thrown object. */
enum { BACK_TO_TYPE = 80, BACK_TO_LLVM_START = 96, ON_TO_OBJECT = 32 };
/* The strings of both libraries' standard exceptions have their length this far before them. */
enum { BACK_TO_LENGTH = 24 };

/* "GNUCC++" and "CLNGC++", as numbers. A last byte of 1 marks an exception that was rethrown from a
 * std::exception_ptr, and only refers to the first. */
#define GNU_CLASS 0x474e5543432b2b00ULL
#define LLVM_CLASS 0x434c4e47432b2b00ULL

static char *name_type(const struct dying_thread *dying, uint64_t object)
{
    uint64_t type = memory_pointer(dying->image.memory, object - ON_TO_OBJECT - BACK_TO_TYPE), name;
    AUTO_FREE char *mangled = image_word(dying->image, type + WORD, &name)
                                  ? image_text(dying->image, name % ADDRESS_LIMIT)
                                  : NULL;
    AUTO_FREE char *plain = mangled ? demangle_type(mangled + (*mangled == '*')) : NULL;
    return plain ? type_name_tidy(plain) : NULL;
}

/* Returns the object that is thrown with the _Unwind_Exception at `header`, or 0. */
static uint64_t thrown_with(const struct memory *memory, uint64_t header)
{
    switch (memory_pointer(memory, header)) {
    case GNU_CLASS:
    case LLVM_CLASS:
        return header + ON_TO_OBJECT;
    case GNU_CLASS + 1:
        return memory_pointer(memory, header - BACK_TO_TYPE);
    case LLVM_CLASS + 1:
        return memory_pointer(memory, header - BACK_TO_TYPE - WORD);
    default:
        return 0;
    }
}

struct exception_search {
    const struct dying_thread *dying;
    uint64_t object;
    char *type; /* null until the exception is found */
};

/* The library leaves copies of the vendor's name on the stack, so the type has to be there too. */
static bool find_exception(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    static const uint64_t distances[] = {0, BACK_TO_TYPE, BACK_TO_LLVM_START};
    struct exception_search *search = context;
    for (size_t i = 0; i < COUNT_OF(distances) && !search->type && !(words[0] % WORD); i++) {
        search->object = thrown_with(search->dying->image.memory, words[0] + distances[i]);
        search->type = search->object ? name_type(search->dying, search->object) : NULL;
    }
    return !search->type;
}

/* The registers of the library's frames have the exception, and so has the thread's TLS. */
static struct exception_search find_object(const struct dying_thread *dying)
{
    struct exception_search search = {.dying = dying};
    memory_scan(dying->image.memory,
                target_thread_storage(dying->image.scope->target, dying->thread), find_exception,
                &search);
    for (size_t i = 0; i < dying->frame_count && !dying->frames[i].own.name; i++)
        for (unsigned number = 0; number < FRAME_REGISTERS; number++)
            if (frame_knows(&dying->frames[i].state, number))
                find_exception(&search, 0, &dying->frames[i].state.registers[number]);
    return search;
}

/* A std::runtime_error or a std::logic_error has its text right after its vtable. */
static char *read_what(const struct dying_thread *dying, uint64_t object)
{
    uint64_t address = memory_pointer(dying->image.memory, object + WORD),
             length = memory_pointer(dying->image.memory, address - BACK_TO_LENGTH), end;
    return length && length < ADDRESS_LIMIT &&
                   memory_uint(dying->image.memory, address + length - 1, 2, &end) && end &&
                   end <= UINT8_MAX
               ? dying_text(dying, address)
               : NULL;
}

static enum words_kind kind_of(const char *type, const char *what)
{
    if (!strcmp(type, "std::bad_alloc"))
        return WORDS_NO_MEMORY;
    return !strcmp(type, "std::bad_array_new_length") ||
                   (!strcmp(type, "std::length_error") && what)
               ? WORDS_IMPOSSIBLE_SIZE
               : WORDS_EXCEPTION;
}

static struct last_words last_words(const struct dying_thread *dying)
{
    if (dying_is_in(dying, "__cxa_pure_virtual"))
        return (struct last_words){.kind = WORDS_FATAL,
                                   .message = text_copy("pure virtual method called")};
    struct exception_search found = find_object(dying);
    char *type = found.type;
    if (!type)
        return (struct last_words){0};
    struct last_words words = {.subject = type};
    last_words_offer(&words, dying, read_what(dying, found.object));
    words.kind = kind_of(type, words.message);
    /* Without these frames, the thread may have aborted for another reason in a catch block. */
    words.is_guess = !dying_is_in(dying, "std::terminate") && !dying_is_in(dying, "__cxa_throw") &&
                     !dying_is_in(dying, "__gxx_personality_v0");
    return words;
}

static bool owns_function(const char *name, const char *file)
{
    static const char *const prefixes[] = {
        "std::",        "__gnu_cxx::",     "__cxxabiv1::",           "__cxa_", "__gxx_",
        "operator new", "operator delete", "__clang_call_terminate", NULL};
    return starts_with_any(name, prefixes) || strstr(file, "/include/c++/");
}

const struct crash_rules cxx_crashes = {owns_function, last_words};
