"""What an engineer would write in GDB: the same tables, each stack with its names."""

import gdb


def sum_tree(node):
    if not node:
        return 0
    right = gdb.Value(int(node["tctx_link"]["rbn_right_red"]) & ~1).cast(node.type)
    return int(node["cnts"]["curbytes"]) + sum_tree(node["tctx_link"]["rbn_left"]) + sum_tree(right)


def name_of(address):
    if address not in names:
        block = gdb.block_for_pc(address - 1)
        names[address] = str(block.function) if block and block.function else hex(address)
    return names[address]


names, stacks = {}, {}
table = gdb.lookup_static_symbol("bt2gctx").value()
pointer = gdb.lookup_type("prof_gctx_t").pointer()
for index in range(4 << int(table["lg_curbuckets"])):
    cell = table["tab"][index]
    if cell["key"]:
        gctx = cell["data"].cast(pointer)
        trace = gctx["bt"]
        frames = trace["vec"]
        stack = tuple(name_of(int(frames[i])) for i in range(int(trace["len"])))
        stacks[stack] = stacks.get(stack, 0) + sum_tree(gctx["tctxs"]["rbt_root"])
print("total", sum(stacks.values()))
