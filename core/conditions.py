"""The conditions that wrappers impose on an env."""

from dataclasses import dataclass, fields

from .errors import flag, number, plain, whole_number


@dataclass(frozen=True)
class Conditions:
    """Everything that a wrapper can impose. The defaults impose nothing."""

    action_failure: float = 0.0
    """The chance that an action has no effect. It still takes its time."""
    corruption: float = 0.0
    """The chance that an observation is corrupted."""
    distractors_per_minute: float = 0.0
    """The rate of notifications that don't matter."""
    slack: float | None = None
    """A task must end within this many times its human duration."""
    latency_seconds: float = 0.0
    """World time that passes before each action takes effect."""
    tasks: int | None = None
    """The tasks in a career. With None, an episode is one task and gives no feedback."""
    drift: float = 0.0
    """The chance that each of the workplace's rules is replaced between two tasks."""
    control: bool = False
    """Draw a new workplace for every task, so that memory has nothing to carry."""
    notebook: bool = False
    """Offer actions that write and read notes, which last for the episode."""

    def __post_init__(self) -> None:
        for name, value in plain(vars(self)).items():
            object.__setattr__(self, name, value)  # The class is frozen.
        number("action_failure", self.action_failure, 0, 1)
        number("corruption", self.corruption, 0, 1)
        number("distractors_per_minute", self.distractors_per_minute, 0, 600)
        number("latency in seconds", self.latency_seconds, 0, 86_400)
        number("drift", self.drift, 0, 1)
        if self.slack is not None:
            number("slack", self.slack, 0, 1e6, above=True)
        if self.tasks is not None:
            whole_number("tasks", self.tasks, 1, 10_000)
        flag("control", self.control)
        flag("notebook", self.notebook)


ALL_CONDITIONS = frozenset(field.name for field in fields(Conditions))
