"""The gated delta rule: one step at a time, or a chunk of steps as one triangular solve.

At each step, for each head, with a matrix that maps keys to values:

    matrix = retention * matrix, or zero at the start of an episode
    correction = strength * (value - key @ matrix)
    matrix = matrix + outer(key, correction)
    output = query @ matrix
"""

from typing import NamedTuple

import torch
from torch import Tensor

_CHUNK_STEPS = 32
"""The work for a step grows with the length of its chunk."""


class DeltaInputs(NamedTuple):
    """The first three are (envs, heads, steps, size), and the others broadcast to that."""

    queries: Tensor
    keys: Tensor
    values: Tensor
    strengths: Tensor
    log_retentions: Tensor
    starts: Tensor


def delta_rule(sequence: DeltaInputs, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs, and the matrices after the last step. Those are (envs, heads, size, size)."""
    if sequence.keys.shape[2] == 1:
        return _step(sequence, matrices)
    outputs = []
    for parts in zip(*(part.split(_CHUNK_STEPS, 2) for part in sequence), strict=True):
        output, matrices = _chunk(DeltaInputs(*parts), matrices)
        outputs.append(output)
    return torch.cat(outputs, 2), matrices


def _step(step: DeltaInputs, matrices: Tensor) -> tuple[Tensor, Tensor]:
    matrices = matrices * step.log_retentions.exp().masked_fill(step.starts, 0)
    correction = step.strengths * (step.values - step.keys @ matrices)
    matrices = torch.addcmul(matrices, step.keys.mT, correction)
    return step.queries @ matrices, matrices


def _chunk(chunk: DeltaInputs, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Each correction is linear in those before it, so together they solve a triangular system."""
    of_first, of_write = _shares_left(chunk)
    keys = chunk.keys
    overlaps = chunk.strengths * of_write * (keys @ keys.mT)
    errors = chunk.strengths * (chunk.values - of_first * (keys @ matrices))
    corrections = torch.linalg.solve_triangular(overlaps, errors, upper=False, unitriangular=True)

    from_first = of_first * (chunk.queries @ matrices)
    from_writes = (of_write * (chunk.queries @ keys.mT)) @ corrections
    lasting_writes = (of_write[:, :, -1:] * keys.mT) @ corrections
    return from_first + from_writes, of_first[:, :, -1:] * matrices + lasting_writes


def _shares_left(chunk: DeltaInputs) -> tuple[Tensor, Tensor]:
    """What is left at each step of the first matrix, and of each step's write.

    The shapes are (envs, heads, steps, 1) and (envs, heads, steps, steps).
    """
    episode = chunk.starts.cumsum(2)
    of_first = chunk.log_retentions.cumsum(2).exp() * (episode == 0)
    # A sum for each write. A difference of running sums would round with earlier episodes.
    steps = episode.shape[2]
    since_write = chunk.log_retentions.expand(-1, -1, -1, steps).tril(-1).cumsum(2)
    is_reached = (episode == episode.mT).tril()
    return of_first, since_write.exp() * is_reached
