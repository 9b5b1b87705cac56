"""Views, splitting, joining, padding, and the operators on slices, diagonals and triangles."""

import pytest
import torch
from calls import call, each

aten = torch.ops.aten
torch.manual_seed(0)

scalar, vector, matrix, cube = (torch.randn(s) for s in [(), (5,), (3, 4), (2, 3, 4)])
images = torch.randn(2, 8, 4, 6).contiguous(memory_format=torch.channels_last)
empty, integers = torch.randn(2, 0, 4), torch.randint(-9, 9, (3, 4), dtype=torch.int16)
phases = torch.randn(3, 4, dtype=torch.complex64)


@each(
    call(aten.reshape.default, cube.mT, [-1, 3]),
    call(aten.reshape.default, empty, [0, 7]),
    call(aten.view.dtype, matrix, torch.int16),
    call(aten.view.dtype, integers[1:], torch.int64),
    call(aten.view_as_real.default, phases.T),
    call(aten.view_as_complex.default, cube[..., 2:]),
    call(aten.expand.default, matrix[:, :1], [2, -1, 0]),
    call(aten.slice.Tensor, cube, -1, -9, 3, 2),
    call(aten.slice.Tensor, cube, 1, 3, 1),
    call(aten.squeeze.dims, cube[:1, :, :1], [0, 1]),
    call(aten.squeeze.dim, scalar, -1),
    call(aten.transpose.int, scalar, 0, -1),
    call(aten.t_.default, matrix),
    call(aten.unfold.default, scalar, 0, 1, 1),
    call(aten.unfold.default, cube, 1, 0, 2),
    call(aten.diagonal.default, cube, 1, 2, 0),
    call(aten.diagonal.default, matrix, 7),
    call(aten.resize_.default, matrix, [2, 2]),
    call(aten.flatten.using_ints, scalar),
    call(aten.flatten.using_ints, empty, 1),
    call(aten.unflatten.int, cube, -1, [-1, 2]),
    call(aten.narrow.default, cube, 2, -3, 2),
    call(aten.narrow.Tensor, cube, 1, torch.tensor(1), 2),
    call(aten.narrow_copy.default, cube, 2, 4, 0),
    call(aten.movedim.intlist, images, [0, -1], [2, 0]),
    call(aten.movedim.int, scalar, 0, 0),
    call(aten.mH.default, phases),
    call(aten.numpy_T.default, matrix),
    call(aten.meshgrid.indexing, [vector, vector[:2], scalar], indexing="xy"),
    call(aten.atleast_3d.Sequence, [scalar, vector, matrix, cube]),
    call(aten.broadcast_tensors.default, [cube[:, :1], matrix, scalar]),
    call(aten.pixel_shuffle.default, images, 2),
    call(aten.pixel_unshuffle.default, images[0], 2),
    call(aten.channel_shuffle.default, images, 2),
    call(aten.equal.default, matrix, matrix.T),
    call(aten.equal.default, matrix, matrix.double()),
    call(aten.is_nonzero.default, phases[0, 0]),
    call(aten.split.Tensor, vector, 2),
    call(aten.split.Tensor, empty, 0, 1),
    call(aten.split_with_sizes.default, cube, [1, 0, 3], -1),
    call(aten.chunk.default, vector, 4),
    call(aten.chunk.default, empty, 3, 1),
    call(aten.unbind.int, cube, 1),
    call(aten.tensor_split.sections, vector, 7),
    call(aten.tensor_split.indices, vector, [3, 1, -1, 9]),
    call(aten.tensor_split.tensor_indices_or_sections, matrix, torch.tensor([1, 3]), 1),
    call(aten.hsplit.int, matrix, 2),
    call(aten.dsplit.array, cube, [1]),
    call(aten.cat.default, [integers, torch.empty(0, dtype=torch.float64), matrix.half()], -1),
    call(aten.cat.default, [torch.empty(0), torch.empty(0)], 0),
    call(aten.cat.default, [empty, cube], 1),
    call(aten.stack.default, [matrix > 0, integers], -1),
    call(aten.column_stack.default, [vector[:3], matrix]),
    call(aten.dstack.default, [vector, vector]),
    call(aten._chunk_cat.default, [matrix, vector], 0, 2),
    call(aten.block_diag.default, [scalar, integers, vector]),
    call(aten.cartesian_prod.default, [vector, vector[:2]]),
    call(aten.combinations.default, vector, 3, True),
    call(aten.repeat.default, matrix.T, [2, 1, 3]),
    call(aten.repeat.default, matrix, [0, 2]),
    call(aten.repeat.default, vector.view([1] * 9 + [5]), [2] + [1] * 9),
    call(aten.tile.default, cube, [2]),
    call(aten.repeat_interleave.self_int, cube, 2, -2),
    call(aten.repeat_interleave.self_Tensor, matrix, torch.tensor([2, 0, 1]), 0),
    call(aten.repeat_interleave.self_Tensor, matrix, torch.tensor(2), output_size=24),
    call(aten.repeat_interleave.Tensor, torch.tensor([0, 3, 1], dtype=torch.int32)),
    call(aten.roll.default, cube, [7, -1], [2, 1]),
    call(aten.roll.default, matrix.T, [5]),
    call(aten.roll.default, empty, [1], [1]),
    call(aten.roll.default, empty, [1], [7]),
    call(aten.flip.default, images, [-1, 1]),
    call(aten.flip.default, scalar, [0]),
    call(aten.rot90.default, cube, -1, [2, 1]),
    call(aten.constant_pad_nd.default, images, [1, -2, -1, 3], 0.5),
    call(aten.constant_pad_nd.default, empty, [0, 0, 2, 1], float("-inf")),
    call(aten.pad.default, integers, [2, 0], "constant", 7.0),
    call(aten.pad.default, images, [5, 2, 0, 3], "reflect"),
    call(aten.pad.default, cube, [3, -2], "reflect"),
    call(aten.pad.default, images, [9, -1, 1, 1, 0, 2], "replicate"),
    call(aten.pad.default, images, [6, 1, -1, 2], "circular"),
    call(aten.pad_sequence.default, [matrix, matrix[:1]], True, 2.0, "left"),
    call(aten.slice_scatter.default, cube, cube[..., :2], 2, 1, None, 2),
    call(aten.select_scatter.default, matrix, integers[0], 0, -1),
    call(aten.diagonal_scatter.default, matrix, vector[:2], 2),
    call(aten.as_strided_scatter.default, matrix, cube[0, :2, :2], [2, 2], [1, 3], 2),
    call(aten.diag_embed.default, matrix, -1, 2, 0),
    call(aten.diag.default, matrix, 1),
    call(aten.fill_diagonal_.default, torch.randn(9, 3), 2, True),
    call(aten.fill_diagonal_.default, torch.randn(2, 2, 2), 2),
    call(aten.tril.default, cube / (cube > 0), -1),
    call(aten.triu_.default, matrix.T > 0, 1),
    *[call(aten.tril_indices.default, 5, 3, offset) for offset in (-7, -2, 0, 1, 9)],
    *[call(aten.triu_indices.default, 3, 5, offset, dtype=torch.int32) for offset in (-7, -1, 2)],
)
def test_results_match(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each(
    call(aten.view.default, matrix, [5, -1]),
    call(aten.view.default, empty, [0, -1]),
    call(aten.view.dtype, vector, torch.float64),
    call(aten.expand.default, matrix, [-1, 3, 4]),
    call(aten.slice.Tensor, matrix, 0, 0, 1, 0),
    call(aten.squeeze.dims, cube, [0, -3]),
    call(aten.unfold.default, vector, 0, 6, 1),
    call(aten.unflatten.int, cube, 1, [2, -1]),
    call(aten.narrow.default, vector, 0, 3, 3),
    call(aten.narrow.Tensor, vector, 0, torch.tensor(True), 1),
    call(aten._chunk_cat.default, [vector, torch.empty(0)], 0, 1),
    call(aten.split_with_sizes.default, vector, [6, -1]),
    call(aten.hsplit.int, matrix, 3),
    call(aten.cat.default, [matrix, matrix[:, :1]], 0),
    call(aten.cat.default, [matrix, vector], 0),
    call(aten.cat.default, [scalar, scalar], 0),
    call(aten.stack.default, [vector, vector[1:]]),
    call(aten.repeat_interleave.Tensor, torch.tensor([2, -1])),
    call(aten.repeat_interleave.Tensor, torch.tensor([2, 1]), output_size=2),
    call(aten.pad.default, cube, [4, 0], "reflect"),
    call(aten.pad.default, cube, [5, 0], "circular"),
    call(aten.constant_pad_nd.default, vector, [-3, -3]),
    call(aten.slice_scatter.default, matrix, matrix[:1], 0, 1),
    call(aten.tril.default, vector),
)
def test_bad_arguments_are_refused(wick, op, args, kwargs):
    wick.check_op_raises(op, *args, **kwargs)


@pytest.mark.parametrize(
    "expression",
    [
        "torch.cat([x, x], 1)",
        "torch.cat([x, x.contiguous()], 1)",
        "x.flip([3])",
        "x[torch.arange(2)]",
        "x.roll([1], [2])",
        "aten.constant_pad_nd(x, [1, 1])",
        "aten.reflection_pad2d(x, [1, 1, 1, 1])",
        "aten.pixel_shuffle(x, 2)",
        "aten.constant_pad_nd(x.mT, [0, -1])",
        "x.sort(2)[0]",
        "x.sort(2)[1]",
        "torch.stack([x, x], 1)",
        "torch.ops.prims.copy_strided(x[0, 0, :2, :2], [1, 3])",
    ],
)
def test_results_follow_a_channels_last_input(wick, expression):
    source = f"""
        def main(x: Tensor):
            x = x.contiguous(memory_format=torch.channels_last)
            return ({expression}).stride()
    """
    wick.check_script(source, images)


def test_writes_through_views_reach_their_base(wick):
    source = """
        def main(x: Tensor):
            y = x.clone()
            y.flatten(1).chunk(3, 1)[1].unflatten(1, [2, 2]).diagonal(0, 1, 2).mul_(3)
            y.movedim(0, 2).unbind(1)[3].narrow(0, 1, 2).zero_()
            return y
    """
    wick.check_script(source, cube)


@each(
    *[call(aten._pad_enum.default, cube, [1, 2], mode) for mode in range(5)],
    call(aten._shape_as_tensor.default, cube),
    call(aten._reshape_from_tensor.default, cube, torch.tensor([4, -1])),
)
def test_private_spellings_match(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


def test_a_tensor_can_be_set_to_a_window_on_another(wick):
    source = """
        def main(x: Tensor):
            base, strided, dense, nothing = x.clone(), x.clone(), x.clone(), x.clone()
            aten.set_(strided, base[1:], 1, [2, 2], [1, 3])
            aten.set_(dense, base, 2, [2, 3])
            aten.set_(nothing)
            base.mul_(2)
            whole = aten.slice_inverse(base[1:], base, 0, 1)
            return strided, dense, nothing, whole, aten.set(x, base)
    """
    wick.check_script(source, matrix)
