"""``LongTaskAssistant-v1``: a world of apps and tools, and the parts to extend it."""

from ...core.calls import ToolError
from .checks import Answer, Anything, Mentions
from .env import AssistantEnv
from .kinds import CAPABILITIES, KINDS, Builder
from .scenario import AgentDoes, Forbidden, Scenario, UserSays, When, WorldDoes
from .tools import App, Notice, irreversible, read, write
from .universe import Universe

__all__ = [
    "CAPABILITIES",
    "KINDS",
    "AgentDoes",
    "Answer",
    "Anything",
    "App",
    "AssistantEnv",
    "Builder",
    "Forbidden",
    "Mentions",
    "Notice",
    "Scenario",
    "ToolError",
    "Universe",
    "UserSays",
    "When",
    "WorldDoes",
    "irreversible",
    "read",
    "write",
]
