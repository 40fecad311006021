"""World time. It is counted in whole ticks, so that sums are exact and ties are real."""

SECOND = 1000
MINUTE = 60 * SECOND


def ticks(seconds: float) -> int:
    return round(seconds * SECOND)
