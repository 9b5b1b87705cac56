"""Writes ops/schemas.txt from the installed PyTorch.

Each line is a schema, then a tab and its facts if it has any. Lines are sorted by name, so the
library can search the text as it lies.
"""

from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed

# These register their operators.
import torch.distributed._functional_collectives
import torch.nn.modules.linear_cross_entropy
import torchvision  # noqa: F401
import transformers.integrations.moe  # noqa: F401

COLLECTIVES = ("_c10d_functional::", "_c10d_functional_autograd::")
QUANTIZATION = ("quantized::", "quantized_decomposed::")
NAMESPACES = ("aten::", "prim::", "torch_nn::", *COLLECTIVES, *QUANTIZATION)
# Custom operators that popular libraries, and run_decompositions(), leave in ordinary exports.
LIBRARY_OPERATORS = {
    "torchvision::deform_conv2d", "torchvision::nms", "torchvision::roi_align",
    "transformers::grouped_mm_fallback", "prims::copy_strided",
}  # fmt: skip
XNNPACK = "__torch__.torch.classes.xnnpack"
CLAMP = "Scalar? output_min=None, Scalar? output_max=None"
RANGE = "Scalar? quant_min=None, Scalar? quant_max=None"
# Those of a PyTorch that is built with XNNPACK, and of torchao.
ABSENT_SCHEMAS = [
    "prepacked::conv2d_clamp_prepack(Tensor W, Tensor? B, int[2] stride, int[2] padding, "
    f"int[2] dilation, int groups, {CLAMP}) -> {XNNPACK}.Conv2dOpContext",
    f"prepacked::conv2d_clamp_run(Tensor X, {XNNPACK}.Conv2dOpContext W_prepack) -> Tensor Y",
    "prepacked::conv2d_transpose_clamp_prepack(Tensor W, Tensor? B, int[2] stride, "
    f"int[2] padding, int[2] output_padding, int[2] dilation, int groups, {CLAMP}) "
    f"-> {XNNPACK}.TransposeConv2dOpContext",
    "prepacked::conv2d_transpose_clamp_run(Tensor X, "
    f"{XNNPACK}.TransposeConv2dOpContext W_prepack) -> Tensor Y",
    f"prepacked::linear_clamp_prepack(Tensor W, Tensor? B=None, {CLAMP}) "
    f"-> {XNNPACK}.LinearOpContext",
    f"prepacked::linear_clamp_run(Tensor X, {XNNPACK}.LinearOpContext W_prepack) -> Tensor Y",
    "torchao::choose_qparams_affine(Tensor? input, str mapping_type, SymInt[] block_size, "
    f"ScalarType target_dtype, {RANGE}, float? eps=None, ScalarType? scale_dtype=None, "
    "ScalarType? zero_point_dtype=None, bool keepdim=False) -> (Tensor, Tensor)",
    "torchao::dequantize_affine(Tensor input, SymInt[] block_size, Tensor scale, "
    f"Tensor? zero_point, ScalarType input_dtype, {RANGE}, ScalarType output_dtype=6) -> Tensor",
    "torchao::quantize_affine(Tensor input, SymInt[] block_size, Tensor scale, "
    f"Tensor? zero_point, ScalarType output_dtype, {RANGE}) -> Tensor",
]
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
    texts = {text.partition("(")[0]: text for text in ABSENT_SCHEMAS}
    texts |= {name: f"{schema}\t{' '.join(facts(schema))}" for name, schema in schemas.items()}
    lines = [text.rstrip() + "\n" for _, text in sorted(texts.items())]
    path = Path(__file__).resolve().parent.parent / "ops" / "schemas.txt"
    path.write_text("".join(lines))
    print(f"{path}: {len(lines)} schemas of PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
