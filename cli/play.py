"""Play a task yourself, in the terminal."""

import argparse
from typing import Any

from ..core.errors import CannotPlay
from .env_flags import add_env_arguments, env_from

_KEYS = {
    "t": "THINK",
    "p": "PONDER",
    "v": "VERIFY",
    "b": "ROLLBACK",
    "a": "ASK",
    "w": "WAIT",
    "r": "READ",
    "s": "SUBMIT",
    "e": "ERASE",
    "l": "LOOK_UP",
    **{f"{option}": f"DO_{option}" for option in range(4)},
    **{f"d{option}": f"TRY_{option}" for option in range(4)},
    **{f"n{option}": f"NOTE_{option}" for option in range(4)},
}
_HELP = """\
0-3 do an option (60 s)   t think (6 s)       p ponder (48 s)   d0-d3 dry run (180 s)
v verify (60 s)           b roll back (30 s)  a ask the user    w wait
r read the inbox          s submit            ? help            q quit"""
_NOTEBOOK_HELP = "n0-n3 note an option for this kind of step    l look it up    e erase it"
_INTRO = """\
Each step has one right option. A # is a vote, and votes can mislead. A mistake is silent, and
fails the task at the next step that can't be undone, or when you submit."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_env_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ..runner.config import DEFAULT_ENV

    config = env_from(args)
    if config.env == DEFAULT_ENV and "length" not in config.settings:
        config = config.with_settings(length=8)  # The default env's 64 steps are an hour of typing.
    if config.traits.family != "chain" and config.traits.form != "text":
        raise CannotPlay(f"{config.env} has no words to show. Choose one of longtask's with --env")
    is_text = config.traits.form == "text"
    env: Any = config.make() if is_text else config.make(render_mode="ansi")
    observation, _ = env.reset(seed=args.seed)
    names = () if is_text else env.unwrapped.action_names
    key_help = _HELP + (f"\n{_NOTEBOOK_HELP}" if "LOOK_UP" in names else "")
    if names:
        print(f"{_INTRO}\n\n{key_help}")
    is_over = False
    episode_return = 0.0
    while not is_over:
        print(f"\n{_view(env, observation)}")
        try:
            action = _ask(names, key_help)
        except EOFError:
            print("\nLeft before the end.")
            return
        observation, reward, terminated, truncated, _ = env.step(action)
        is_over = terminated or truncated
        episode_return += float(reward)
    print(f"\n{_view(env, observation)}\nReturn: {episode_return:.3f}")


def _ask(names: tuple[str, ...], key_help: str) -> int | str:
    """Prompt until an action is typed: its index in ``names`` or, with no names, the text.

    Quitting raises EOFError, as the end of the input does.
    """
    while True:
        typed = input("> ").strip()
        if typed.lower() in ("q", "quit"):
            raise EOFError
        if not names:
            return typed
        name = _KEYS.get(typed.lower(), typed.upper().replace(" ", "_"))
        if name in names:
            return names.index(name)
        print(key_help)


def _view(env: Any, observation: Any) -> str:
    """The timeline, and what a preset or a wrapper adds to the observation."""
    if isinstance(observation, str):
        return observation
    from ..envs.chain import layout

    observed = dict(zip(env.unwrapped.observation_names, observation, strict=True))
    hidden = (*layout.BASE, *layout.FACTS, "tasks_left", "label", "wanted_label")
    shown = [
        name.replace("_", " ") for name, value in observed.items() if value and name not in hidden
    ]
    lines = [env.render().rstrip()]
    if "label" in observed:
        shown.append(
            f"(a step that needs one takes it from {env.unwrapped.settings.gap} steps back)"
        )
    has_more_than_kinds = any(not words.startswith("kind") for words in shown)
    if has_more_than_kinds:
        lines.append(", ".join(shown))
    if observed.get("feedback") and observed["tasks_left"]:
        lines.append("Any action starts the next task.")
    return "\n".join(lines)
