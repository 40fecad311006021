"""A GRU and an LSTM over a whole sequence, with their gradients written out.

Torch's own layers can't clear some states in mid-sequence, and autograd through a loop of cells
takes half as long again. Tests hold the outputs and the gradients equal to those of torch's cells.

``gates`` are the inputs' part of the gates, in torch's order, with the shape (steps, envs, gates
times width). ``kept`` is 0 at the start of an episode, and 1 elsewhere. ``grad_x`` is the loss's
gradient by x. No gradient reaches the first state or leaves the last.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function


def _tanh_(values: Tensor) -> Tensor:
    """Take tanh in place, as 2 * sigmoid(2x) - 1. On a CPU that is twice as fast as torch's."""
    return values.mul_(2).sigmoid_().mul_(2).sub_(1)


class GruScan(Function):
    """At each step, with ``recurrent = weight @ previous + bias`` in three parts as ``gates`` is:

    reset, update = sigmoid(gates + recurrent), of the first two parts
    candidate = tanh(gates + reset * recurrent), of the third
    output = (1 - update) * candidate + update * previous
    """

    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, kept: Tensor, state: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        width = state.shape[1]
        transposed = weight.T
        # Both are turned into their activations in place, step by step.
        resets_and_updates = gates[..., : 2 * width].clone()
        candidates = gates[..., 2 * width :].clone()
        previous_states = torch.empty_like(candidates)
        outputs = torch.empty_like(candidates)
        recurrent_candidates = []
        for keep, reset_and_update, candidate, previous, output in zip(
            kept, resets_and_updates, candidates, previous_states, outputs, strict=True
        ):
            torch.mul(state, keep, out=previous)
            recurrent = torch.addmm(bias, previous, transposed)
            reset_and_update.add_(recurrent[:, : 2 * width]).sigmoid_()
            reset, update = reset_and_update.chunk(2, 1)
            recurrent_candidate = recurrent[:, 2 * width :]
            recurrent_candidates.append(recurrent_candidate)
            _tanh_(candidate.addcmul_(reset, recurrent_candidate))
            state = torch.lerp(candidate, previous, update, out=output)
        ctx.save_for_backward(kept, weight, resets_and_updates, candidates, previous_states)
        ctx.recurrent_candidates = recurrent_candidates
        return outputs

    @staticmethod
    def backward(ctx: Any, grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        kept, weight, resets_and_updates, candidates, previous_states = ctx.saved_tensors
        resets, updates = resets_and_updates.chunk(2, 2)

        # ``by_x`` is the derivative of a step's output by x before its activation. None of these
        # needs the later steps.
        candidate_shares = 1 - updates
        by_candidate = (1 - candidates.square()).mul_(candidate_shares)
        by_recurrent_candidate = by_candidate * resets
        by_reset = torch.stack(ctx.recurrent_candidates)
        by_reset.mul_(by_recurrent_candidate).mul_(1 - resets)
        by_update = (previous_states - candidates).mul_(updates).mul_(candidate_shares)

        # Going back in time, each step's slopes are multiplied into its gradients in place.
        grad_recurrent = torch.stack([by_reset, by_update, by_recurrent_candidate], 2)
        grad_states = grad_outputs.clone()
        from_next_step = torch.zeros_like(grad_outputs[0])
        steps = list(zip(kept, updates, grad_recurrent, grad_states, strict=True))
        for keep, update, slopes, grad_state in reversed(steps):
            grad_state.add_(from_next_step)
            through_weight = slopes.mul_(grad_state[:, None]).flatten(1)
            from_next_step = (grad_state * update).addmm_(through_weight, weight).mul_(keep)

        rows = grad_recurrent.flatten(2).flatten(0, 1)
        grad_weight = rows.T @ previous_states.flatten(0, 1)
        grad_bias = rows.sum(0)
        # ``gates`` has the same gradients, except that no reset gate scales its candidate.
        grad_gates = grad_recurrent
        grad_gates[:, :, 2] = by_candidate.mul_(grad_states)
        return grad_gates.flatten(2), None, None, grad_weight, grad_bias


class LstmScan(Function):
    """At each step, with the four parts of ``gates + weight @ previous_hidden``:

    write, forget, read = sigmoid of the first, the second and the fourth
    candidate = tanh of the third
    cell = forget * previous_cell + write * candidate
    hidden = read * tanh(cell)
    """

    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, kept: Tensor, state: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        hidden, cell = state.chunk(2, 1)
        transposed = weight.T
        gates = gates.clone()  # They are turned into their activations in place, step by step.
        shape = (len(gates), *cell.shape)
        previous_hiddens = cell.new_empty(shape)
        previous_cells = cell.new_empty(shape)
        tanh_cells = cell.new_empty(shape)
        outputs = cell.new_empty(shape)
        for keep, gate, previous_hidden, previous_cell, tanh_cell, output in zip(
            kept, gates, previous_hiddens, previous_cells, tanh_cells, outputs, strict=True
        ):
            torch.mul(hidden, keep, out=previous_hidden)
            torch.mul(cell, keep, out=previous_cell)
            gate.addmm_(previous_hidden, transposed)
            write, forget, candidate, read = gate.chunk(4, 1)
            # As in ``_tanh_``, so that one call of sigmoid serves all four.
            candidate.mul_(2)
            gate.sigmoid_()
            candidate.mul_(2).sub_(1)
            cell = (previous_cell * forget).addcmul_(write, candidate)
            _tanh_(tanh_cell.copy_(cell))
            hidden = torch.mul(read, tanh_cell, out=output)
        ctx.save_for_backward(kept, weight, gates, previous_hiddens, previous_cells, tanh_cells)
        state = torch.cat([hidden, cell], 1)
        ctx.mark_non_differentiable(state)
        return outputs, state

    @staticmethod
    def backward(  # type: ignore[override]
        ctx: Any, grad_outputs: Tensor, _grad_state: Tensor
    ) -> tuple[Tensor | None, ...]:
        kept, weight, gates, previous_hiddens, previous_cells, tanh_cells = ctx.saved_tensors
        writes, forgets, candidates, reads = gates.chunk(4, 2)

        # The slope of the cell by what goes into the first three gates, and of the hidden state by
        # what goes into the last: each activation's own slope, times what it multiplies.
        gate_slopes = (1 - gates).mul_(gates).unflatten(2, (4, -1))
        gate_slopes[:, :, 2] = 1 - candidates.square()
        gate_slopes.mul_(torch.stack([candidates, previous_cells, writes, tanh_cells], 2))
        hiddens_by_cell = (1 - tanh_cells.square()).mul_(reads)
        cells_by_last_cell = forgets * kept

        # Going back in time, each step's slopes are multiplied into its gradients in place.
        grad_hidden = torch.zeros_like(grad_outputs[0])
        grad_cell = torch.zeros_like(grad_outputs[0])
        steps = list(
            zip(kept, cells_by_last_cell, hiddens_by_cell, gate_slopes, grad_outputs, strict=True)
        )
        for keep, cell_by_last_cell, hidden_by_cell, slopes, grad_output in reversed(steps):
            grad_hidden.add_(grad_output)
            grad_cell.addcmul_(grad_hidden, hidden_by_cell)
            slopes[:, :3].mul_(grad_cell[:, None])
            slopes[:, 3].mul_(grad_hidden)
            grad_hidden = (slopes.flatten(1) @ weight).mul_(keep)
            grad_cell.mul_(cell_by_last_cell)

        grad_gates = gate_slopes.flatten(2)
        grad_weight = grad_gates.flatten(0, 1).T @ previous_hiddens.flatten(0, 1)
        return grad_gates, None, None, grad_weight
