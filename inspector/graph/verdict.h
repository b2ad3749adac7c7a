/* The few sentences that a report opens with. */
#pragma once

#include "analysis/view.h"
#include "model/findings.h"

void verdict_draw(struct findings *findings, const struct view *view);
