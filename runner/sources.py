"""Where a shard gets its agent: an object in this process, or a name with the files it needs."""

import functools
import hashlib
import os
import random
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..agents import Agent, make_agent
from ..agents.learned import check_live_model, scaled, scaler_file
from ..agents.protocol import abilities
from ..agents.registry import MODEL_ENDINGS, innermost, is_built_in, is_folder, reference_in
from ..core.errors import LongTaskError
from ..core.loading import load_attribute
from ..core.runs import MANIFEST, RunFolder
from ..core.secrets import blank
from ..core.trained import MODELS
from .config import EnvConfig
from .fingerprints import (
    MAX_FILES,
    WEIGHTS_ENDINGS,
    code_files,
    data_files,
    digest_of,
    file_digest,
    installed_digests,
    modules_named,
    package_files,
    variable_digests,
)

MAX_BYTES = 256 * 2**20
_SCALER = "model.pkl"
_unpacked: dict[str, tempfile.TemporaryDirectory] = {}
"""On a cluster's node, the copies of users' code. They last as long as the process."""


@dataclass(frozen=True, eq=False)
class Live:
    """An agent that exists already. Only the inline engine can play it."""

    agent: Agent
    name: str = field(default="", repr=False)
    owns_process: bool = False
    """A command may seed the global generators. A function that a user calls may not."""

    def load(self, config: EnvConfig) -> Agent:
        check_live_model(self.agent, config.make)
        return scaled(self.agent)

    def seed_globals(self, seed: int) -> None:
        if self.owns_process:
            AgentSource.seed_globals(seed)


@dataclass(frozen=True, eq=False)
class AgentSource:
    """A name for ``make_agent``, with all that a worker needs to make it without our disk.

    Attributes:
        name: It may hold a secret. ``blank`` it to show or store it.
        folder: The run folder or ``.zip`` in the name. ``files`` are then the model's, by name.
        code: The user's modules that the agent or its envs import, by path.
        remote: It has left this machine, so ``code`` can't be imported where it lies.
        trust: Its folder or model may run code.
        scaler: The file of the ``VecNormalize`` that belongs to a bare ``.zip``.
        left_in_place: Digests of what doesn't travel: data, weights, variables and packages.
    """

    name: str = field(repr=False)
    folder: str | None = None
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    code: dict[str, bytes] = field(default_factory=dict, repr=False)
    remote: bool = False
    trust: bool = False
    scaler: str | None = None
    left_in_place: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def pack(
        cls, name: str, configs: Iterable[EnvConfig] = (), *, trust: bool = False
    ) -> "AgentSource":
        """Read the model and the code that the agent and these envs need, and digest the rest."""
        core = innermost(name)
        model = _model_files(core, trust)

        # The code and data that any setting names.
        settings = [{"agent": name}, *(config.fields() for config in configs)]
        if trust and MANIFEST in model:  # Its memory model may be the user's own.
            settings.append(RunFolder.open(model[MANIFEST].parent).settings.get("recipe", {}))
        modules = modules_named(settings)
        code = code_files(modules)
        data = data_files(settings, code.values())

        # A user's agent travels with its whole package.
        reference = None if model else reference_in(core)
        package = package_files(reference.partition(":")[0]) if reference else {}
        code = package | code
        digests = {path: file_digest(file) for path, file in data.items()}
        digests |= variable_digests(name, code.values())
        return cls(
            name,
            folder=core if model else None,
            files=_read(model or package),
            code=_read(code),
            trust=trust,
            scaler=str(model[_SCALER]) if _SCALER in model else None,
            left_in_place=digests | installed_digests(modules, code),
        )

    @property
    def is_built_in(self) -> bool:
        return is_built_in(innermost(self.name))

    @functools.cached_property
    def digest(self) -> str:
        """One digest of ``files``, which the run folders of ``bench`` and ``sweep`` hold."""
        found = hashlib.sha256()
        for path, content in sorted(self.files.items()):
            found.update(hashlib.sha256(path.encode()).digest() + hashlib.sha256(content).digest())
        return found.hexdigest()[:16]

    @property
    def fingerprints(self) -> dict[str, str]:
        """By file, a digest, so that no figure mixes two versions of an agent or env."""
        digests = {path: digest_of(content) for path, content in self.code.items()}
        for name, content in self.files.items():
            if self.folder and name != MANIFEST:
                digests[f"{self.folder}/{name}"] = digest_of(content)
        return digests | self.left_in_place

    @staticmethod
    def seed_globals(seed: int) -> None:
        """Seed the global generators of Python, NumPy and torch, which an agent may use."""
        random.seed(seed)
        np.random.seed(np.random.SeedSequence(seed).generate_state(1))
        torch = sys.modules.get("torch")
        if torch is not None:
            torch.manual_seed(seed)

    def unpack(self) -> None:
        """Make ``code`` importable, and tell this process of the name's secrets."""
        blank(self.name)
        if not (self.remote and self.code):
            return
        key = str(self.fingerprints)
        if key not in _unpacked:
            _unpacked[key] = tempfile.TemporaryDirectory(prefix="longtask-")
            _write(self.code, _unpacked[key].name)
            sys.path.insert(0, _unpacked[key].name)

    def load(self, config: EnvConfig) -> Agent:
        self.unpack()
        self._check_weights()
        self.seed_globals(0)  # An agent that is drawn at random is the same in every shard.
        if self.folder is None:
            reference = reference_in(innermost(self.name))
            if reference:  # Its module may be the first to import torch.
                load_attribute(reference, "agent")
                self.seed_globals(0)
            return scaled(make_for(self.name, config, trust=self.trust))

        # Write the saved model out, and put the path of that copy into the agent's name.
        with tempfile.TemporaryDirectory(prefix="longtask-") as home:
            _write(self.files, home)
            copy = home
            if MANIFEST not in self.files:
                copy = str(Path(home, f"model{Path(self.folder).suffix}"))
            key = "" if self.name == self.folder else "of="  # Inside an ensemble.
            before, _, after = self.name.rpartition(key + self.folder)
            try:
                return make_for(before + key + copy + after, config, trust=self.trust)
            except LongTaskError as error:
                raise type(error)(str(error).replace(copy, self.folder)) from None

    def _check_weights(self) -> None:
        """Refuse weights that changed after ``pack``, as when a training job writes to them."""
        for name, digest in self.left_in_place.items():
            path = Path(name)
            if name.endswith(WEIGHTS_ENDINGS) and path.is_file() and file_digest(path) != digest:
                raise LongTaskError(
                    f"{name} changed since the run began, so its figures would mix two versions. "
                    "Name a copy that nothing writes to"
                )


