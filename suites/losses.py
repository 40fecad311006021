"""Tasks that an agent's own error took, which no figure may leave out as it does an outage."""

import pandas as pd

from ..agents.protocol import CRASH, HANG


def count_crashes(records: pd.DataFrame) -> int:
    """The tasks that a text agent failed by raising an error, hanging or dying."""
    return int(records["cause"].isin([CRASH, HANG]).sum())


def has_lost_episodes(records: pd.DataFrame) -> bool:
    """Whether an agent raised, hung or died, and took the rest of its shard with it.

    Leaving those episodes out would flatter an agent that breaks when it is in trouble, and failing
    them would charge it for all the others. So they give no figure.
    """
    return bool(records["lost"].any())
