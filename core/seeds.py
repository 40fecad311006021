"""Which seeds belong to whom. The ranges are disjoint, so training never meets a measured task.

=====================  ==========================================================
``[0, 2**40)``         Users' own seeds, and the first episodes of training
``[2**40, 2**56)``     Evaluation: ``longtask eval`` and the checkpoints of training
``[2**56, 2**62)``     Test: ``longtask bench`` and ``longtask sweep``
``[2**62, 2**63)``     Episodes that follow a ``reset()`` without a seed, or an autoreset
=====================  ==========================================================

Other people's envs may take only 31 bits, as ``np.random.seed`` or a C library does. For them,
``narrow_seed`` moves a block of seeds into these ranges:

================================  ===============================================
``[0, 2**30)``                    Training
``[2**30, 2**30 + 2**29)``        Evaluation
``[2**30 + 2**29, 2**31)``        Test
================================  ===============================================
"""

MAX_SEED = 2**63 - 1
FOLLOW_ON = 2**62
MAX_RUN_SEED = 2**20 - 1
MAX_EPISODES = 2**32

_EVALUATION = 2**40
_TEST = 2**56
_SEGMENT = 2**12
_NARROW_EVALUATION = 2**30
_NARROW_TEST = 2**30 + 2**29
_NARROW_STARTS = 2**29 - 2**27
"""Blocks start this low in their range, so that one of 100 million episodes stays inside it."""
_GOLDEN_STRIDE = 248_853_353
"""``_NARROW_STARTS`` over the golden ratio, which keeps any number of blocks evenly apart."""


def training_seed(run_seed: int, segment: int) -> int:
    """The first of 4,096 consecutive seeds for the training envs of one segment of a run."""
    return (run_seed * 256 + segment % 256) * _SEGMENT


def evaluation_seed(run_seed: int) -> int:
    """The first of ``MAX_EPISODES`` consecutive seeds that training never sees."""
    return _EVALUATION + run_seed * MAX_EPISODES


def benchmark_seed(block: int) -> int:
    """The first of ``MAX_EPISODES`` consecutive test seeds. ``block`` is below ``2**29``."""
    return _TEST + block * MAX_EPISODES


def narrow_seed(first: int) -> int:
    """The first seed of a block of training, evaluation or test seeds, in 31 bits.

    Any 1,000 blocks in a row have 100,000 episodes each to themselves.
    """
    if first < _NARROW_EVALUATION:
        return first
    if first < _EVALUATION:  # Training seeds that are too large for their narrow range.
        return first // _SEGMENT * _GOLDEN_STRIDE % _NARROW_STARTS
    if first < _TEST:
        start = _NARROW_EVALUATION
        block, offset = divmod(first - _EVALUATION, MAX_EPISODES)
    else:
        start = _NARROW_TEST
        block, offset = divmod(first - _TEST, MAX_EPISODES)
    return start + block * _GOLDEN_STRIDE % _NARROW_STARTS + offset
