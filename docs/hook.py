"""For MkDocs. The top level is the package, and mkdocstrings needs it under the package's name."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from mkdocs.plugins import event_priority

ROOT = Path(__file__).parent.parent
_scratch = tempfile.TemporaryDirectory()


@event_priority(100)  # Before mkdocstrings reads the path.
def on_config(config: Any) -> None:
    package = Path(_scratch.name, "longtask")
    for init in ROOT.glob("*/__init__.py"):
        shutil.copytree(init.parent, package / init.parent.name, dirs_exist_ok=True)
    shutil.copy(ROOT / "__init__.py", package)
    sys.path.insert(0, _scratch.name)
