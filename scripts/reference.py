"""Prints docs/ops.md, the reference of the built-in ops, from the runtime's own introspection."""

from itertools import groupby

import torchffi

print("# Built-in ops\n")
print("The ops that torchffi adds to libtorch's. Call them as any other, by `call_op`.")
print("`make docs/ops.md` writes this page from `torchffi::describe`.")
names = sorted(op.name for op in torchffi.call_op("torchffi::ops") if op.path == "c")
for namespace, group in groupby(names, key=lambda name: name.split("::")[0]):
    print(f"\n## {namespace}")
    for name in group:
        (op,) = torchffi.call_op("torchffi::describe", name if "." in name else f"{name}.default")
        if op.doc and "::_" not in name:
            print(f"\n`{op.schema}`\\\n{op.doc}")
