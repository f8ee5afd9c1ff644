"""Sentence embeddings from an ONNX encoder. Importing this module needs the `triage` extra."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from tieline.services.wake.triage.backend import TriageError, printable
from tieline.services.wake.triage.model import ModelFiles

MAX_TOKENS = 256
# Focus lines come back with every entry.
REMEMBERED_TEXTS = 1024

Array = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Embedding:
    """Unit vectors: one for the text, and one for each of its tokens."""

    vector: Array
    tokens: Array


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
        self.remembered = functools.lru_cache(REMEMBERED_TEXTS)(self.embed)

    def embed(self, text: str) -> Embedding:
        encoding = self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS))
        ids = np.array([encoding.ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {slot.name: given[slot.name] for slot in self._session.get_inputs()})
        tokens = output[0][0]
        # The start and end markers are alike in all texts. They stand in only where there is nothing else.
        return Embedding(unit(tokens.mean(axis=0)), unit(tokens[1:-1] if len(tokens) > 2 else tokens))


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled
