"""Trained models as agents: from a run folder, or from Stable-Baselines3.

Loading one runs no code that came with it, unless the user gives ``trust``.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gymnasium import spaces

from ..core.errors import CannotPlay, LongTaskError, require
from ..core.runs import MANIFEST, RunFolder
from ..core.trained import FAST, MODELS, SB3_MODEL, check_trusted
from ..core.traits import AnyEnv
from ..envs.chain import layout
from ..envs.chain.actions import ACTION_NAMES, Action
from ..wrappers.features import Encoder, spaces_of
from .protocol import Agent
from .sb3_agents import (
    SB3Agent,
    SB3RunAgent,
    WithFeatures,
    check_bounds,
    columns_of,
    in_short,
    reads_features,
)

if TYPE_CHECKING:
    from .policy import NetworkAgent
    from .recipe import Recipe
    from .sb3_archive import SB3Archive

_DECLARED = ("decision_seconds", "uses_notebook", "train_seed")
"""Optional parts of an agent that a user may have set on a live model."""


def load_agent(path: Path, env: AnyEnv, *, trust: bool = False) -> Agent:
    """The agent of a run folder, of the model in one, or of a Stable-Baselines3 ``.zip``."""
    if path.name in MODELS and path.with_name(MANIFEST).is_file():
        path = path.parent
    if path.is_dir():
        return _run_agent(RunFolder.open(path), env, trust)
    return _archive_agent(path, env, trust)


def scaler_file(path: Path, *, trust: bool = False) -> Path | None:
    """The file of the ``VecNormalize`` that a ``.zip`` trained behind, if it did."""
    return _archive(path, trust).scaler_file()


def scaled(agent: Any, env: AnyEnv | None = None) -> Agent:
    """A live SB3 model with the ``VecNormalize`` and the ``Features`` that it trained behind.

    Any other agent is returned as it is.
    """
    if not hasattr(agent, "get_vec_normalize_env"):
        return agent
    scaler = agent.get_vec_normalize_env()
    # A subclass's own ``predict`` may keep a state that ``SB3Agent`` can't take rows of.
    is_stock = agent.predict.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    player = SB3Agent(agent, scaler) if is_stock or scaler is not None else agent
    if env is not None and reads_features(agent.observation_space, env):
        player = WithFeatures(player, env)
    if player is not agent:
        for name in _DECLARED:
            if hasattr(agent, name):
                setattr(player, name, getattr(agent, name))
    return player


def check_live_model(agent: Any, make_env: Callable[[], AnyEnv]) -> None:
    """Refuse a live SB3 model that trained on rescaled observations. Any other agent passes."""
    if hasattr(agent, "get_vec_normalize_env"):
        is_scaled = agent.get_vec_normalize_env() is not None
        with closing(make_env()) as env:
            check_bounds("the model", agent.observation_space, spaces_of(env)[0], is_scaled)


def _run_agent(run: RunFolder, env: AnyEnv, trust: bool) -> Agent:
    """The agent of a run folder: its model is built anew by the recipe, and given the weights."""
    from .recipe import Recipe

    has_model = any((run.path / name).exists() for name in MODELS)
    if run.manifest["command"] != "train" or not has_model:
        raise LongTaskError(f"{run.path} has no model. Name a folder that `longtask train` wrote")
    if run.manifest.get("monitor"):  # It has no recipe, so the user saved this model there.
        return _archive_agent(run.path / SB3_MODEL, env, trust)
    with run.fields():
        recipe = Recipe.from_json(run.settings["recipe"])
        inputs = list(run.settings["inputs"])
    check_trusted(run, trust=trust, parts=["recipe"])
    load = _network_agent if recipe.model == FAST else _sb3_run_agent
    agent = load(run, recipe, inputs, env)
    agent.train_seed = run.settings.get("seed")
    return agent


def _network_agent(
    run: RunFolder, recipe: "Recipe", inputs: list[str], env: AnyEnv
) -> "NetworkAgent":
    require("torch", "train")
    from .policy import NetworkAgent
    from .weights import load_network

    _, actions = spaces_of(env)
    return NetworkAgent(load_network(run, recipe, actions), inputs, env)


def _sb3_run_agent(run: RunFolder, recipe: "Recipe", inputs: list[str], env: AnyEnv) -> SB3RunAgent:
    require("sb3_contrib", "train")
    from .sb3_policies import load_policy

    encode = Encoder(env)
    # Called for its check: where the observations don't fit, that is the plainest error to give.
    columns_of(inputs, encode)
    actions = encode.actions
    if encode.is_chain:  # The model keeps the actions that it trained with, notebook or none.
        has_notebook = layout.NOTEBOOK[0] in inputs
        actions = spaces.Discrete(len(ACTION_NAMES) if has_notebook else len(Action))
    return SB3RunAgent(load_policy(run, recipe, actions), inputs, recipe.n_stack, env)


def _archive(path: Path, trust: bool) -> "SB3Archive":
    require("sb3_contrib", "train")
    from .sb3_archive import SB3Archive

    return SB3Archive(path, trust)


def _archive_agent(path: Path, env: AnyEnv, trust: bool) -> Agent:
    """The agent of a Stable-Baselines3 ``.zip``, with its scaler. It must fit the env's spaces."""
    archive = _archive(path, trust)
    policy = archive.policy()
    observations, actions = spaces_of(env)
    needs_features = False
    if not _can_read(policy.observation_space, observations):
        needs_features = reads_features(policy.observation_space, env)
        if not needs_features:
            raise _misfit(path, "observations", policy.observation_space, observations)
    if policy.action_space != actions:
        raise _misfit(path, "actions", policy.action_space, actions)

    scaler = None
    file = archive.scaler_file()
    if file is not None:
        scaler = archive.scaler(file)
        if not _can_read(policy.observation_space, scaler.observation_space):
            raise LongTaskError(
                f"{file} scales other observations than {path} reads. Put its own scaler there"
            )
    if not needs_features:
        check_bounds(str(path), policy.observation_space, observations, scaler is not None)
    agent = SB3Agent(policy, scaler)
    return WithFeatures(agent, env) if needs_features else agent


def _can_read(trained_on: spaces.Space, shown: spaces.Space) -> bool:
    """Whether these observations have the shapes that a policy reads."""
    from stable_baselines3.common.preprocessing import is_image_space

    if isinstance(trained_on, spaces.Dict) and isinstance(shown, spaces.Dict):
        if trained_on.keys() != shown.keys():
            return False
        return all(_can_read(part, shown[key]) for key, part in trained_on.items())
    if not (isinstance(trained_on, spaces.Box) and isinstance(shown, spaces.Box)):
        return trained_on == shown
    if trained_on.shape == shown.shape:
        return True
    # SB3 trains on images with the channels first, and turns them itself when it plays.
    return is_image_space(shown) and trained_on.shape == (shown.shape[2], *shown.shape[:2])


def _misfit(path: Path, what: str, trained_on: spaces.Space, found: spaces.Space) -> CannotPlay:
    return CannotPlay(
        f"{path} was trained on the {what} {in_short(trained_on)}, and this env has "
        f"{in_short(found)}. Use the --env that it was trained on, or wrap it in an agent of "
        "your own"
    )
