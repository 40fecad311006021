"""Which seeds belong to whom. The ranges are disjoint, so training never meets a measured task.

=====================  ==========================================================
``[0, 2**40)``         Users' own seeds, and the first episodes of training
``[2**40, 2**56)``     Evaluation: ``longtask eval`` and the checkpoints of training
``[2**56, 2**62)``     Test: ``longtask bench`` and ``longtask sweep``
``[2**62, 2**63)``     Episodes that follow a ``reset()`` without a seed, or an autoreset
=====================  ==========================================================
"""

MAX_SEED = 2**63 - 1
FOLLOW_ON = 2**62
MAX_RUN_SEED = 2**20 - 1
MAX_EPISODES = 2**32


def training_seed(run_seed: int, segment: int) -> int:
    """The first of 4,096 consecutive seeds for the training envs of one segment of a run."""
    return (run_seed << 20) + (segment % 256 << 12)


def evaluation_seed(run_seed: int) -> int:
    """The first of ``MAX_EPISODES`` consecutive seeds that training never sees."""
    return 2**40 + run_seed * MAX_EPISODES


def benchmark_seed(block: int) -> int:
    """The first of ``MAX_EPISODES`` consecutive test seeds. ``block`` is below ``2**29``."""
    return 2**56 + block * MAX_EPISODES
