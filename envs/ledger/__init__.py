"""``LongTaskLedger-v0``: bookkeeping in which a language model's thinking costs time."""

from .env import LedgerEnv

__all__ = ["LedgerEnv"]
