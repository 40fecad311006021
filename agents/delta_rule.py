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
    """Run the rule. Return the outputs and the last matrices, of (envs, heads, size, size)."""
    steps = sequence.keys.shape[2]
    if steps == 1:
        return _step(sequence, matrices)
    outputs = []
    chunks_by_field = [field.split(_CHUNK_STEPS, 2) for field in sequence]
    for fields in zip(*chunks_by_field, strict=True):
        output, matrices = _chunk(DeltaInputs(*fields), matrices)
        outputs.append(output)
    return torch.cat(outputs, 2), matrices


def _step(step: DeltaInputs, matrices: Tensor) -> tuple[Tensor, Tensor]:
    matrices = matrices * step.log_retentions.exp().masked_fill(step.starts, 0)
    # One product serves the key and the query. Torch is several times slower with a single row.
    by_key, by_query = (torch.cat([step.keys, step.queries], 2) @ matrices).chunk(2, 2)
    correction = step.strengths * (step.values - by_key)
    overlap = (step.queries * step.keys).sum(3, keepdim=True)
    return by_query + overlap * correction, torch.addcmul(matrices, step.keys.mT, correction)


def _chunk(chunk: DeltaInputs, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Run the rule over several steps at once.

    Each correction is linear in those before it, so together they solve the triangular system
    ``(identity + overlaps below the diagonal) @ corrections = errors``.
    """
    first_share, write_shares = _shares_left(chunk)
    keys = chunk.keys
    overlaps = chunk.strengths * write_shares * (keys @ keys.mT)
    errors = chunk.strengths * (chunk.values - first_share * (keys @ matrices))
    corrections = torch.linalg.solve_triangular(overlaps, errors, upper=False, unitriangular=True)

    from_first = first_share * (chunk.queries @ matrices)
    from_writes = (write_shares * (chunk.queries @ keys.mT)) @ corrections
    lasting_writes = (write_shares[:, :, -1:] * keys.mT) @ corrections
    outputs = from_first + from_writes
    last_matrices = first_share[:, :, -1:] * matrices + lasting_writes
    return outputs, last_matrices


def _shares_left(chunk: DeltaInputs) -> tuple[Tensor, Tensor]:
    """What is left at each step of the first matrix, and of each step's write.

    The shapes are (envs, heads, steps, 1) and (envs, heads, steps, steps).
    """
    episode = chunk.starts.cumsum(2)
    first_share = chunk.log_retentions.cumsum(2).exp() * (episode == 0)
    # A sum for each write. A difference of running sums would round with earlier episodes.
    steps = episode.shape[2]
    since_write = chunk.log_retentions.expand(-1, -1, -1, steps).tril(-1).cumsum(2)
    is_reached = (episode == episode.mT).tril()
    return first_share, since_write.exp() * is_reached
