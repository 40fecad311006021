"""Agents. An agent is any object with Stable-Baselines3's ``predict``."""

from .ensemble import Ensemble
from .protocol import Agent
from .registry import make_agent

__all__ = ["Agent", "Ensemble", "make_agent"]
