/* The few sentences that a report opens with. */
#pragma once

#include "report/report_data.h"
#include "view/view.h"

void conclusions_draw_all(struct findings *findings, const struct view *view);
