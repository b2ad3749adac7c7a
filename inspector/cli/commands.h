/* The commands. Each is the `run` of a row in main.c, and lives in the file of its name. */
#pragma once

#include "cli/options.h"

enum status command_profile(const struct options *options, struct binary_cache *binaries);
enum status command_report(const struct options *options, struct binary_cache *binaries);
enum status command_diff(const struct options *options, struct binary_cache *binaries);
enum status command_trend(const struct options *options, struct binary_cache *binaries);
enum status command_watch(const struct options *options, struct binary_cache *binaries);
enum status command_core_handler(const struct options *options, struct binary_cache *binaries);
enum status command_serve(const struct options *options, struct binary_cache *binaries);
enum status command_info(const struct options *options, struct binary_cache *binaries);
enum status command_arenas(const struct options *options, struct binary_cache *binaries);
enum status command_objects(const struct options *options, struct binary_cache *binaries);
enum status command_holders(const struct options *options, struct binary_cache *binaries);
enum status command_leaks(const struct options *options, struct binary_cache *binaries);
enum status command_types(const struct options *options, struct binary_cache *binaries);
enum status command_threads(const struct options *options, struct binary_cache *binaries);

/* Sends messages to the system log too. It is called before core-handler's options are read, so
 * that a mistake in kernel.core_pattern is logged. */
void core_handler_prepare(void);
