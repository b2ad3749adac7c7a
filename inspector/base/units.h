#pragma once

/* Every supported target has 64-bit words, and pages of PAGE bytes or a multiple of that. */
enum { WORD = 8, PAGE = 4096 };
