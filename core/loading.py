"""``module:attribute``, the one way in which users name code of their own.

The module may also be given as its file, as in ``agents/mine.py:Agent``.
"""

import functools
import importlib
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import LongTaskError

_script_folders: set[Path] = set()
"""The folders of the modules that were named by their files."""


def is_reference(text: str) -> bool:
    """Whether the text has the form ``module:attribute``."""
    module, _, attribute = text.partition(":")
    return is_module(module) and _is_dotted_name(attribute)


def is_module(text: str) -> bool:
    return text.endswith(".py") or _is_dotted_name(text)


def load_attribute(reference: str, what: str) -> Any:
    """Import what ``module:attribute``, or ``module:`` alone, names. ``what`` is for the error."""
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)  # A console script, unlike ``python -m``, leaves it out.
    name, _, attribute = reference.partition(":")
    is_file = name.endswith(".py")
    try:
        module = _import_file(name) if is_file else importlib.import_module(name)
        if not attribute:
            return module
        return functools.reduce(getattr, attribute.split("."), module)
    except LongTaskError:
        raise
    except (Exception, SystemExit) as error:
        check = f"`python {name}`" if is_file else f"`import {name}`"
        raise LongTaskError(
            f"can't load the {what} {reference} ({type(error).__name__}: {error}). Write it as "
            f"module:attribute, and check that {check} works from this folder"
        ) from error


def portable_path(path: str | Path) -> str:
    """Where a file lies in a copy of the user's code.

    A leading ``/`` and each ``..`` become ``_``, so that the path stays inside the copy's folder.
    """
    root_or_parent = r"^/+|(?<![^/])\.\.(?=/)"
    return re.sub(root_or_parent, "_", Path(path).as_posix())


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _import_file(name: str) -> ModuleType:
    """Import a file, so that it finds its neighbours as it would under ``python FILE``.

    A cluster's node lacks the file itself, and has a copy of it somewhere on ``sys.path``.
    """
    copies = [Path(root, portable_path(name)) for root in sys.path]
    found = [path for path in (Path(name).expanduser(), *copies) if path.is_file()]
    if not found:
        raise LongTaskError(f"there is no such file: {name}. Give its path from this folder")
    file = found[0].absolute()
    _enter_script_folder(file.parent)
    module = importlib.import_module(file.stem)
    if not (module.__file__ and file.samefile(module.__file__)):
        raise LongTaskError(f"{name} has the name of another module. Rename the file")
    return module


def _enter_script_folder(folder: Path) -> None:
    """Put a folder first, and forget the modules of other scripts that would stand in for its own.

    Otherwise ``b/agent.py`` would get the module that ``a/agent.py`` has left behind.
    """
    others = _script_folders - {folder}
    if others:
        _forget_namesakes(folder, others)
    _script_folders.add(folder)
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))


def _forget_namesakes(folder: Path, others: set[Path]) -> None:
    """Forget each module that came from one of ``others``, if ``folder`` has one of its name."""
    for name, module in list(sys.modules.items()):
        # Asking for the attribute itself could run a lazy module's code.
        file = getattr(module, "__dict__", {}).get("__file__")
        top = name.partition(".")[0]
        has_namesake = (folder / f"{top}.py").is_file() or (folder / top).is_dir()
        if not (file and has_namesake):
            continue
        path = Path(file)
        if any(path == other / f"{top}.py" or path.is_relative_to(other / top) for other in others):
            del sys.modules[name]
