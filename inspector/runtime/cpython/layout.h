/* Where one release of CPython keeps its fields. scripts/python_layouts.py says which member of
 * which struct each stands for, and writes the rows in layouts.inc. */
#pragma once

#include <stdint.h>

/* A name that ends in _bytes is a size, and any other is an offset. It is 0 where the release lacks
 * the member. */
struct python_layout {
    uint16_t minor;
    uint16_t object_bytes, object_type;
    uint16_t local_count, shared_count; /* Only a free-threaded build has these. */
    uint16_t type_bytes, type_name, type_basic_size, type_item_size, type_flags, type_weak_offset,
        type_dict_offset, type_members, type_base, type_cached_keys;
    uint16_t tuple_items, list_items, set_used, set_mask, set_table;
    uint16_t dict_bytes, dict_used, dict_keys, dict_values;
    uint16_t keys_size, keys_index_shift, keys_kind, keys_entries, keys_indices;
    uint16_t values_items, values_valid;
    uint16_t text_state, ascii_bytes, compact_bytes, bytes_data, bytearray_data;
    uint16_t module_dict;
    uint16_t function_bytes, function_globals, function_code, function_name, function_closure,
        function_defaults, function_keyword_defaults;
    uint16_t code_file, code_name, code_first_line, code_lines, code_names, code_cell_names,
        code_free_names, code_stack_size, code_instructions, code_copies;
    /* These are of the frame object up to 3.10, and of the interpreter's frame from 3.11 on. */
    uint16_t frame_code, frame_previous, frame_place, frame_copy, frame_top, frame_stack,
        frame_blocks, frame_is_running, frame_is_entry, frame_owner, frame_locals;
    uint16_t frame_object_frame, frame_object_data;
    uint16_t generator_frame, generator_state, generator_name;
    uint16_t exception_arguments, exception_traceback, exception_context, exception_cause;
    uint16_t weak_target, weak_previous, weak_next;
    /* These move between patch releases. From 3.13 on, the interpreter's own table has them. */
    uint16_t runtime_interpreters, interpreter_next, interpreter_threads;
    uint16_t thread_next, thread_interpreter, thread_id, thread_native_id, thread_frame;
    /* In 3.11 and 3.12, a thread has a record on its stack for each call of the evaluator. */
    uint16_t thread_call, call_frame, call_previous;
    /* Where that table has each of them. */
    uint16_t debug_interpreters, debug_interpreter_next, debug_threads, debug_thread_next,
        debug_thread_interpreter, debug_thread_id, debug_thread_native_id, debug_thread_frame;
};
