"""Where a shard gets its agent: an object in this process, or a name with the files it needs."""

import ast
import functools
import hashlib
import importlib.util
import random
import re
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..agents import Agent, make_agent
from ..agents.learned import MODELS, scaled, scaler_file
from ..agents.protocol import abilities
from ..agents.registry import MODEL_ENDINGS, is_built_in, reference_in
from ..core.errors import LongTaskError
from ..core.keywords import parse_keywords
from ..core.loading import load_attribute
from ..core.runs import MANIFEST, RunFolder
from .config import EnvConfig

MAX_BYTES = 256 * 2**20
MAX_SOURCES = 2000


@dataclass(frozen=True, eq=False)
class Live:
    """An agent that exists already. Only the inline engine can play it."""

    agent: Agent
    name: str = ""
    owns_process: bool = False
    """A command may seed the global generators. A function that a user calls may not."""

    def load(self, config: EnvConfig) -> Agent:
        return scaled(self.agent)

    def seed_globals(self, seed: int) -> None:
        if self.owns_process:
            AgentSource.seed_globals(seed)


@dataclass(frozen=True, eq=False)
class AgentSource:
    """A name for ``make_agent``, with all that a worker needs to make it without our disk.

    Attributes:
        folder: The run folder or ``.zip`` in the name. ``files`` are then the model's, by name.
        code: The user's modules that the agent or its envs import, by path.
        remote: It has left this machine, so ``code`` can't be imported where it lies.
    """

    name: str
    folder: str | None = None
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    code: dict[str, bytes] = field(default_factory=dict, repr=False)
    remote: bool = False
    trust: bool = False

    @classmethod
    def pack(
        cls, name: str, configs: Iterable[EnvConfig] = (), *, trust: bool = False
    ) -> "AgentSource":
        core, folder, paths = _innermost(name), None, {}
        if is_built_in(core):
            pass
        elif core and Path(core).is_dir():
            folder, paths = core, {file: Path(core, file) for file in (MANIFEST, *MODELS)}
            RunFolder.open(core)
        elif Path(core).name in MODELS and Path(core).with_name(MANIFEST).is_file():
            folder, paths = core, {file: Path(core).with_name(file) for file in (MANIFEST, *MODELS)}
        elif core.endswith(MODEL_ENDINGS) and Path(core).is_file():
            folder, paths = core, {f"model{core[-4:]}": Path(core)}
            paths |= (
                {"model.pkl": scaler} if (scaler := scaler_file(Path(core), trust=trust)) else {}
            )
        else:
            paths = _package(core.partition(":")[0])
        code = _code_of(name, configs)
        return cls(name, folder, _read(paths), _read(code if folder else paths | code), trust=trust)

    @property
    def is_built_in(self) -> bool:
        return is_built_in(_innermost(self.name))

    @functools.cached_property
    def digest(self) -> str:
        """Of ``files``, as the run folders of ``bench`` and ``sweep`` hold it."""
        found = hashlib.sha256()
        for path, content in sorted(self.files.items()):
            found.update(hashlib.sha256(path.encode()).digest() + hashlib.sha256(content).digest())
        return found.hexdigest()[:16]

    @property
    def fingerprints(self) -> dict[str, str]:
        """By file, a digest, so that a resumed run can't mix two versions of an agent or env."""
        models = {x: y for x, y in self.files.items() if self.folder and x != MANIFEST}
        files = self.code | {f"{self.folder}/{name}": x for name, x in models.items()}
        return {path: hashlib.sha256(content).hexdigest()[:16] for path, content in files.items()}

    @staticmethod
    def seed_globals(seed: int) -> None:
        """For agents that draw from the global generators."""
        random.seed(seed)
        np.random.seed(np.random.SeedSequence(seed).generate_state(1))

    def unpack(self) -> None:
        """Make ``code`` importable."""
        if self.remote and self.code and (key := str(self.fingerprints)) not in _unpacked:
            _unpacked[key] = home = tempfile.TemporaryDirectory(prefix="longtask-")
            _write(self.code, home.name)
            sys.path.insert(0, home.name)

    def load(self, config: EnvConfig) -> Agent:
        self.unpack()
        self.seed_globals(0)  # An agent that is drawn at random is the same in every shard.
        if self.folder is None:
            return scaled(make_for(self.name, config, trust=self.trust))
        with tempfile.TemporaryDirectory(prefix="longtask-") as home:
            _write(self.files, home)
            copy = home if MANIFEST in self.files else str(Path(home, f"model{self.folder[-4:]}"))
            key = "" if self.name == self.folder else "of="  # Inside an ensemble.
            before, _, after = self.name.rpartition(key + self.folder)
            try:
                return make_for(before + key + copy + after, config, trust=self.trust)
            except LongTaskError as error:
                raise type(error)(str(error).replace(copy, self.folder)) from None


