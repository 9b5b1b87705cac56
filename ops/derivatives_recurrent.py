"""The derivative of a recurrent layer. Only its states are saved. The gates of all steps are made
again by one product, which leaves each step back one product and a few multiplications."""

import torch
from torch import Tensor

from .registry import aten, register_derivative


def lstm_through_time(
    grad: Tensor, for_memory: Tensor, gates: Tensor, memory: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the gates, of the first state and of the first memory."""
    parts = gates.chunk(4, -1)
    write, forget, read = torch.sigmoid(parts[0]), torch.sigmoid(parts[1]), torch.sigmoid(parts[3])
    candidate = torch.tanh(parts[2])
    written, history = write * candidate, [memory]
    for step in range(grad.size(0)):
        history.append(forget[step] * history[step] + written[step])
    memories = torch.stack(history)
    shown = torch.tanh(memories[1:])
    into_memory, into_read = read * (1 - shown * shown), shown * read * (1 - read)
    slopes = [
        written * (1 - write),
        memories[:-1] * forget * (1 - forget),
        write - written * candidate,
    ]
    into_gates = torch.stack(slopes, -2)

    for_gates, for_state = [gates] * grad.size(0), torch.zeros_like(memory)
    for step in range(grad.size(0) - 1, -1, -1):
        for_state = for_state + grad[step]
        for_memory = for_memory + for_state * into_memory[step]
        three = (for_memory.unsqueeze(-2) * into_gates[step]).flatten(-2)
        for_gates[step] = torch.cat([three, for_state * into_read[step]], -1)
        for_state, for_memory = for_gates[step] @ weight, for_memory * forget[step]
    return torch.stack(for_gates), for_state, for_memory


def states_through_time(
    grad: Tensor, slopes: Tensor, kept: Tensor | None, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The whole gradient of each state and of the first, for a cell with no memory. `slopes` is
    [steps, batch, gates, hidden], and `kept` is the share of a state that passes straight on."""
    totals, carried = [grad] * grad.size(0), torch.zeros_like(grad[0])
    for step in range(grad.size(0) - 1, -1, -1):
        totals[step] = carried + grad[step]
        carried = (totals[step].unsqueeze(-2) * slopes[step]).flatten(-2) @ weight
        if kept is not None:
            carried = carried + totals[step] * kept[step]
    return torch.stack(totals).unsqueeze(-2), carried


def gru_through_time(
    grad: Tensor, projected: Tensor, from_state: Tensor, previous: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the projected input, of the projected states and of the first state."""
    x, h = projected.chunk(3, -1), from_state.chunk(3, -1)
    reset, kept = torch.sigmoid(x[0] + h[0]), torch.sigmoid(x[1] + h[1])
    candidate = torch.tanh(x[2] + reset * h[2])
    into_candidate = (1 - kept) * (1 - candidate * candidate)
    shared = [
        into_candidate * h[2] * reset * (1 - reset),
        (previous - candidate) * kept * (1 - kept),
    ]
    slopes = torch.stack(shared + [into_candidate * reset], -2)
    totals, for_state = states_through_time(grad, slopes, kept, weight)
    for_input = totals * torch.stack(shared + [into_candidate], -2)
    return for_input.flatten(-2), (totals * slopes).flatten(-2), for_state


@register_derivative(torch.ops.wick.recurrent_layer.default, "projected state memory weight bias")
def grad_recurrent_layer(
    grad: Tensor,
    grad1: Tensor | None,
    cell: str,
    projected: Tensor,
    state: Tensor,
    memory: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    reverse: bool,
    result: Tensor,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor, Tensor]:
    if reverse:
        grad, projected, result = grad.flip(0), projected.flip(0), result.flip(0)
    previous = torch.cat([state.unsqueeze(0), result[:-1]])
    from_state = aten.linear(previous, weight, bias)
    for_memory: Tensor | None = None
    if memory is not None:
        last = torch.zeros_like(memory) if grad1 is None else grad1
        for_input, for_state, for_memory = lstm_through_time(
            grad, last, projected + from_state, memory, weight
        )
        for_gates = for_input
    elif cell == "gru":
        for_input, for_gates, for_state = gru_through_time(
            grad, projected, from_state, previous, weight
        )
    else:
        slopes = 1 - result * result if cell == "tanh" else (result > 0).to(result.dtype)
        totals, for_state = states_through_time(grad, slopes.unsqueeze(-2), None, weight)
        for_input = totals.squeeze(-2) * slopes
        for_gates = for_input
    for_weight = for_gates.flatten(0, 1).t() @ previous.flatten(0, 1)
    return for_input.flip(0) if reverse else for_input, for_state, for_memory, for_weight, for_gates
