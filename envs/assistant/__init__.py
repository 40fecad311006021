"""``LongTaskAssistant-v0``: a world of apps and tools, and the parts for extending it."""

from .calls import ToolError
from .checks import Answer, Anything, Mentions
from .env import AssistantEnv
from .scenario import AgentDoes, Forbidden, Scenario, UserSays, When, WorldDoes
from .stories import CAPABILITIES
from .tools import App, Notice, irreversible, read, write
from .universe import Universe

__all__ = [
    "CAPABILITIES",
    "AgentDoes",
    "Answer",
    "Anything",
    "App",
    "AssistantEnv",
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
