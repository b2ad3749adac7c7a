/* The parts of the C++ runtime. */
#pragma once

#include "runtime/runtime.h"

extern const struct type_rules cxx_types;
extern const struct vtable_rules cxx_vtables;

/* Recognizes std::vector, the iterator of a std::deque, and libstdc++'s std::string. */
word_matcher cxx_match_words;
extern const struct crash_rules cxx_crashes;
