"""A program that plays ``LongTaskAssistant-v1`` from its observations alone.

It imports nothing from the env, and works out every write again from the user's words. So where it
passes, the answer follows from what an agent is shown. ``shortcuts`` takes one skill from it at a
time.
"""

from .natural import NaturalSolver
from .solver import Solver

__all__ = ["NaturalSolver", "Solver"]
