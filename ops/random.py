"""Random tensors. All draw from the running context's generator: a program cannot carry its own."""

import math

import torch
from torch import Generator, Tensor

from .common import broadcast_sizes
from .creation import dtype_or
from .dtypes import dtype_text
from .registry import aten, register_decomposition


@register_decomposition(aten.rand.default)
def rand(
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty(size, dtype=dtype, layout=layout).uniform_()


@register_decomposition(aten.rand.generator)
def rand_generator(
    size: list[int],
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.rand.default(size, dtype=dtype, layout=layout)


@register_decomposition(aten.randn.default)
def randn(
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty(size, dtype=dtype, layout=layout).normal_()


@register_decomposition(aten.randn.generator)
def randn_generator(
    size: list[int],
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.randn.default(size, dtype=dtype, layout=layout)


@register_decomposition(aten.randint.low)
def randint_low(
    low: int,
    high: int,
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty(size, dtype=dtype_or(dtype, torch.int64), layout=layout).random_(low, high)


@register_decomposition(aten.randint.low_generator)
def randint_low_generator(
    low: int,
    high: int,
    size: list[int],
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.randint.low(low, high, size, dtype=dtype, layout=layout)


@register_decomposition(aten.randint.default)
def randint(
    high: int,
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.randint.low(0, high, size, dtype=dtype, layout=layout)


@register_decomposition(aten.randint.generator)
def randint_generator(
    high: int,
    size: list[int],
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.randint.default(high, size, dtype=dtype, layout=layout)


@register_decomposition(aten.rand_like.default)
def rand_like(
    input: Tensor,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return torch.empty_like(
        input, dtype=dtype, layout=layout, memory_format=memory_format
    ).uniform_()


@register_decomposition(aten.rand_like.generator)
def rand_like_generator(
    input: Tensor,
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.rand_like.default(input, dtype=dtype, layout=layout, memory_format=memory_format)


@register_decomposition(aten.randn_like.default)
def randn_like(
    input: Tensor,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return torch.empty_like(
        input, dtype=dtype, layout=layout, memory_format=memory_format
    ).normal_()


@register_decomposition(aten.randn_like.generator)
def randn_like_generator(
    input: Tensor,
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.randn_like.default(input, dtype=dtype, layout=layout, memory_format=memory_format)


@register_decomposition(aten.randint_like.low_dtype)
def randint_like_low(
    input: Tensor,
    low: int,
    high: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return torch.empty_like(input, dtype=dtype, layout=layout, memory_format=memory_format).random_(
        low, high
    )


@register_decomposition(aten.randint_like.low_generator_dtype)
def randint_like_low_generator(
    input: Tensor,
    low: int,
    high: int,
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.randint_like.low_dtype(
        input, low, high, dtype=dtype, layout=layout, memory_format=memory_format
    )


@register_decomposition(aten.randint_like.default)
def randint_like(
    input: Tensor,
    high: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.randint_like.low_dtype(
        input, 0, high, dtype=dtype, layout=layout, memory_format=memory_format
    )


@register_decomposition(aten.randint_like.generator)
def randint_like_generator(
    input: Tensor,
    high: int,
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.randint_like.default(
        input, high, dtype=dtype, layout=layout, memory_format=memory_format
    )


@register_decomposition(aten.randint_like.Tensor)
def randint_like_tensor(
    input: Tensor,
    high: Tensor,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.randint_like.low_dtype(
        input, 0, int(high), dtype=dtype, layout=layout, memory_format=memory_format
    )


@register_decomposition(aten.randint_like.Tensor_generator)
def randint_like_tensor_generator(
    input: Tensor,
    high: Tensor,
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return aten.randint_like.Tensor(
        input, high, dtype=dtype, layout=layout, memory_format=memory_format
    )


@register_decomposition(aten.randperm.generator)
def randperm_generator(
    n: int,
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.randperm.default(n, dtype=dtype)


@register_decomposition(aten.random.default)
def random_any(input: Tensor, generator: Generator | None) -> Tensor:
    return torch.empty_like(input).random_(0, None)


@register_decomposition(aten.random.to)
def random_below(input: Tensor, to: int, generator: Generator | None) -> Tensor:
    return torch.empty_like(input).random_(0, to)


@register_decomposition(aten.normal.float_float)
def normal_of_size(
    mean: float,
    std: float,
    size: list[int],
    generator: Generator | None,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty(size, dtype=dtype, layout=layout).normal_(mean, std)


@register_decomposition(aten.normal.Tensor_float)
def normal_around(mean: Tensor, std: float, generator: Generator | None) -> Tensor:
    return mean.new_empty(mean.shape).normal_(0.0, std) + mean


@register_decomposition(aten.normal.float_Tensor)
def normal_spread(mean: float, std: Tensor, generator: Generator | None) -> Tensor:
    return torch.normal(torch.scalar_tensor(mean, dtype=std.dtype), std)


@register_decomposition(aten.normal.Tensor_Tensor)
def normal(mean: Tensor, std: Tensor, generator: Generator | None) -> Tensor:
    aten._assert_async((std >= 0).all(), "every std must be at least 0")
    return mean.new_empty(broadcast_sizes(mean.shape, std.shape)).normal_() * std + mean


def unit_doubles(like: Tensor) -> Tensor:
    return torch.rand_like(like, dtype=torch.float64)


@register_decomposition(aten.bernoulli.Tensor)
def bernoulli_with(input: Tensor, p: Tensor, generator: Generator | None) -> Tensor:
    if not p.is_floating_point():
        raise RuntimeError(f"probabilities must be floating point, not {dtype_text(p)}")
    aten._assert_async(((p >= 0) & (p <= 1)).all(), "every probability must be from 0 to 1")
    draws = torch.rand_like(input, dtype=torch.promote_types(p.dtype, torch.float32))
    return (draws < p.expand(input.shape)).to(input.dtype)


@register_decomposition(aten.bernoulli.default)
def bernoulli(input: Tensor, generator: Generator | None) -> Tensor:
    return aten.bernoulli.Tensor(input.contiguous(), input)


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise RuntimeError(f"the probability must be from 0 to 1, not {p}")


@register_decomposition(aten.bernoulli.p)
def bernoulli_constant(input: Tensor, p: float, generator: Generator | None) -> Tensor:
    check_probability(p)
    return (unit_doubles(input) < p).to(input.dtype)


def check_positive(name: str, value: float) -> None:
    if not value > 0:
        raise RuntimeError(f"{name} must be above 0, not {value}")


@register_decomposition(aten.exponential.default, dtypes="floating")
def exponential(input: Tensor, lambd: float, generator: Generator | None) -> Tensor:
    check_positive("lambd", lambd)
    return (torch.log1p(-unit_doubles(input)) / -lambd).to(input.dtype)


@register_decomposition(aten.cauchy.default, dtypes="floating")
def cauchy(input: Tensor, median: float, sigma: float, generator: Generator | None) -> Tensor:
    check_positive("sigma", sigma)
    return (torch.tan((unit_doubles(input) - 0.5) * math.pi) * sigma + median).to(input.dtype)


@register_decomposition(aten.log_normal.default, dtypes="floating")
def log_normal(input: Tensor, mean: float, std: float, generator: Generator | None) -> Tensor:
    check_positive("std", std)
    exponent = torch.empty_like(input, dtype=torch.float64).normal_(mean, std)
    return torch.exp(exponent).to(input.dtype)


@register_decomposition(aten.geometric.default, dtypes="integer|floating")
def geometric(input: Tensor, p: float, generator: Generator | None) -> Tensor:
    if not 0 < p < 1:
        raise RuntimeError(f"p must lie strictly between 0 and 1, but is {p}")
    return torch.ceil(torch.log(unit_doubles(input)) / math.log1p(-p)).to(input.dtype)


@register_decomposition(aten._standard_gamma.default, dtypes="floating")
def standard_gamma(input: Tensor, generator: Generator | None) -> Tensor:
    """Never zero, since callers take its logarithm."""
    return torch.clamp_min(torch.ops.wick.gamma(input), torch.finfo(input.dtype).tiny)


@register_decomposition(aten._sample_dirichlet.default, dtypes="floating")
def sample_dirichlet(input: Tensor, generator: Generator | None) -> Tensor:
    draws = aten._standard_gamma(input.to(torch.float64))
    shares = (draws / torch.sum(draws, [-1], True)).to(input.dtype)
    return torch.clamp(shares, torch.finfo(input.dtype).tiny, 1 - torch.finfo(input.dtype).eps / 2)


@register_decomposition(aten.multinomial.default, dtypes="floating")
def multinomial(
    input: Tensor, num_samples: int, replacement: bool, generator: Generator | None
) -> Tensor:
    if input.dim() != 1 and input.dim() != 2:
        raise RuntimeError(f"the weights must have 1 or 2 dimensions, not sizes {input.shape}")
    if num_samples < 1 or (not replacement and num_samples > input.size(-1)):
        raise RuntimeError(f"cannot draw {num_samples} samples from {input.size(-1)} categories")
    if input.size(-1) > 1 << 24:
        raise RuntimeError(f"there may be at most 2^24 categories, not {input.size(-1)}")
    usable = ((input >= 0) & torch.isfinite(input)).all() & (input > 0).any(-1).all()
    aten._assert_async(usable, "the weights must be finite, not negative and not all zero")
    weights = input.to(torch.float64)
    if replacement and num_samples > 1:
        bounds = weights.cumsum(-1)
        draws = torch.rand(input.shape[:-1] + [num_samples], dtype=torch.float64)
        return torch.searchsorted(bounds / bounds[..., -1:], draws, right=True)
    # Each category rings after an exponential wait at its weight's rate; the first to ring win.
    urgency = weights / aten.exponential(weights)
    return urgency.argmax(-1, True) if num_samples == 1 else urgency.topk(num_samples)[1]
