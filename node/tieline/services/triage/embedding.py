"""Sentence embeddings from an ONNX encoder. Importing this module needs the `triage` extra."""

import functools
from collections.abc import Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from tieline.services.triage.backend import TriageError, printable
from tieline.services.triage.model import ModelFiles

MAX_TOKENS = 256
# Focus lines come back with every entry.
REMEMBERED_TEXTS = 1024


class Embedder:
    def __init__(self, files: ModelFiles) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        try:
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer)).compile()
            self._session = onnxruntime.InferenceSession(files.weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a base class for its errors.
            raise TriageError(
                f"cannot load the model in {files.tokenizer.parent} ({printable(str(error))}); "
                "fetch it again or choose another"
            ) from error
        self._vector = functools.lru_cache(REMEMBERED_TEXTS)(self._embed)

    def similarities(self, rows: Sequence[str], columns: Sequence[str]) -> list[list[float]]:
        """The cosine similarity of each text in `rows` to each in `columns`."""
        left, right = (np.stack([self._vector(text) for text in texts]) for texts in (rows, columns))
        table: list[list[float]] = (left @ right.T).tolist()
        return table

    def _embed(self, text: str) -> NDArray[np.float32]:
        encoding = self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS))
        ids = np.array([encoding.ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {slot.name: given[slot.name] for slot in self._session.get_inputs()})
        mean = tokens[0][0].mean(axis=0)
        vector: NDArray[np.float32] = mean / np.linalg.norm(mean)
        return vector
