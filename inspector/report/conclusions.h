/* Draws the few findings that `report` opens with. A new finding is a function in conclusions.c,
 * unless the stage that has the evidence makes it, as each allocator does for its census. */
#pragma once

#include "report/report_data.h"
#include "view/view.h"

/* Fills `data->findings` from the parts that the data has, and ranks them. The data's notes must
 * already say whether any memory could not be read. */
void conclusions_draw_all(struct report_data *data, const struct view *view);
