"""The size of a memory that doesn't state its own: the text that it holds in this process."""

import gc
import types
from collections.abc import Collection, Sequence

_SHARED = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.FrameType)
"""These lead to the whole program, and are no part of one memory."""


def texts_held(memory: object) -> set[str]:
    """All the strings that the object refers to, however indirectly."""
    texts = set()
    seen = {}  # Holding each object keeps its id from being used again.
    waiting = [memory]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            texts.add(part)
        elif id(part) not in seen and not isinstance(part, _SHARED):
            seen[id(part)] = part
            waiting += gc.get_referents(part)
            if isinstance(part, dict):  # The collector leaves out keys that are strings.
                waiting += list(part)
    return texts


def size_of(texts: Collection[str], last_recall: Sequence[str]) -> int | None:
    """The characters in a memory's texts, or None if what it recalls is kept elsewhere."""
    held_words = {word for text in texts for word in text.split()}
    recalled_words = {word for text in last_recall for word in text.split()}
    if len(recalled_words & held_words) > len(recalled_words) / 2:
        return sum(map(len, texts))
    return None
