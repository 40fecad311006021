"""One module for each format of log. A module that is put here is found, and needs no other edit.

A module has:

- ``NAME``, for ``--reader`` and the output.
- ``read(log)``, which yields `Cells` for each identity in a file, and nothing for another format.
- Perhaps ``COMPANIONS``: the names of the harness's other files, which hold no runs.
- Perhaps ``TRIAL_FILES``: the files that mark one trial's folder, whose subfolders aren't searched.
"""

import importlib
import pkgutil
from types import ModuleType


def modules() -> list[ModuleType]:
    """Every format. No two claim one file, so their order doesn't matter."""
    names = [found.name for found in pkgutil.iter_modules(__path__)]
    return [importlib.import_module(f"{__name__}.{name}") for name in names]
