"""A memory that ranks texts by their meaning, with a small public model that runs on the CPU."""

import functools
import re
import threading
from collections.abc import Sequence

import numpy as np

from ...core.errors import LongTaskError, require
from .faults import shown
from .memory import LineSearch

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_WINDOW_TOKENS = 256
"""The most that the default model was trained to read. A longer text is read in several windows."""
_OVERLAP_TOKENS = 32
_BATCH_WINDOWS = 8
_LETTER = re.compile(r"[^\W\d_]")


class Embedding(LineSearch):
    """Recalls the lines that are nearest to a query in meaning, by the cosine of their embeddings.

    It needs the ``embedding`` extra. The first one that is made downloads the model.

    Args:
        count: How many lines are recalled.
        max_chars: The most characters in a recall. The worst matches are dropped to fit.
        model: A name on the Hugging Face hub, or a folder. Its tokens' vectors are averaged.
    """

    def __init__(
        self, count: int = 60, max_chars: int | None = None, model: str = DEFAULT_MODEL
    ) -> None:
        super().__init__(count, max_chars)
        self.model = str(model)
        self._new_pieces: list[str] = []
        """Those of the text that is being remembered. They are embedded together, to be quicker."""
        self._blocks = [np.zeros((0, _encoder(self.model).width), np.float32)]
        """The vectors, in blocks that a search joins."""
        self._piece_of_vector: list[str] = []

    def remember(self, text: str) -> None:
        self._new_pieces = []
        super().remember(text)
        if self._new_pieces:
            vectors, sources = _encoder(self.model).embed(self._new_pieces)
            self._blocks.append(vectors)
            self._piece_of_vector += [self._new_pieces[source] for source in sources]

    def _index(self, piece: str, old_row: int | None) -> None:
        # A line with no letter, such as a time stamp, has no meaning to search by.
        if old_row is None and _LETTER.search(piece):
            self._new_pieces.append(piece)

    def _matches(self, line: str) -> list[str]:
        vectors = np.concatenate(self._blocks)
        self._blocks = [vectors]
        query_vectors, _ = _encoder(self.model).embed([line])
        similarity = (vectors @ query_vectors.T).max(axis=1)
        best: dict[str, None] = {}
        for index in np.argsort(-similarity):  # A piece ranks as its best window does.
            best[self._piece_of_vector[index]] = None
            if len(best) == self.count:
                break
        return list(best)


class _Encoder:
    """A model and its tokenizer, which all the memories in a process share."""

    def __init__(self, name: str) -> None:
        self._torch = require("torch", "embedding")
        transformers = require("transformers", "embedding")
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self._model = transformers.AutoModel.from_pretrained(name).eval()
        except (OSError, ValueError) as error:
            raise LongTaskError(
                f"can't load the embedding model {name} ({shown(str(error))}). Check the name and "
                "the connection, or name a folder that holds the model, as in embedding:model=DIR"
            ) from error
        self.width: int = self._model.config.hidden_size
        self._lock = threading.Lock()  # A tokenizer serves one thread at a time.

    def embed(self, texts: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        """A unit vector for each window of each text, and the index of each window's text."""
        with self._lock:
            encoded = self._tokenizer(
                list(texts),
                truncation=True,
                max_length=min(_WINDOW_TOKENS, self._tokenizer.model_max_length),
                stride=_OVERLAP_TOKENS,
                return_overflowing_tokens=True,
            )
        windows = encoded["input_ids"]
        vectors = np.zeros((len(windows), self.width), np.float32)
        # Windows of like length share a batch, so that little of it is padding.
        by_length = np.argsort([len(window) for window in windows])
        for start in range(0, len(windows), _BATCH_WINDOWS):
            batch = by_length[start : start + _BATCH_WINDOWS]
            vectors[batch] = self._mean_vectors([windows[index] for index in batch])
        return vectors, encoded["overflow_to_sample_mapping"]

    def _mean_vectors(self, windows: list[list[int]]) -> np.ndarray:
        padded = self._tokenizer.pad({"input_ids": windows}, return_tensors="pt")
        with self._torch.inference_mode():
            tokens = self._model(**padded).last_hidden_state
            sums = (tokens * padded["attention_mask"].unsqueeze(-1)).sum(dim=1)
            return self._torch.nn.functional.normalize(sums, dim=1).float().numpy()


@functools.cache
def _encoder(name: str) -> _Encoder:
    return _Encoder(name)
