/* Containers that keep their elements side by side. Each function takes a good reading. */
#pragma once

#include "graph/typing/reading.h"

void sequence_follow(struct typer *typer, struct step *step, uint64_t address,
                     const struct reading *reading, struct source source);
void deque_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct reading *reading, struct source source);
void swiss_table_follow(struct typer *typer, struct step *step, const struct reading *reading,
                        struct source source);
