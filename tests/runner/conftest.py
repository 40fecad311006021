import sys

import gymnasium as gym
import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's folder, and no figures, which take longer than the play."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("longtask.runner.store.Store.write_report", lambda self: {})
    monkeypatch.setattr("longtask.suites.bench.run.write_report", lambda *_: {})
    monkeypatch.setattr("longtask.runner.eval_run.references", lambda *_: {})
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def register(monkeypatch):
    """Registers an env's class or spec for one test, and returns its id."""

    def add(env, name="Own-v0", **options):
        is_spec = isinstance(env, gym.envs.registration.EnvSpec)
        spec = env if is_spec else gym.envs.registration.EnvSpec(name, env, **options)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return spec.id

    return add
