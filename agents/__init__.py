"""Agents. An agent is any object with Stable-Baselines3's ``predict``."""

from .billing import ModelError
from .ensemble import Ensemble
from .protocol import Agent
from .react import React
from .registry import make_agent

__all__ = ["Agent", "Ensemble", "ModelError", "React", "make_agent"]
