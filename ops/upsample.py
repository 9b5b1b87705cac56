"""The upsample operators: each names a filter of ops/resampling.py."""

from torch import Tensor

from .registry import aten, register_decomposition
from .resampling import resize, resize_by_size_or_factor


@register_decomposition(aten.upsample_nearest1d.default)
def upsample_nearest1d(input: Tensor, output_size: list[int], scales: float | None) -> Tensor:
    return resize(input, output_size, [scales], "nearest", False)


@register_decomposition(aten.upsample_nearest1d.vec)
def upsample_nearest1d_vec(
    input: Tensor, output_size: list[int] | None, scale_factors: list[float] | None
) -> Tensor:
    return resize_by_size_or_factor(input, 1, output_size, scale_factors, "nearest", False)


@register_decomposition(aten.upsample_nearest2d.default)
def upsample_nearest2d(
    input: Tensor, output_size: list[int], scales_h: float | None, scales_w: float | None
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "nearest", False)


@register_decomposition(aten.upsample_nearest2d.vec)
def upsample_nearest2d_vec(
    input: Tensor, output_size: list[int] | None, scale_factors: list[float] | None
) -> Tensor:
    return resize_by_size_or_factor(input, 2, output_size, scale_factors, "nearest", False)


@register_decomposition(aten.upsample_nearest3d.default)
def upsample_nearest3d(
    input: Tensor,
    output_size: list[int],
    scales_d: float | None,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_d, scales_h, scales_w], "nearest", False)


@register_decomposition(aten.upsample_nearest3d.vec)
def upsample_nearest3d_vec(
    input: Tensor, output_size: list[int] | None, scale_factors: list[float] | None
) -> Tensor:
    return resize_by_size_or_factor(input, 3, output_size, scale_factors, "nearest", False)


@register_decomposition(aten._upsample_nearest_exact1d.default)
def upsample_nearest_exact1d(input: Tensor, output_size: list[int], scales: float | None) -> Tensor:
    return resize(input, output_size, [scales], "nearest_exact", False)


@register_decomposition(aten._upsample_nearest_exact1d.vec)
def upsample_nearest_exact1d_vec(
    input: Tensor, output_size: list[int] | None, scale_factors: list[float] | None
) -> Tensor:
    return resize_by_size_or_factor(input, 1, output_size, scale_factors, "nearest_exact", False)


@register_decomposition(aten._upsample_nearest_exact2d.default)
def upsample_nearest_exact2d(
    input: Tensor, output_size: list[int], scales_h: float | None, scales_w: float | None
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "nearest_exact", False)


@register_decomposition(aten._upsample_nearest_exact2d.vec)
def upsample_nearest_exact2d_vec(
    input: Tensor, output_size: list[int] | None, scale_factors: list[float] | None
) -> Tensor:
    return resize_by_size_or_factor(input, 2, output_size, scale_factors, "nearest_exact", False)


@register_decomposition(aten._upsample_nearest_exact3d.default)
def upsample_nearest_exact3d(
    input: Tensor,
    output_size: list[int],
    scales_d: float | None,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_d, scales_h, scales_w], "nearest_exact", False)


@register_decomposition(aten._upsample_nearest_exact3d.vec)
def upsample_nearest_exact3d_vec(
    input: Tensor, output_size: list[int] | None, scale_factors: list[float] | None
) -> Tensor:
    return resize_by_size_or_factor(input, 3, output_size, scale_factors, "nearest_exact", False)


@register_decomposition(aten.upsample_linear1d.default)
def upsample_linear1d(
    input: Tensor, output_size: list[int], align_corners: bool, scales: float | None
) -> Tensor:
    return resize(input, output_size, [scales], "linear", align_corners)


@register_decomposition(aten.upsample_linear1d.vec)
def upsample_linear1d_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(input, 1, output_size, scale_factors, "linear", align_corners)


@register_decomposition(aten.upsample_bilinear2d.default)
def upsample_bilinear2d(
    input: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "linear", align_corners)


@register_decomposition(aten.upsample_bilinear2d.vec)
def upsample_bilinear2d_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(input, 2, output_size, scale_factors, "linear", align_corners)


@register_decomposition(aten.upsample_trilinear3d.default)
def upsample_trilinear3d(
    input: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_d: float | None,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_d, scales_h, scales_w], "linear", align_corners)


@register_decomposition(aten.upsample_trilinear3d.vec)
def upsample_trilinear3d_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(input, 3, output_size, scale_factors, "linear", align_corners)


@register_decomposition(aten.upsample_bicubic2d.default)
def upsample_bicubic2d(
    input: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "cubic", align_corners)


@register_decomposition(aten.upsample_bicubic2d.vec)
def upsample_bicubic2d_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(input, 2, output_size, scale_factors, "cubic", align_corners)


@register_decomposition(aten._upsample_bilinear2d_aa.default)
def upsample_bilinear2d_aa(
    input: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "linear_aa", align_corners)


@register_decomposition(aten._upsample_bilinear2d_aa.vec)
def upsample_bilinear2d_aa_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(
        input, 2, output_size, scale_factors, "linear_aa", align_corners
    )


@register_decomposition(aten._upsample_bicubic2d_aa.default)
def upsample_bicubic2d_aa(
    input: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "cubic_aa", align_corners)


@register_decomposition(aten._upsample_bicubic2d_aa.vec)
def upsample_bicubic2d_aa_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(input, 2, output_size, scale_factors, "cubic_aa", align_corners)


@register_decomposition(aten._upsample_lanczos2d_aa.default)
def upsample_lanczos2d_aa(
    input: Tensor,
    output_size: list[int],
    align_corners: bool,
    scales_h: float | None,
    scales_w: float | None,
) -> Tensor:
    return resize(input, output_size, [scales_h, scales_w], "lanczos_aa", align_corners)


@register_decomposition(aten._upsample_lanczos2d_aa.vec)
def upsample_lanczos2d_aa_vec(
    input: Tensor,
    output_size: list[int] | None,
    align_corners: bool,
    scale_factors: list[float] | None,
) -> Tensor:
    return resize_by_size_or_factor(
        input, 2, output_size, scale_factors, "lanczos_aa", align_corners
    )
