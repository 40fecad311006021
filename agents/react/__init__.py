"""A language model as an agent: the loop, its endpoint, its context, its memory and its bill."""

from .agent import React
from .billing import ModelError
from .embedding import Embedding
from .memory import Memory, Retrieval
from .usage import report_usage

__all__ = ["Embedding", "Memory", "ModelError", "React", "Retrieval", "report_usage"]