Source = Live | AgentSource
_unpacked: dict[str, Any] = {}


def make_for(name: str, config: EnvConfig, *, trust: bool = False) -> Agent:
    """The named agent, made with the env that it will play."""
    env, own = config.make(), reference_in(_innermost(name))
    if not (own and getattr(load_attribute(own, "agent"), "uses_notebook", False) is True):
        agent = make_agent(name, env, trust=trust)
        if not (own and abilities(agent).uses_notebook):  # Of a function, only its agent tells.
            return agent
    return make_agent(name, config.with_settings(notebook=True).make(), trust=trust)


def fingerprints_of_code(name: str, config: EnvConfig) -> dict[str, str]:
    """Of the user's modules behind a ``module:attribute`` and an env."""
    return AgentSource(name, code=_read(_code_of(name, [config]))).fingerprints


def _code_of(name: str, configs: Iterable[EnvConfig]) -> dict[str, Path]:
    named = " ".join([name, *(str(config.to_json()) for config in configs)])
    return _imported(re.findall(r"([^\W\d][\w.]*):[^\W\d]", named))


def _innermost(name: str) -> str:
    head, _, tail = name.partition(":")
    if head == "ensemble" and "=" in tail and "of" in (settings := parse_keywords(tail)):
        return _innermost(str(settings["of"]))
    return name


def _package(module: str) -> dict[str, Path]:
    """The module's file or its whole package, if it lies in the current folder."""
    if not (top := module.partition(".")[0]).isidentifier():
        return {}
    is_file = Path(f"{top}.py").is_file() and not Path(top, "__init__.py").is_file()
    paths = [Path(f"{top}.py")] if is_file else sorted(Path(top).rglob("*.py"))
    return {path.as_posix(): path for path in paths}


def _imported(modules: list[str]) -> dict[str, Path]:
    """These modules and all that they import, but for installed ones. Nothing is run."""
    installed = {sys.prefix, sys.base_prefix}
    roots = [x for x in map(Path, ["", *sys.path]) if not any(map(x.is_relative_to, installed))]
    roots = [root for root in roots if "site-packages" not in root.parts]
    found: dict[str, Path] = {}
    seen = {""}
    while modules and len(found) <= MAX_SOURCES:
        if (name := modules.pop()) in seen or name.partition(".")[0] == "longtask":
            continue
        seen.add(name)
        modules.append(name.rpartition(".")[0])
        stem = name.replace(".", "/")
        places = ((x, root / x) for root in roots for x in (f"{stem}/__init__.py", f"{stem}.py"))
        file, path = next(((x, path) for x, path in places if path.is_file()), ("", None))
        if path is None:
            continue
        found[file], package = path, file.rpartition("/")[0].replace("/", ".")
        with suppress(SyntaxError, ValueError, ImportError):  # Loading it will say what is wrong.
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    modules += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom):
                    base = importlib.util.resolve_name(
                        "." * node.level + (node.module or ""), package
                    )
                    modules += [f"{base}.{alias.name}" for alias in node.names]
    return found


def _read(paths: dict[str, Path]) -> dict[str, bytes]:
    paths = {name: path for name, path in paths.items() if path.is_file()}
    if len(paths) > MAX_SOURCES or sum(x.stat().st_size for x in paths.values()) > MAX_BYTES:
        raise LongTaskError(
            f"an agent's files may be up to {MAX_SOURCES:,} and {MAX_BYTES // 2**20} MB. Install "
            "it as a package, and name it as module:attribute from another folder"
        )
    return {name: path.read_bytes() for name, path in paths.items()}


def _write(files: dict[str, bytes], root: str) -> None:
    for name, content in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_bytes(content)
