#pragma once

#include "runtime/last_words.h"

extern const struct crash_rules rust_crashes;
