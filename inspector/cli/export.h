/* What `holders`, `leaks` and `types` have in common. */
#pragma once

#include "capture/survey.h"
#include "cli/output.h"

/* As output_open. Contents have a place only in text and JSON, so --show-contents needs those. */
enum status export_open(struct output *output, const struct options *options);

/* Writes the graph itself, in the output's format, and finishes. */
enum status export_objects(struct output *output, struct survey *survey);
