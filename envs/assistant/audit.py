"""Checks a user's scenario against the apps, so that its faults aren't blamed on the agent."""

import inspect

from ...core.calls import ToolError
from ...core.errors import LongTaskError, unknown
from .checks import accepts, examples
from .scenario import AgentDoes, Forbidden, Scenario, WorldDoes
from .tools import READ, Tool, tools_of
from .universe import Universe


def audit(scenario: object, universe: Universe) -> Scenario:
    """Return the scenario if each tool, argument and method that it names exists."""
    if not isinstance(scenario, Scenario):
        raise LongTaskError(f"the scenario function must return a Scenario; got {scenario!r}")
    tools: dict[str, Tool] = {}
    for app in universe.apps.values():
        tools |= tools_of(type(app))
    for name, event in scenario.events.items():
        try:
            if isinstance(event, WorldDoes):
                _audit_method(event, universe)
            elif isinstance(event, Forbidden):
                _audit_ban(event, tools)
            elif isinstance(event, AgentDoes):
                _audit_milestone(event, tools)
        except (ToolError, LongTaskError) as error:
            raise LongTaskError(f"event {name!r}: {error}") from None
    return scenario


def _tool(tools: dict[str, Tool], name: str) -> Tool:
    if name not in tools:
        raise unknown("tool", name, tools)
    return tools[name]


def _audit_method(event: WorldDoes, universe: Universe) -> None:
    app, _, name = event.method.partition(".")
    method = getattr(universe.apps.get(app), name, None)
    if not callable(method):
        raise ToolError(f"no app has the method {event.method!r}")
    try:
        inspect.signature(method).bind(**event.args)
    except TypeError as error:
        raise ToolError(f"{event.method}: {error}") from None


def _audit_ban(event: Forbidden, tools: dict[str, Tool]) -> None:
    parameters = _tool(tools, event.tool).parameters()["properties"]
    for name in event.args:
        if name not in parameters:
            raise unknown("argument", name, parameters)


def _audit_milestone(event: AgentDoes, tools: dict[str, Tool]) -> None:
    """Refuse a milestone that no call could meet, or whose reads aren't valid reads."""
    for name, args in event.reads:
        if _tool(tools, name).kind != READ:
            raise ToolError(f"{name} is a write, so it can't be among the reads")
        tools[name].check(args)
    tool = _tool(tools, event.tool)
    if tool.kind == READ:
        raise ToolError(f"{tool.name} is a read, and only writes can be milestones")
    # The log holds arguments as the tool converts them, so the expected ones must survive that.
    logged = tool.check(examples(event.args))
    for name, wanted in event.args.items():
        if not accepts(wanted, logged[name]):
            raise ToolError(f"{name} is logged as {logged[name]!r}, which {wanted!r} won't match")
