#pragma once

/* Every target has 64 bits, and pages of this size or a multiple. */
enum { WORD = 8, PAGE = 4096 };
