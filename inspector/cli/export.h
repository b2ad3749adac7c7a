/* What `holders`, `leaks` and `types` have in common. */
#pragma once

#include "capture/survey.h"
#include "cli/input.h"
#include "cli/output.h"

typedef enum status survey_writer(struct output *output, const struct options *options,
                                  struct input *input, struct survey *survey);

/* Opens the output and the input, builds the graph, and hands them to `write`. */
enum status export_survey(const struct options *options, struct binary_cache *binaries,
                          survey_writer *write);

/* Writes the graph itself, in the output's format, and finishes. */
enum status export_objects(struct output *output, struct survey *survey);
