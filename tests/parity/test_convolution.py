"""Convolution, transposed convolution, im2col and col2im."""

import pytest
import torch
from torch import nn

aten = torch.ops.aten

CONVS = [aten.conv1d, aten.conv2d, aten.conv3d]
TRANSPOSED = [
    aten.conv_transpose1d.default,
    aten.conv_transpose2d.input,
    aten.conv_transpose3d.input,
]
DTYPES = [torch.float16, torch.bfloat16, torch.float64, torch.int64, torch.complex64]
SIZES = [9, 7, 6]
TOLERANCE = (1e-5, 2e-5)


def small_integers(sizes, dtype):
    """Exact in every dtype, as are short sums of their products."""
    values = torch.randint(-3, 4, sizes).to(dtype)
    return values + 1j * torch.randint(-3, 4, sizes) if dtype.is_complex else values


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_convolution(wick, dims, groups):
    x = torch.randn(2, 4, *SIZES[:dims])
    weight, bias = torch.randn(8, 4 // groups, *[4, 3, 2][:dims]), torch.randn(8)
    op = CONVS[dims - 1]
    window = [2, 1, 3][:dims], [1, 2, 0][:dims], [2, 1, 1][:dims]
    wick.check_op(op.default, x, weight, bias, *window, groups, tolerance=TOLERANCE)
    wick.check_op(op.default, x[0], weight[:4], None, groups=groups, tolerance=TOLERANCE)
    wick.check_op(op.padding, x, weight, bias, [1], "valid", [1], groups, tolerance=TOLERANCE)
    wick.check_op(op.padding, x, weight, bias, [1], "same", [3], groups, tolerance=TOLERANCE)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize(
    ("stride", "padding", "output_padding", "dilation"),
    [(1, 1, 0, 2), (1, 2, 1, 2), (2, 1, 1, 1), (4, 0, 3, 2), (3, 2, 0, 3), (1, 2, 0, 1)],
)
def test_transposed(wick, dims, groups, stride, padding, output_padding, dilation):
    x = torch.randn(2, 4, *SIZES[:dims])
    weight, bias = torch.randn(4, 3, *[4, 3, 2][:dims]), torch.randn(3 * groups)
    window = [stride] * dims, [padding] * dims, [output_padding] * dims, groups, [dilation] * dims
    wick.check_op(TRANSPOSED[dims - 1], x, weight, bias, *window, tolerance=TOLERANCE)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(wick, dtype):
    x, weight = small_integers([2, 4, 5, 6], dtype), small_integers([4, 2, 3, 2], dtype)
    bias = small_integers([4], dtype)
    wick.check_op(aten.conv2d.default, x, weight, bias, [2, 1], [1, 2], [1, 1], 2)
    wick.check_op(aten.conv_transpose2d.input, x, weight, bias, [2, 3], [1, 0], [1, 0], 2)


def test_nan_stays_in_its_windows(wick):
    x = torch.randn(1, 4, 8, 8)
    x[0, 1, 3, 4] = torch.nan
    weight = torch.randn(4, 2, 3, 3)
    wick.check_op(aten.conv2d.default, x, weight, None, [2, 2], [1, 1], groups=2)
    wick.check_op(aten.conv2d.default, x, weight[:, :1], None, [1, 1], [1, 1], groups=4)
    wick.check_op(aten.conv_transpose2d.input, x, weight, None, [2, 2], groups=2)


def test_empty_batch(wick):
    x, weight = torch.randn(0, 4, 5, 5), torch.randn(4, 4, 3, 3)
    wick.check_op(aten.conv2d.default, x, weight)
    wick.check_op(aten.conv_transpose2d.input, x, weight, None, [2, 2])


def test_time_batch_channel_layout(wick):
    x, weight, bias = torch.randn(7, 2, 3), torch.randn(3, 3, 5), torch.randn(5)
    wick.check_op(aten.conv_tbc.default, x, weight, bias, 1)


def test_refusals(wick):
    x, weight = torch.randn(1, 4, 5, 5), torch.randn(4, 4, 3, 3)
    wick.check_op_raises(aten.conv2d.default, x[0, 0], weight, words="unbatched")
    wick.check_op_raises(aten.conv2d.default, x, weight, None, [1], [-1], words="padding")
    wick.check_op_raises(aten.conv2d.default, x, weight, dilation=[3, 3], words="does not fit")
    wick.check_op_raises(aten.conv2d.padding, x, weight, None, [2], "same", words="stride of 1")
    wick.check_op_raises(aten.conv2d.padding, x, weight, None, [1], "full", words="'full'")
    wick.check_op_raises(
        aten.conv_transpose2d.input, x, weight, None, [2], [0], [2], words="output_padding"
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64, torch.bool])
@pytest.mark.parametrize("batch", [[], [2], [0]])
def test_columns(wick, dtype, batch):
    window = [3, 2], [1, 2], [1, 0], [2, 1]
    wick.check_op(aten.im2col.default, small_integers([*batch, 3, 6, 7], dtype), *window)
    wick.check_op(aten.col2im.default, small_integers([*batch, 18, 15], dtype), [6, 7], *window)


def test_columns_must_match_the_windows(wick):
    window = [3, 2], [1, 1], [0, 0], [1, 1]
    wick.check_op_raises(aten.im2col.default, torch.randn(1, 2, 2), *window, words="does not fit")
    wick.check_op_raises(aten.col2im.default, torch.randn(6, 5), [4, 4], *window, words="6 columns")


class Network(nn.Module):
    """Every algorithm, with a fused epilogue and writing into a concatenation."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 7, 2, 3), nn.BatchNorm2d(32), nn.ReLU())
        self.dense = nn.Conv2d(32, 32, 3, padding=1)
        self.depthwise = nn.Conv2d(32, 32, 3, padding=1, groups=32)
        self.pointwise = nn.Conv2d(64, 24, 1)
        self.up = nn.ConvTranspose2d(24, 8, 4, 2, 1)

    def forward(self, x):
        x = self.stem(x)
        both = [torch.relu(self.dense(x) + x), nn.functional.silu(self.depthwise(x))]
        return self.up(nn.functional.relu6(self.pointwise(torch.cat(both, 1))))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_network(wick, memory_format):
    network = Network().eval().to(memory_format=memory_format)
    wick.check_module(network, torch.randn(2, 3, 30, 23), tolerance=TOLERANCE)
