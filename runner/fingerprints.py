"""The user's files that a run depends on, and their digests: code, and what it reads."""

import ast
import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..agents.registry import innermost, settings_in
from ..core.errors import LongTaskError
from ..core.loading import is_module, portable_path
from ..core.secrets import blank, holds_blank
from .module_inputs import settings_paths, variables_read

MAX_FILES = 2000
WEIGHTS_ENDINGS = (
    *(".bin", ".ckpt", ".gguf", ".h5", ".joblib", ".keras", ".msgpack", ".npy", ".npz", ".onnx"),
    *(".pb", ".pickle", ".pkl", ".pt", ".pth", ".safetensors", ".zip"),
)
_DIGITS = 16
_OUTPUT_SETTING = re.compile(r"(^|_)(log|logs|logfile|logdir|out|output|cache|trace)(_|$)")
"""Such a setting names what the agent writes, which changes in every run."""
_LONGEST_PATH = 1000
_LAUNCH_VARIABLE = re.compile(
    r"(SLURM|PBS|LSB|SGE|OMPI|PMI|MASTER|RAY|WANDB|XDG|SSH|PYTEST|CUDA|NCCL|OMP|MKL|LC)_.*"
    r"|(LOCAL_)?RANK|WORLD_SIZE|HOME|USER|PWD|(PYTHON)?PATH|HOSTNAME|DISPLAY|TERM|TE?MP(DIR)?|LANG"
    r"|(.*_)?(LOGS?|LOGLEVEL|OUT|OUTPUT|CACHE|TRACE|DEBUG|VERBOSE|PROXY|(JOB|RUN)_ID)(_.*)?"
    r"|(.*_)?(BUDGET|CONCURRENCY|RETRIES|TIMEOUT)"
)
"""Such a variable says where a run is launched or what it writes, or is a limit on its calls."""
_ENDPOINT_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "React": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
}
"""By the name of an import, the variable from which that client takes its endpoint."""
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|[?#].*")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


def file_digest(path: Path) -> str:
    """The file's digest, cached until its size or times change."""
    status = path.stat()
    return _file_digest(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(MAX_FILES)
def _file_digest(path: Path, *version: int) -> str:
    """``version`` is only a part of the cache's key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def named_values(settings: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text in nested settings with its key, and those within a ``name:KEY=VALUE``."""
    if isinstance(settings, Mapping):
        for name, value in settings.items():
            yield from named_values(value, str(name))
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from named_values(value, key)
    elif isinstance(settings, str | os.PathLike):
        text = str(settings)
        yield key, text
        with suppress(LongTaskError):  # Whoever reads the setting says what is wrong with it.
            yield from named_values(settings_in(text))


def modules_named(settings: Any) -> list[str]:
    """The modules of each ``module:attribute`` and ``module:id`` in the settings."""
    modules = []
    for key, text in named_values(settings):
        module, _, attribute = text.partition(":")
        is_rule = key == "success" and module in ("info", "any")
        is_setting = "=" in attribute.partition(":")[0]  # As in delta:heads=4.
        if attribute[:1].isidentifier() and is_module(module) and not (is_rule or is_setting):
            modules.append(module)
    return modules


def code_files(modules: Iterable[str]) -> dict[str, Path]:
    """These modules and all that they import, but for installed ones. Nothing is run.

    The keys are where each file belongs in a copy of the code.
    """
    roots = {root: Path() for root in _import_roots()}
    found: dict[str, Path] = {}
    for module in modules:
        if module.endswith(".py"):
            folder = Path(module).parent
            found |= _imported(Path(module).stem, {folder.expanduser(): folder} | roots)
        else:
            found |= _imported(module, roots)
    return found


def package_files(module: str) -> dict[str, Path]:
    """The module's file or its whole package, if it lies in the current folder."""
    top = module.partition(".")[0]
    if not top.isidentifier() or module.endswith(".py"):
        return {}
    is_file = Path(f"{top}.py").is_file() and not Path(top, "__init__.py").is_file()
    paths = [Path(f"{top}.py")] if is_file else sorted(Path(top).rglob("*.py"))
    return {path.as_posix(): path for path in paths}


def installed_digests(modules: Iterable[str], code: Iterable[str]) -> dict[str, str]:
    """One digest for the source of each package that is named and isn't among the user's files."""
    own = {"longtask", *(Path(path).parts[0].removesuffix(".py") for path in code)}
    tops = {module.partition(".")[0] for module in modules if not module.endswith(".py")}
    digests = {}
    for top in sorted(tops - own):
        spec = None
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(top)
        if spec is None:
            continue
        files = [Path(spec.origin)] if spec.has_location and spec.origin else []
        for folder in spec.submodule_search_locations or ():
            files += sorted(Path(folder).rglob("*.py"))
        joined = "".join(file_digest(file) for file in files[:MAX_FILES] if file.is_file())
        digests[f"the package {top}"] = digest_of(joined.encode())
    return digests


def data_files(settings: Any, code: Iterable[Path]) -> dict[str, Path]:
    """The files that settings name, the weights in folders that they name, and the code's own."""
    found: dict[str, Path] = {}
    for key, text in named_values(settings):
        is_secret = blank({key: text}) != {key: text}
        if not (is_secret or _OUTPUT_SETTING.search(key) or key in ("agent", "of")):
            found |= _files_at(text)
    for module in code:
        weights = [text for text in _texts_in(module) if text.endswith(WEIGHTS_ENDINGS)]
        # A path in code is relative to the current folder, or else to the module's.
        for text in weights + settings_paths(_nodes_in(module)):
            found |= _files_at(text) or _files_at(os.path.relpath(module.parent / text))
    return found


def variable_digests(agent: str, code: Iterable[Path]) -> dict[str, str]:
    """A digest of each environment variable that the code reads, but for secrets.

    An endpoint is given as it is, less any credentials, so that a report can name it.
    """
    names: set[str] = set()
    imports: set[str] = set()
    for module in code:
        names |= variables_read(_nodes_in(module))
        imports.update(part for name in _imports_in(module, "") for part in name.split("."))
    player = innermost(agent)
    if player.startswith("react:") and not settings_in(player).get("base_url"):
        imports.add("React")

    digests = {}
    for name in sorted(names):
        if not (holds_blank(f"[{name}]") or _LAUNCH_VARIABLE.fullmatch(name.upper())):
            value = os.environ.get(name)
            digests[f"${name}"] = "unset" if value is None else digest_of(blank(value).encode())
    for client, name in _ENDPOINT_VARIABLES.items():
        if client in imports:
            url = _URL_CREDENTIALS.sub("", os.environ.get(name, "")).rstrip("/")
            digests[f"${name}"] = blank(url) or "unset"
    return digests


def _files_at(text: str) -> dict[str, Path]:
    """The file that a text names, or the weights in the folder that it names, by path.

    Each of ``WEIGHTS_ENDINGS`` is tried too, since a loader may add one, as Stable-Baselines3's
    does.
    """
    if not text.strip("./~") or len(text) > _LONGEST_PATH:
        return {}
    paths = []
    with suppress(OSError, ValueError, RuntimeError):  # Most settings are no path.
        path = Path(text).expanduser()
        if path.is_dir():
            paths = sorted(file for file in path.rglob("*") if file.suffix in WEIGHTS_ENDINGS)
        else:
            paths = [path, *(Path(f"{path}{ending}") for ending in WEIGHTS_ENDINGS)]
        paths = [file for file in paths if file.is_file() and os.access(file, os.R_OK)]
        return {file.as_posix(): file for file in paths[:MAX_FILES]}
    return {}


def _import_roots() -> list[Path]:
    """The folders that Python imports from, but for those of installed packages."""
    roots = [Path(entry) for entry in ("", *sys.path)]
    return [
        root
        for root in roots
        if "site-packages" not in root.parts
        and not root.is_relative_to(sys.prefix)
        and not root.is_relative_to(sys.base_prefix)
    ]


def _imported(module: str, roots: dict[Path, Path]) -> dict[str, Path]:
    """The files of a module, its parent packages and all that they import, within ``roots``.

    ``roots`` gives, for each folder to look in, its place in a copy of the code.
    """
    found: dict[str, Path] = {}
    waiting = [module]
    seen = {""}
    while waiting and len(found) <= MAX_FILES:
        name = waiting.pop()
        if name in seen or name.partition(".")[0] == "longtask":
            continue
        seen.add(name)
        parent = name.rpartition(".")[0]
        waiting.append(parent)
        stem = name.replace(".", "/")
        places = [
            (root, file)
            for root in roots
            for file in (f"{stem}/__init__.py", f"{stem}.py")
            if (root / file).is_file()
        ]
        if places:
            root, file = places[0]
            found[portable_path(roots[root] / file)] = root / file
            package = name if file.endswith("/__init__.py") else parent
            waiting += _imports_in(root / file, package)
    return found


def _imports_in(path: Path, package: str) -> Iterator[str]:
    for node in _nodes_in(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _texts_in(path: Path) -> Iterator[str]:
    for node in _nodes_in(path):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _nodes_in(path: Path) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError):  # Loading the module will say what is wrong.
        return ()