Source = Live | AgentSource


def make_for(name: str, config: EnvConfig, *, trust: bool = False) -> Agent:
    """The named agent, made with the env that it will play: with a notebook if it uses one."""
    reference = reference_in(innermost(name))
    is_users_own = reference is not None and not is_folder(innermost(name))
    factory = load_attribute(str(reference), "agent") if is_users_own else None
    if getattr(factory, "uses_notebook", False) is not True:
        agent = make_agent(name, config.make(), trust=trust)
        # A function can't tell beforehand that its agent uses the notebook.
        if not (is_users_own and abilities(agent).uses_notebook):
            return agent
    return make_agent(name, config.with_settings(notebook=True).make(), trust=trust)


def run_behind(name: str) -> RunFolder | None:
    """The run whose folder or model is the named agent, or is inside it."""
    core = innermost(name)
    path = Path(core)
    if is_built_in(core):
        return None
    if is_folder(core):
        return RunFolder.open(path)
    if path.name in MODELS and path.with_name(MANIFEST).is_file():
        return RunFolder.open(path.parent)
    return None


def fingerprints_of_code(name: str, config: EnvConfig) -> dict[str, str]:
    """Digests of the user's code, data and variables behind a ``module:attribute`` and an env."""
    settings = [{"agent": name}, config.fields()]
    modules = modules_named(settings)
    code = code_files(modules)
    files = code | data_files(settings, code.values())
    digests = {path: file_digest(file) for path, file in files.items()}
    return digests | installed_digests(modules, code) | variable_digests(name, code.values())


def fingerprints_of_model(name: str, trust: bool) -> dict[str, str]:
    """Digests of the files of the saved model that is the named agent, or is inside it."""
    files = _model_files(innermost(name), trust)
    return {
        file: file_digest(path)
        for file, path in files.items()
        if file != MANIFEST and path.is_file()
    }


def _model_files(name: str, trust: bool) -> dict[str, Path]:
    """The files of the run folder or the saved model that has this name, if there is one."""
    run = run_behind(name)
    if run is not None:
        return {file: run.path / file for file in (MANIFEST, *MODELS)}
    path = Path(name)
    if is_built_in(name) or not (name.endswith(MODEL_ENDINGS) and os.path.isfile(name)):  # noqa: PTH113
        return {}
    files = {f"model{path.suffix}": path}
    scaler = scaler_file(path, trust=trust)
    if scaler:
        files[_SCALER] = scaler
    return files


def _read(paths: dict[str, Path]) -> dict[str, bytes]:
    paths = {name: path for name, path in paths.items() if path.is_file()}
    size = sum(path.stat().st_size for path in paths.values())
    if len(paths) > MAX_FILES or size > MAX_BYTES:
        raise LongTaskError(
            f"an agent's files may be up to {MAX_FILES:,} and {MAX_BYTES // 2**20} MB. Install "
            "it as a package, and name it as module:attribute from another folder"
        )
    return {name: path.read_bytes() for name, path in paths.items()}


def _write(files: dict[str, bytes], root: str) -> None:
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
