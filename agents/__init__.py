"""Agents. An agent is any object with Stable-Baselines3's ``predict``."""

from .ensemble import Ensemble
from .protocol import Agent
from .react.agent import React
from .react.billing import ModelError
from .react.compaction import Compaction
from .react.usage import report_usage
from .registry import make_agent

__all__ = ["Agent", "Compaction", "Ensemble", "ModelError", "React", "make_agent", "report_usage"]
