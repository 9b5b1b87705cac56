"""Writes ops/schemas.txt from the installed PyTorch.

Each line is a schema, then a tab and its facts if it has any. Lines are sorted by name, so the
library can search the text as it lies.
"""

from pathlib import Path

import torch

# These register their operators.
import torch.distributed._functional_collectives
import torch.nn.modules.linear_cross_entropy
import torchvision  # noqa: F401
import transformers.integrations.moe  # noqa: F401

COLLECTIVES = ("_c10d_functional::", "_c10d_functional_autograd::")
NAMESPACES = ("aten::", "prim::", "torch_nn::", *COLLECTIVES)
# Custom operators that popular libraries leave in ordinary exports.
LIBRARY_OPERATORS = {
    "torchvision::deform_conv2d", "torchvision::nms", "torchvision::roi_align",
    "transformers::grouped_mm_fallback",
}  # fmt: skip
TAGS = {
    torch.Tag.core: "core",
    torch.Tag.pointwise: "pointwise",
    torch.Tag.nondeterministic_seeded: "random",
    torch.Tag.inplace_view: "changes_metadata",
}

# Behaviour that neither a schema nor a tag records.
MAY_RETURN_INPUT = {
    "alpha_dropout", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors",
    "cartesian_prod", "conj_physical", "dropout", "einsum", "feature_alpha_dropout",
    "feature_dropout", "meshgrid", "sum_to_size", "type_as", "unsafe_chunk", "unsafe_split",
    "unsafe_split_with_sizes", "_unsafe_view", "lift", "_c10d_functional::wait_tensor",
    "_c10d_functional::_wrap_tensor_autograd",
}  # fmt: skip
WRITES_STATISTICS = {"batch_norm", "native_batch_norm", "instance_norm", "_batch_norm_impl_index"}
EXACT_OUT = {
    "aminmax", "complex", "gather", "index_select", "kthvalue", "masked_select", "multinomial",
    "polar", "take",
}  # fmt: skip
SEPARATE_OUT = {"cat", "gather", "index_select", "kthvalue", "masked_select", "take"}


def full_name(schema: torch.FunctionSchema) -> str:
    return f"{schema.name}.{schema.overload_name}" if schema.overload_name else schema.name


def facts(schema: torch.FunctionSchema) -> list[str]:
    found = torch._C._get_operation_overload(schema.name, schema.overload_name)
    words = [word for tag, word in TAGS.items() if found and tag in found[2]]
    name = schema.name.removeprefix("aten::")
    if name in MAY_RETURN_INPUT:
        words.append("may_return_input")
    elif name.startswith(COLLECTIVES):
        words.append("ordered")
    if name in WRITES_STATISTICS:
        words.append("writes_statistics")
    if any(argument.is_out for argument in schema.arguments):
        words += ["exact_out"] * (name in EXACT_OUT) + ["separate_out"] * (name in SEPARATE_OUT)
    return words


def main() -> None:
    schemas = {
        full_name(schema): schema
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith(NAMESPACES) or schema.name in LIBRARY_OPERATORS
    }
    lines = [
        f"{schema}\t{' '.join(facts(schema))}".rstrip() + "\n"
        for _, schema in sorted(schemas.items())
    ]
    path = Path(__file__).resolve().parent.parent / "ops" / "schemas.txt"
    path.write_text("".join(lines))
    print(f"{path}: {len(lines)} schemas of PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
