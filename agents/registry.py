"""Agents by name: a built-in, a run folder, or ``module:attribute``."""

import functools
import importlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import CannotPlay, LongTaskError, unknown
from ..core.keywords import parse_keywords
from ..core.loading import is_reference, load_attribute
from ..core.traits import traits_of
from .ensemble import Ensemble
from .protocol import Agent, check_agent

CHAIN, ASSISTANT, NUMBERS, ANY = "chain", "assistant", "numbers", "any"
_PLAYED = {
    CHAIN: "LongTask-v0 and its presets",
    ASSISTANT: "the LongTaskAssistant ids",
    NUMBERS: "envs that aren't text",
}

# name: (the family or form of env that it plays, "module:class" here, its keyword arguments)
BUILT_IN: dict[str, tuple[str, str, dict[str, Any]]] = {
    "random": (NUMBERS, "scripted:Random", {}),
    "hasty": (CHAIN, "scripted:Scripted", {}),
    "thinker": (CHAIN, "scripted:Scripted", {"lead": 7}),
    "checker": (CHAIN, "scripted:Scripted", {"lead": 7, "verify_every": 1}),
    "careful": (CHAIN, "scripted:Scripted", {"lead": 7, "verify_every": 1, "dry_runs": True}),
    "thrifty": (CHAIN, "scripted:Scripted", {"lead": 2, "verify_every": 2, "dry_runs": True}),
    "rememberer": (CHAIN, "scripted:Rememberer", {}),
    "amnesiac": (CHAIN, "scripted:Rememberer", {"amnesia": True}),
    "solver": (CHAIN, "scripted:Rememberer", {"wary": False}),
    "optimal": (CHAIN, "optimal:Optimal", {}),
    "oracle": (ASSISTANT, "simulated:Oracle", {}),
    "idle": (ASSISTANT, "simulated:Idle", {}),
    "fallible": (ASSISTANT, "simulated:Fallible", {}),
    "forgetful": (ASSISTANT, "simulated:Forgetful", {}),
    "react": (ANY, "react.agent:React", {}),
    "ensemble": (ANY, "registry:_ensemble", {}),
}
MODEL_ENDINGS = (".zip", ".npz")
LEARNED = (
    "ppo",
    "fast-ppo",
    "maskable-ppo",
    "dqn",
    "recurrent-ppo",
    "framestack-ppo",
)


def make_agent(name: str, env: Any, *, trust: bool = False) -> Agent:
    """Make an agent for an env.

    Args:
        name: A built-in name, which may carry settings, as in "thinker:lead=3"; a folder that
            ``longtask train`` wrote; a Stable-Baselines3 ``.zip``; or "module:attribute", which
            may carry settings too, as in "mine:Agent:depth=2". The attribute is an agent, or a
            class or function that makes one and gets ``env`` if it has a parameter of that name.
        env: A single or vector env, like the one that the agent will play.
        trust: Let a run folder or a saved model run code: its pickles, and modules that it names.
    """
    head, _, tail = name.partition(":")
    if is_built_in(name):
        return _built_in(head, parse_keywords(tail), env, trust)
    if name and (Path(name).is_dir() or (name.endswith(MODEL_ENDINGS) and not reference_in(name))):
        from .learned import load_agent

        return load_agent(Path(name), env, trust=trust)
    if reference := reference_in(name):
        return _users_own(reference, parse_keywords(tail.partition(":")[2]), env)
    if name in LEARNED:
        raise LongTaskError(
            f"{name} has to be trained first: run `longtask train --algo {name}`, "
            "then give its run folder as the agent"
        )
    raise unknown("agent", name, BUILT_IN, ", a run folder, a .zip, or module:attribute")


def is_built_in(name: str) -> bool:
    head, _, tail = name.partition(":")
    return head in BUILT_IN and (not tail or "=" in tail.partition(":")[0])


def reference_in(name: str) -> str | None:
    """``module:attribute`` without its settings, if that is what the name holds."""
    reference = ":".join(name.split(":")[:2])
    return reference if is_reference(reference) and not is_built_in(name) else None


def _built_in(name: str, keywords: dict[str, Any], env: Any, trust: bool) -> Agent:
    (plays, location, defaults), traits = BUILT_IN[name], traits_of(env)
    if plays not in (ANY, traits.family, traits.form):
        raise CannotPlay(
            f"{name} plays only {_PLAYED[plays]}. Choose another --env or another --agent"
        )
    module, attribute = location.split(":")
    factory = getattr(importlib.import_module(f".{module}", __package__), attribute)
    if factory is _ensemble:
        factory = functools.partial(_ensemble, trust)
    return _call(name, factory, env, defaults | keywords)


def _ensemble(
    trust: bool, env: Any, of: str = "hasty", samples: int = 5, seconds: float = 1.0
) -> Ensemble:
    return Ensemble(make_agent(str(of), env, trust=trust), samples, seconds)


def _users_own(name: str, keywords: dict[str, Any], env: Any) -> Agent:
    found = load_attribute(name, "agent")
    if not isinstance(found, type) and (hasattr(found, "predict") or not callable(found)):
        if keywords:
            raise LongTaskError(f"{name} takes no settings. Name a class or function that does")
        return check_agent(found, name)
    try:
        agent = _call(name, found, env, keywords)
    except LongTaskError:
        raise
    except (Exception, SystemExit) as error:
        raise LongTaskError(
            f"can't load the agent {name} ({type(error).__name__}: {error}). "
            "Check that calling it makes an agent"
        ) from error
    return check_agent(agent, name)


def _call(name: str, factory: Callable[..., Any], env: Any, keywords: dict[str, Any]) -> Any:
    parameters = inspect.signature(factory).parameters
    known = [key for key in parameters if key != "env"]
    if not any(x.kind is x.VAR_KEYWORD for x in parameters.values()):
        for key in keywords.keys() - known:
            raise unknown(f"setting of {name}", key, known or ["none"])
    return factory(env=env, **keywords) if "env" in parameters else factory(**keywords)
