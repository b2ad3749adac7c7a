#include "unwind/names/type_names.h"

#include <ctype.h>

#include "base/intern.h"
#include "base/text.h"

typedef VEC(char) char_vec;

static const char *const spellings[][2] = {
    {"__cxx11::", ""},
    {"__1::", ""},
    {"long long unsigned int", "unsigned long long"},
    {"long long int", "long long"},
    {"long unsigned int", "unsigned long"},
    {"long int", "long"},
    {"short unsigned int", "unsigned short"},
    {"short int", "short"},
};

/* The beginnings of default template arguments. Such an argument is dropped if it is the last in
 * its list and not the first. */
static const char *const defaults[] = {
    "std::allocator<",      "std::less<",           "std::hash<",        "std::equal_to<",
    "std::char_traits<",    "std::default_delete<", "(__gnu_cxx::_Lock", "__gnu_cxx::_S_atomic",
    "alloc::alloc::Global", "RandomState",
};

static const char *const aliases[][2] = {
    {"std::basic_string<char>", "std::string"},
    {"std::basic_string<wchar_t>", "std::wstring"},
    {"std::basic_string_view<char>", "std::string_view"},
};

static const char *const imported_in_rust[] = {
    "Arc",      "BTreeMap", "BTreeSet",    "BinaryHeap", "Box",     "Cell",     "Cow",
    "CString",  "HashMap",  "HashSet",     "LinkedList", "Mutex",   "OnceLock", "Option",
    "OsString", "PathBuf",  "RandomState", "Rc",         "RefCell", "Result",   "RwLock",
    "String",   "Vec",      "VecDeque",    "Weak",
};

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_in_word(text[length]))
        length++;
    return length;
}

static const char *skip_rust_path(const char *path)
{
    if (!starts_with(path, "alloc::") && !starts_with(path, "core::") &&
        !starts_with(path, "std::"))
        return path;
    const char *last = path;
    while (starts_with(last + word_length(last), "::"))
        last += word_length(last) + 2;
    for (size_t i = 0; i < COUNT_OF(imported_in_rust); i++)
        if (word_length(last) == strlen(imported_in_rust[i]) &&
            starts_with(last, imported_in_rust[i]))
            return last;
    return path;
}

/* Appends the tidy form of the word at `word`, and returns the text after it. */
static const char *copy_word(char_vec *out, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t length = strlen(spellings[i][0]);
        if (!starts_with(word, spellings[i][0]) || (*spellings[i][1] && is_in_word(word[length])))
            continue;
        vec_append(out, spellings[i][1], strlen(spellings[i][1]));
        return word + length;
    }
    if (!out->len || *vec_last(out) != ':')
        word = skip_rust_path(word);
    size_t length = word_length(word), digits = strspn(word, "0123456789");
    vec_append(out, word,
               digits && digits + strspn(word + digits, "uUlL") == length ? digits : length);
    return word + length;
}

static bool has_at(const char_vec *out, size_t place, const char *text)
{
    return place + strlen(text) <= out->len && !memcmp(out->at + place, text, strlen(text));
}

static bool is_default(const char_vec *out, size_t comma)
{
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (has_at(out, comma + strlen(", "), defaults[i]))
            return true;
    return false;
}

/* Ends a list of arguments, and drops its trailing defaults. `marks` has the offset in `out` of
 * each open bracket, and of each comma after it. */
static void close_arguments(char_vec *out, u64_vec *marks, char bracket)
{
    while (bracket == '>' && marks->len && has_at(out, *vec_last(marks), ",") &&
           is_default(out, *vec_last(marks)))
        out->len = marks->at[--marks->len];
    while (marks->len && has_at(out, marks->at[--marks->len], ","))
        continue;
    vec_push(out, bracket);
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        size_t length = strlen(aliases[i][0]);
        if (out->len < length || !has_at(out, out->len - length, aliases[i][0]))
            continue;
        out->len -= length;
        vec_append(out, aliases[i][1], strlen(aliases[i][1]));
    }
}

static bool is_needless_space(const char_vec *out, const char *next)
{
    return *next == ' ' && next[1] && strchr(">*&", next[1]) && out->len >= 2 &&
           *vec_last(out) != ',' && !has_at(out, out->len - 2, "->");
}

char *type_name_tidy(const char *name)
{
    char_vec out = {0};
    AUTO_VEC u64_vec marks = {0};
    for (const char *next = name; *next;) {
        if (is_in_word(*next)) {
            next = copy_word(&out, next);
        } else if (starts_with(next, "[abi:") && strchr(next, ']')) {
            next = strchr(next, ']') + 1;
        } else if (starts_with(next, "->")) {
            vec_append(&out, next, 2);
            next += 2;
        } else if (*next == '>' || *next == ')') {
            close_arguments(&out, &marks, *next++);
        } else if (is_needless_space(&out, next)) {
            next++;
        } else {
            if (strchr("<(,", *next))
                vec_push(&marks, out.len);
            vec_push(&out, *next++);
        }
    }
    vec_push(&out, '\0');
    return out.at;
}

/* Hashes a name so that the order of the words within an argument does not matter: "const int"
 * equals "int const". */
static uint64_t fingerprint(const char *name)
{
    AUTO_FREE char *tidy = type_name_tidy(name);
    uint64_t sum = 0, place = 0;
    for (const char *next = tidy; *next; next += MAX(word_length(next), 1)) {
        place += strchr("<,>", *next) != NULL;
        if (*next != ' ')
            sum += hash_word(hash_bytes(next, MAX(word_length(next), 1)) + place);
    }
    return sum;
}

bool type_names_agree(const char *a, const char *b)
{
    return fingerprint(a) == fingerprint(b);
}

char *type_name_first_argument(const char *name)
{
    const char *start = strchr(name, '<');
    size_t depth = 0;
    for (const char *next = start; next && *next; next++) {
        if (depth == 1 && (*next == ',' || *next == '>'))
            return text_copy_n(start + 1, (size_t)(next - start) - 1 - (next[-1] == ' '));
        depth += *next == '<' || *next == '(';
        depth -= *next == '>' || *next == ')';
    }
    return NULL;
}
