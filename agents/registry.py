"""Agents by name: a built-in, a run folder, or ``module:attribute``."""

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from ..core.awaiting import awaited
from ..core.errors import CannotPlay, LongTaskError, unknown
from ..core.keywords import parse_keywords
from ..core.loading import is_reference, load_attribute
from ..core.secrets import blank, redact
from ..core.traits import traits_of
from .ablation import Ablated
from .ensemble import Ensemble
from .protocol import Agent, check_agent

_Env = gym.Env | gym.vector.VectorEnv
CHAIN = "chain"
ASSISTANT = "assistant"
LEDGER = "ledger"
NUMBERS = "numbers"
ANY = "any"
_PLAYED = {
    CHAIN: "LongTask-v0 and its presets",
    ASSISTANT: "the LongTaskAssistant ids",
    LEDGER: "LongTaskLedger-v0",
    NUMBERS: "envs that aren't text",
}


class BuiltIn(NamedTuple):
    plays: str
    """The family or the form of the envs that it plays."""
    location: str
    """``module:factory``, within this package."""
    settings: dict[str, Any]


BUILT_IN: dict[str, BuiltIn] = {
    "random": BuiltIn(NUMBERS, "scripted:Random", {}),
    "hasty": BuiltIn(CHAIN, "scripted:Scripted", {}),
    "thinker": BuiltIn(CHAIN, "scripted:Scripted", {"lead": 7}),
    "checker": BuiltIn(CHAIN, "scripted:Scripted", {"lead": 7, "verify_every": 1}),
    "careful": BuiltIn(
        CHAIN, "scripted:Scripted", {"lead": 7, "verify_every": 1, "dry_runs": True}
    ),
    "thrifty": BuiltIn(
        CHAIN, "scripted:Scripted", {"lead": 2, "verify_every": 2, "dry_runs": True}
    ),
    "rememberer": BuiltIn(CHAIN, "scripted:Rememberer", {}),
    "amnesiac": BuiltIn(CHAIN, "scripted:Rememberer", {"amnesia": True}),
    "solver": BuiltIn(CHAIN, "scripted:Rememberer", {"wary": False}),
    "last-shown": BuiltIn(CHAIN, "scripted:LastShown", {}),
    "last-but-one": BuiltIn(CHAIN, "scripted:LastButOne", {}),
    "commonest": BuiltIn(CHAIN, "scripted:Commonest", {}),
    "optimal": BuiltIn(CHAIN, "optimal:Optimal", {}),
    "oracle": BuiltIn(ASSISTANT, "simulated:Oracle", {}),
    "idle": BuiltIn(ASSISTANT, "simulated:Idle", {}),
    "fallible": BuiltIn(ASSISTANT, "simulated:Fallible", {}),
    "forgetful": BuiltIn(ASSISTANT, "simulated:Forgetful", {}),
    "stale": BuiltIn(LEDGER, "bookkeepers:StaleBookkeeper", {}),
    "guess": BuiltIn(LEDGER, "bookkeepers:GuessingBookkeeper", {}),
    "react": BuiltIn(ANY, "react.agent:React", {}),
    "ensemble": BuiltIn(ANY, "registry:_ensemble", {}),
    "ablated": BuiltIn(NUMBERS, "registry:_ablated", {}),
}
_AROUND_ANOTHER = ("ensemble:", "ablated:")
_NAMESAKES: dict[str, BuiltIn] = {
    "oracle": BuiltIn(LEDGER, "bookkeepers:ExactBookkeeper", {}),
    "fallible": BuiltIn(LEDGER, "bookkeepers:FallibleBookkeeper", {}),
}
"""Agents that go by a name of ``BUILT_IN`` in another world."""
MODEL_ENDINGS = (".zip", ".npz")
LEARNED = ("ppo", "fast-ppo", "maskable-ppo", "dqn", "recurrent-ppo", "framestack-ppo")


def make_agent(name: str, env: _Env, *, trust: bool = False) -> Agent:
    """Make an agent for an env.

    Args:
        name: A built-in name, which may carry settings, as in "thinker:lead=3"; a folder that
            ``longtask train`` wrote; a Stable-Baselines3 ``.zip``; or "module:attribute", which
            may carry settings too, as in "mine:Agent:depth=2". The attribute is an agent, or a
            class or function that makes one and gets ``env`` if it has a parameter of that name.
        env: A single or vector env, like the one that the agent will play.
        trust: Let a run folder or a saved model run code: its pickles, and modules that it names.
    """
    shown = blank(name)  # From here on, ``redact`` knows the name's secrets.
    head, _, tail = name.partition(":")
    if is_built_in(name):
        return _built_in(head, parse_keywords(tail), env, trust)
    reference = reference_in(name)
    if is_folder(name) or (name.endswith(MODEL_ENDINGS) and not reference):
        from .learned import load_agent

        return load_agent(Path(name), env, trust=trust)
    if reference:
        return _users_own(reference, settings_in(name), env)
    if name in LEARNED:
        raise LongTaskError(
            f"{name} has to be trained first: run `longtask train --algo {name}`, "
            "then give its run folder as the agent"
        )
    if name.endswith(".py"):
        raise LongTaskError(f"name the agent in that file too, as in {shown}:Agent")
    if "/" in head or os.sep in head:
        raise LongTaskError(
            f"there is no such folder: {shown}. Name one that `longtask train` wrote"
        )
    also = ", a run folder (there is no such folder), a .zip, or module:attribute"
    raise unknown("agent", shown, BUILT_IN, also)


