"""python_layouts.py PYTHON...: prints a row of inspector/runtime/cpython/layouts.inc for each.

Each interpreter needs its DWARF, as those of conda-forge have. GDB reads it.
"""

import re
import subprocess
import sys
import textwrap

FRAME = "struct _PyInterpreterFrame"
KEYS = "struct _dictkeysobject"
# Each field of `struct python_layout` is the first of these that the release has. "A:b" is the
# offset of b in A, and "A" alone is its size. A field that a release lacks is 0.
FIELDS: dict[str, list[str]] = {
    "object_bytes": ["PyObject"],
    "object_type": ["PyObject:ob_type"],
    "local_count": ["PyObject:ob_ref_local"],
    "shared_count": ["PyObject:ob_ref_shared"],
    "type_bytes": ["PyHeapTypeObject"],
    "type_name": ["PyTypeObject:tp_name"],
    "type_basic_size": ["PyTypeObject:tp_basicsize"],
    "type_item_size": ["PyTypeObject:tp_itemsize"],
    "type_flags": ["PyTypeObject:tp_flags"],
    "type_weak_offset": ["PyTypeObject:tp_weaklistoffset"],
    "type_dict_offset": ["PyTypeObject:tp_dictoffset"],
    "type_members": ["PyTypeObject:tp_members"],
    "type_base": ["PyTypeObject:tp_base"],
    "type_cached_keys": ["PyHeapTypeObject:ht_cached_keys"],
    "tuple_items": ["PyTupleObject:ob_item"],
    "list_items": ["PyListObject:ob_item"],
    "set_used": ["PySetObject:used"],
    "set_mask": ["PySetObject:mask"],
    "set_table": ["PySetObject:table"],
    "dict_bytes": ["PyDictObject"],
    "dict_used": ["PyDictObject:ma_used"],
    "dict_keys": ["PyDictObject:ma_keys"],
    "dict_values": ["PyDictObject:ma_values"],
    "keys_size": [f"{KEYS}:dk_size"],
    "keys_index_shift": [f"{KEYS}:dk_log2_index_bytes"],
    "keys_kind": [f"{KEYS}:dk_kind"],
    "keys_entries": [f"{KEYS}:dk_nentries"],
    "keys_indices": [f"{KEYS}:dk_indices"],
    "values_items": ["struct _dictvalues:values"],
    "values_valid": ["struct _dictvalues:valid"],
    "text_state": ["PyASCIIObject:state"],
    "ascii_bytes": ["PyASCIIObject"],
    "compact_bytes": ["PyCompactUnicodeObject"],
    "bytes_data": ["PyBytesObject:ob_sval"],
    "bytearray_data": ["PyByteArrayObject:ob_bytes"],
    "module_dict": ["PyModuleObject:md_dict"],
    "function_bytes": ["PyFunctionObject"],
    "function_globals": ["PyFunctionObject:func_globals"],
    "function_code": ["PyFunctionObject:func_code"],
    "function_name": ["PyFunctionObject:func_qualname"],
    "function_closure": ["PyFunctionObject:func_closure"],
    "function_defaults": ["PyFunctionObject:func_defaults"],
    "function_keyword_defaults": ["PyFunctionObject:func_kwdefaults"],
    "code_file": ["PyCodeObject:co_filename"],
    "code_name": ["PyCodeObject:co_qualname", "PyCodeObject:co_name"],
    "code_first_line": ["PyCodeObject:co_firstlineno"],
    "code_lines": ["PyCodeObject:co_linetable", "PyCodeObject:co_lnotab"],
    "code_names": ["PyCodeObject:co_localsplusnames", "PyCodeObject:co_varnames"],
    "code_cell_names": ["PyCodeObject:co_cellvars"],
    "code_free_names": ["PyCodeObject:co_freevars"],
    "code_stack_size": ["PyCodeObject:co_stacksize"],
    "code_instructions": ["PyCodeObject:co_code_adaptive"],
    "code_copies": ["PyCodeObject:co_tlbc"],
    "frame_code": [f"{FRAME}:f_executable", f"{FRAME}:f_code", "struct _frame:f_code"],
    "frame_previous": [f"{FRAME}:previous", "struct _frame:f_back"],
    "frame_place": [f"{FRAME}:instr_ptr", f"{FRAME}:prev_instr", "struct _frame:f_lasti"],
    "frame_copy": [f"{FRAME}:tlbc_index"],
    "frame_top": [
        f"{FRAME}:stackpointer",
        f"{FRAME}:stacktop",
        "struct _frame:f_stackdepth",
        "struct _frame:f_stacktop",
    ],
    "frame_stack": ["struct _frame:f_valuestack"],
    "frame_blocks": ["struct _frame:f_blockstack"],
    "frame_is_running": ["struct _frame:f_executing"],
    "frame_is_entry": [f"{FRAME}:is_entry"],
    "frame_owner": [f"{FRAME}:owner"],
    "frame_locals": [f"{FRAME}:localsplus", "struct _frame:f_localsplus"],
    "frame_object_frame": ["struct _frame:f_frame"],
    "frame_object_data": ["struct _frame:_f_frame_data"],
    "generator_frame": ["PyGenObject:gi_iframe", "PyGenObject:gi_frame"],
    "generator_state": ["PyGenObject:gi_frame_state"],
    "generator_name": ["PyGenObject:gi_qualname"],
    "exception_arguments": ["PyBaseExceptionObject:args"],
    "exception_traceback": ["PyBaseExceptionObject:traceback"],
    "exception_context": ["PyBaseExceptionObject:context"],
    "exception_cause": ["PyBaseExceptionObject:cause"],
    "weak_target": ["PyWeakReference:wr_object"],
    "weak_previous": ["PyWeakReference:wr_prev"],
    "weak_next": ["PyWeakReference:wr_next"],
    "runtime_interpreters": ["_PyRuntimeState:interpreters.head"],
    "interpreter_next": ["PyInterpreterState:next"],
    "interpreter_threads": ["PyInterpreterState:threads.head", "PyInterpreterState:tstate_head"],
    "thread_next": ["PyThreadState:next"],
    "thread_interpreter": ["PyThreadState:interp"],
    "thread_id": ["PyThreadState:thread_id"],
    "thread_native_id": ["PyThreadState:native_thread_id"],
    "thread_frame": ["PyThreadState:current_frame", "PyThreadState:frame"],
    "thread_call": ["PyThreadState:cframe"],
    "call_frame": ["_PyCFrame:current_frame"],
    "call_previous": ["_PyCFrame:previous"],
    "debug_interpreters": ["_Py_DebugOffsets:runtime_state.interpreters_head"],
    "debug_interpreter_next": ["_Py_DebugOffsets:interpreter_state.next"],
    "debug_threads": ["_Py_DebugOffsets:interpreter_state.threads_head"],
    "debug_thread_next": ["_Py_DebugOffsets:thread_state.next"],
    "debug_thread_interpreter": ["_Py_DebugOffsets:thread_state.interp"],
    "debug_thread_id": ["_Py_DebugOffsets:thread_state.thread_id"],
    "debug_thread_native_id": ["_Py_DebugOffsets:thread_state.native_thread_id"],
    "debug_thread_frame": ["_Py_DebugOffsets:thread_state.current_frame"],
}


def expression(text: str) -> str:
    struct, _, member = text.partition(":")
    return f"(long)&(({struct} *)0)->{member}" if member else f"sizeof({struct})"


def row(python: str) -> str:
    commands = [
        f'-ex=printf "{name}=%d\\n", {expression(text)}'
        for name, texts in FIELDS.items()
        for text in texts
    ]
    said = subprocess.run(
        ["gdb", "-nx", "-batch", *commands, python], capture_output=True, text=True
    )
    found = dict(reversed(re.findall(r"^(\w+)=(\d+)$", said.stdout, re.M)))
    if "type_name" not in found:
        sys.exit(f"{python} has no DWARF; take an interpreter from conda-forge")
    ask = [python, "-c", "import sys; print(sys.version_info.minor)"]
    fields = [f".minor={int(subprocess.check_output(ask))}"]
    fields += [f".{name}={found[name]}" for name in FIELDS if int(found.get(name, 0))]
    return textwrap.fill("{" + ", ".join(fields) + "},", 100, subsequent_indent=" ")


if __name__ == "__main__":
    print("/* scripts/python_layouts.py wrote this file. */")
    print("\n".join(map(row, sys.argv[1:])))
