"""wick.ops, and the exchange of arrays and tensors."""

import sys

import numpy as np
import pytest
import torch

import wick

aten = wick.ops.aten
DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128".split()


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_arrays_pass_without_a_copy(dtype):
    x = np.arange(24).astype(dtype).reshape(4, 6)[1:, ::2]
    view = aten.t.default(x)
    assert view.dtype == x.dtype and view.strides == x.T.strides and np.shares_memory(view, x)
    np.testing.assert_array_equal(aten.add.Tensor(x, x), x + x, strict=True)


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_torch_tensors_pass_without_a_copy(dtype):
    x = torch.arange(24).to(getattr(torch, dtype)).reshape(4, 6)[1:, ::2]
    view = aten.t.default(x)
    assert (view.data_ptr(), view.stride()) == (x.data_ptr(), x.T.stride())
    torch.testing.assert_close(aten.add.Tensor(x, x), x + x)


def test_awkward_inputs_are_read_correctly():
    z = torch.tensor([1 + 2j, 3 - 4j])
    unaligned = np.frombuffer(bytes(range(17)), np.int64, offset=1)
    record = np.array([(1, 2), (3, 4)], "i1,f4")["f1"]
    for x in np.arange(4.0)[::-1], np.arange(4, dtype=">i4"), unaligned, record, np.ones((0, 2)):
        np.testing.assert_array_equal(aten.clone.default(x), x)
    for x in z.conj(), z.conj().imag, torch.nn.Parameter(z), torch.ones(2, 0), z[0].expand(3):
        torch.testing.assert_close(aten.clone.default(x), x.clone())


def test_what_wick_cannot_hold_is_refused():
    for x in np.ones(1, np.uint16), torch.ones(1, dtype=torch.uint16), np.ones([1] * 17):
        with pytest.raises(wick.UnsupportedError):
            aten.clone.default(x)
    for x in torch.ones(1, device="meta"), torch.ones(1).to_sparse():
        with pytest.raises((RuntimeError, BufferError)):
            aten.clone.default(x)
    cycle = []
    cycle.append(cycle)
    for value, words in (cycle, "nested too deeply"), (2**64, "64 bits"), ("a", "must be Tensor"):
        with pytest.raises(wick.ArgumentError, match=words):
            aten.clone.default(value)
    with pytest.raises(TypeError, match="cannot use"):
        aten.clone.default(object())


def test_keywords_and_dtypes():
    x = np.ones(2, np.float32)
    assert aten.add.Tensor(other=x, self=x, alpha=np.float32(2)).tolist() == [3, 3]
    for dtype in "int16", np.int16, np.dtype("int16"), torch.int16:
        assert aten.ones.default([2], dtype=dtype, layout=torch.strided).dtype == np.int16
    image = aten.contiguous.default(torch.ones(2, 3, 4, 5), memory_format=torch.channels_last)
    assert image.stride() == (60, 1, 15, 3)
    with pytest.raises(wick.ArgumentError, match="too many positional"):
        aten.add.Tensor(x, x, 2)
    with pytest.raises(wick.ArgumentError, match="'beta'"):
        aten.add.Tensor(x, x, beta=2)


def test_results_of_each_kind():
    x = np.float32([[1, 5], [4, 2]])
    values, indices = aten.max.dim(x, 1)
    assert (values.tolist(), indices.tolist()) == ([5, 4], [1, 0])
    assert [row.tolist() for row in aten.unbind.int(x)] == x.tolist()
    assert aten.equal.default(x, x) is True and aten.item.default(x[0, :1]) == 1.0


def test_writes_return_the_callers_objects():
    x, out = np.arange(4.0), (np.empty(4), np.empty(4, np.int64))
    assert aten.neg_.default(x) is x
    values, indices = aten.sort.values(x, values=out[0], indices=out[1])
    assert values is out[0] and indices is out[1] and indices.tolist() == [3, 2, 1, 0]
    square = np.arange(4096.0).reshape(64, 64)
    want = square.T.copy()
    np.testing.assert_array_equal(aten.copy_.default(square, square.T), want)
    with pytest.raises(wick.ArgumentError, match="cannot write"):
        aten.neg_.default(np.frombuffer(bytes(8)))
    with pytest.raises(wick.ArgumentError, match="must be a wick.Tensor"):
        aten.add.out(x, x, out=np.empty(0))
    assert aten.add.out(x, x, out=wick.Tensor(np.empty(0))).shape == (4,)


def test_a_pointwise_result_that_is_its_argument_keeps_that_alive():
    results = [aten.positive.default(np.full(3, float(k))) for k in range(4)]
    assert [result.tolist() for result in results] == [[k] * 3 for k in range(4)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_and_strided_operands_give_the_same_bits(dtype):
    x, y = np.random.default_rng(0).normal(size=(2, 37)).astype(dtype)
    strided = np.repeat(x, 2)[::2]
    for op in aten.exp.default, aten.gelu.default, aten.round.default:
        np.testing.assert_array_equal(op(x), op(strided), strict=True)
    for op in aten.sub.Tensor, aten.rsub.Tensor, aten.lt.Tensor, aten.gt.Tensor, aten.div.Tensor:
        np.testing.assert_array_equal(op(x, y), op(strided, y), strict=True)


def test_wicks_own_tensor():
    x = aten.to.dtype(np.float32([[1, 2, 3]]), "bfloat16")
    assert (x.shape, x.strides, x.dtype) == ((1, 3), (3, 1), "bfloat16")
    torch.from_dlpack(x).add_(1)
    assert np.asarray(aten.to.dtype(x, "int8")).tolist() == [[2, 3, 4]]
    with pytest.raises(wick.ArgumentError, match="NumPy has no bfloat16"):
        x.numpy()
    array = np.ones(2)
    assert np.shares_memory(np.from_dlpack(wick.Tensor(array)), array)
    assert not np.shares_memory(np.from_dlpack(wick.Tensor(array), copy=True), array)


def test_any_producer_of_dlpack_is_taken():
    class Foreign:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

    array = np.ones(2)
    aten.neg_.default(Foreign())
    assert array.tolist() == [-1, -1]


def test_a_seed_gives_pytorchs_numbers():
    wick.seed(7)
    torch.manual_seed(7)
    assert aten.rand.default([5]).tolist() == torch.rand(5).tolist()


def test_names():
    assert aten.relu.default.name == "aten::relu" and aten.relu.default.is_implemented
    assert aten.add.Tensor.schema.startswith("aten::add.Tensor(") and "out" in dir(aten.add)
    assert not hasattr(aten, "no_such_operator") and not hasattr(aten.add, "no_such_overload")


def test_calls_leak_no_reference():
    x = np.ones(3)
    before = sys.getrefcount(x)
    aten.cat.default([aten.alias.default(x), aten.neg_.default(x), wick.Tensor(x)])
    with pytest.raises(wick.Error):
        aten.mm.default(x, x)
    assert sys.getrefcount(x) == before
