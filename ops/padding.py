"""Padding. Each `pad` lists a pair of widths per dimension, from the last dimension backwards."""

import torch
from torch import Tensor

from .common import suggested_format
from .joining import join
from .registry import Number, aten, register_decomposition


def padded_sizes(input: Tensor, pad: list[int]) -> list[int]:
    if len(pad) % 2 != 0 or len(pad) > 2 * input.dim():
        raise RuntimeError(f"the padding {pad} is not a pair each for some of sizes {input.shape}")
    sizes = input.size()
    for i in range(len(pad) // 2):
        sizes[-1 - i] = sizes[-1 - i] + pad[2 * i] + pad[2 * i + 1]
        if sizes[-1 - i] < 0:
            raise RuntimeError(f"the padding {pad} removes more than sizes {input.shape} have")
    return sizes


def cropped(input: Tensor, dim: int, before: int, after: int) -> Tensor:
    """Applies the widths that are negative."""
    return input.narrow(dim, max(-before, 0), input.size(dim) + min(before, 0) + min(after, 0))


@register_decomposition(aten.constant_pad_nd.default)
def constant_pad_nd(input: Tensor, pad: list[int], value: Number) -> Tensor:
    sizes = padded_sizes(input, pad)
    source = input
    for i in range(len(pad) // 2):
        source = cropped(source, -1 - i, pad[2 * i], pad[2 * i + 1])
    # With nothing to add, PyTorch keeps the input's layout.
    if all(width <= 0 for width in pad):
        return source.clone()
    result = torch.ops.wick.empty_among([input], sizes, input.dtype, suggested_format(input))
    interior = result
    for i in range(len(pad) // 2):
        dim, before, after = -1 - i, max(pad[2 * i], 0), max(pad[2 * i + 1], 0)
        if before > 0:
            interior.narrow(dim, 0, before).fill_(value)
        if after > 0:
            interior.narrow(dim, sizes[dim] - after, after).fill_(value)
        interior = interior.narrow(dim, before, source.size(dim))
    interior.copy_(source)
    return result


def borders(input: Tensor, dim: int, before: int, after: int, mode: str) -> tuple[Tensor, Tensor]:
    size = input.size(dim)
    if mode == "replicate":
        sizes = input.size()
        sizes[dim] = before
        first = input.narrow(dim, 0, 1).expand(sizes)
        sizes[dim] = after
        return first, input.narrow(dim, size - 1, 1).expand(sizes)
    if max(before, after) > (size if mode == "circular" else size - 1):
        raise RuntimeError(f"{mode} padding of {before} and {after} is too wide for size {size}")
    if mode == "circular":
        return input.narrow(dim, size - before, before), input.narrow(dim, 0, after)
    first = input.narrow(dim, 1, before).flip([dim])
    return first, input.narrow(dim, size - 1 - after, after).flip([dim])


def pad_from_input(input: Tensor, pad: list[int], count: int, mode: str) -> Tensor:
    """Pads the last `count` dimensions with the input's own elements."""
    if len(pad) != 2 * count or count < 1 or input.dim() - count < 1 or input.dim() - count > 2:
        raise RuntimeError(f"{mode} padding {pad} does not apply to sizes {input.shape}")
    padded_sizes(input, pad)
    memory_format = suggested_format(input)
    result = input
    for i in range(count):
        dim, before, after = input.dim() - 1 - i, pad[2 * i], pad[2 * i + 1]
        # Circular padding wraps round what cropping leaves. The others reach into what it removes.
        if mode == "circular":
            result = cropped(result, dim, before, after)
        first, last = borders(result, dim, max(before, 0), max(after, 0), mode)
        result = join([first, result, last], dim, input.dtype, memory_format)
        if mode != "circular":
            result = cropped(result, dim, before, after)
    return result.contiguous(memory_format=memory_format)


@register_decomposition(aten.reflection_pad1d.default)
def reflection_pad1d(input: Tensor, padding: list[int]) -> Tensor:
    return pad_from_input(input, padding, 1, "reflect")


@register_decomposition(aten.reflection_pad2d.default)
def reflection_pad2d(input: Tensor, padding: list[int]) -> Tensor:
    return pad_from_input(input, padding, 2, "reflect")


@register_decomposition(aten.reflection_pad3d.default)
def reflection_pad3d(input: Tensor, padding: list[int]) -> Tensor:
    return pad_from_input(input, padding, 3, "reflect")


@register_decomposition(aten.replication_pad1d.default)
def replication_pad1d(input: Tensor, padding: list[int]) -> Tensor:
    return pad_from_input(input, padding, 1, "replicate")


@register_decomposition(aten.replication_pad2d.default)
def replication_pad2d(input: Tensor, padding: list[int]) -> Tensor:
    return pad_from_input(input, padding, 2, "replicate")


@register_decomposition(aten.replication_pad3d.default)
def replication_pad3d(input: Tensor, padding: list[int]) -> Tensor:
    return pad_from_input(input, padding, 3, "replicate")


@register_decomposition(aten._pad_circular.default)
def pad_circular(input: Tensor, pad: list[int]) -> Tensor:
    return pad_from_input(input, pad, len(pad) // 2, "circular")


@register_decomposition(aten.pad.default)
def pad_in_mode(input: Tensor, pad: list[int], mode: str, value: float | None) -> Tensor:
    fill = 0.0 if value is None else value
    if mode == "constant":
        return aten.constant_pad_nd(input, pad, fill)
    if mode != "reflect" and mode != "replicate" and mode != "circular":
        raise RuntimeError(f"unknown padding mode {mode}")
    if fill != 0.0:
        raise RuntimeError(f"{mode} padding takes no value, but got {fill}")
    return pad_from_input(input, pad, len(pad) // 2, mode)


@register_decomposition(aten._pad_enum.default)
def pad_in_numbered_mode(input: Tensor, pad: list[int], mode: int, value: float | None) -> Tensor:
    if mode < 0 or mode > 3:
        raise RuntimeError(f"unknown padding mode {mode}")
    return aten.pad(input, pad, ["reflect", "replicate", "circular", "constant"][mode], value)


@register_decomposition(aten.pad_sequence.default)
def pad_sequence(
    sequences: list[Tensor], batch_first: bool, padding_value: float, padding_side: str
) -> Tensor:
    if len(sequences) == 0:
        raise RuntimeError("expected at least one sequence")
    if padding_side != "left" and padding_side != "right":
        raise RuntimeError(f"padding_side must be left or right, but is {padding_side}")
    longest = 0
    for sequence in sequences:
        longest = max(longest, sequence.size(0))
    padded: list[Tensor] = []
    for sequence in sequences:
        missing = longest - sequence.size(0)
        widths = [missing, 0] if padding_side == "left" else [0, missing]
        pad = [0, 0] * (sequence.dim() - 1) + widths
        padded.append(aten.constant_pad_nd(sequence, pad, padding_value))
    return torch.stack(padded, 0 if batch_first else 1)