def is_folder(name: str) -> bool:
    """Unlike ``Path.is_dir``, it takes a name of any length, and "" isn't the current folder."""
    return os.path.isdir(name)  # noqa: PTH112


def is_built_in(name: str) -> bool:
    """True of "thinker" and "thinker:lead=3", but not of "thinker:Agent", which names a module."""
    head, _, tail = name.partition(":")
    second_part, _, _ = tail.partition(":")
    return head in BUILT_IN and (not tail or "=" in second_part)


def reference_in(name: str) -> str | None:
    """``module:attribute`` without its settings, if that is what the name holds."""
    reference = ":".join(name.split(":")[:2])
    return reference if is_reference(reference) and not is_built_in(name) else None


def settings_in(name: str) -> dict[str, Any]:
    """The settings that follow a built-in's name or a ``module:attribute``."""
    if is_built_in(name):
        _, _, settings = name.partition(":")
        return parse_keywords(settings)
    reference = reference_in(name)
    if not reference:
        return {}
    settings = name.removeprefix(reference).removeprefix(":")
    return parse_keywords(settings)


def innermost(name: str) -> str:
    """The name of the agent that plays, inside any ensembles and ablations."""
    is_around_another = is_built_in(name) and name.startswith(_AROUND_ANOTHER)
    if is_around_another and "of" in settings_in(name):
        return innermost(str(settings_in(name)["of"]))
    return name


def _built_in(name: str, keywords: dict[str, Any], env: _Env, trust: bool) -> Agent:
    named = [table[name] for table in (BUILT_IN, _NAMESAKES) if name in table]
    traits = traits_of(env)
    fitting = [each for each in named if each.plays in (ANY, traits.family, traits.form)]
    if not fitting:
        played = " and ".join(_PLAYED[each.plays] for each in named)
        raise CannotPlay(f"{name} plays only {played}. Choose another --env or another --agent")
    built_in = fitting[0]
    module, attribute = built_in.location.split(":")
    factory = getattr(importlib.import_module(f".{module}", __package__), attribute)
    if factory in (_ensemble, _ablated):
        factory = functools.partial(factory, trust)
    return _call(name, factory, env, built_in.settings | keywords)


def _ensemble(
    trust: bool, env: _Env, of: str = "hasty", samples: int = 5, seconds: float = 1.0
) -> Ensemble:
    return Ensemble(make_agent(str(of), env, trust=trust), samples, seconds)


def _ablated(trust: bool, env: _Env, of: str | None = None, without: str | None = None) -> Ablated:
    if of is None or without is None:
        raise LongTaskError("name the agent and the remedy, as in ablated:of=RUN,without=memory")
    return Ablated(make_agent(str(of), env, trust=trust), env, str(without))


def _users_own(name: str, keywords: dict[str, Any], env: _Env) -> Agent:
    """The agent that ``module:attribute`` is, or that it makes when it is called."""
    found = load_attribute(name, "agent")
    is_factory = isinstance(found, type) or (callable(found) and not hasattr(found, "predict"))
    if not is_factory:
        if keywords:
            raise LongTaskError(f"{name} takes no settings. Name a class or function that does")
        return check_agent(found, name)
    try:
        agent = awaited(_call(name, found, env, keywords))
    except LongTaskError:
        raise
    except (Exception, SystemExit) as error:
        raise LongTaskError(
            f"can't load the agent {name} ({type(error).__name__}: {redact(str(error))}). "
            "Check that calling it makes an agent"
        ) from error
    return check_agent(agent, name)


def _call(name: str, factory: Callable[..., Any], env: _Env, keywords: dict[str, Any]) -> Any:
    """Call a factory, with ``env`` if it takes one. A keyword that it lacks is refused."""
    parameters = inspect.signature(factory).parameters
    known = [key for key in parameters if key != "env"]
    kinds = [parameter.kind for parameter in parameters.values()]
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        strangers = keywords.keys() - known
        if strangers:
            raise unknown(f"setting of {name}", strangers.pop(), known or ["none"])
    return factory(env=env, **keywords) if "env" in parameters else factory(**keywords)
