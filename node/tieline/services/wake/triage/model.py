"""Where the local model's files are. Only `fetch` uses the network, and the node never calls it."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from tieline.services.wake.triage.backend import TriageError, printable
from tieline.settings import Settings

DEFAULT_MODEL = Settings.triage_model
TOKENIZER = "tokenizer.json"
WEIGHTS = ("onnx/model.onnx", "model.onnx")
EXTRA = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")


@dataclass(frozen=True)
class ModelFiles:
    tokenizer: Path
    weights: Path


def require_extra() -> None:
    for package in EXTRA:
        if not importlib.util.find_spec(package):
            raise TriageError(
                f"local triage needs {package}; install tieline with its extra, tieline[triage]"
            )


def locate(model: str) -> ModelFiles:
    """The files of a folder, or of a model that was fetched by this name."""
    folder = _folder(model or DEFAULT_MODEL, download=False)
    weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    if not weights or not (folder / TOKENIZER).is_file():
        raise TriageError(
            f"{folder} lacks {TOKENIZER} or {' or '.join(WEIGHTS)}; run `tieline triage local` to fetch one"
        )
    return ModelFiles(folder / TOKENIZER, weights)


def fetch(model: str) -> Path:
    """The model's folder, downloaded from Hugging Face unless `model` is a folder already."""
    require_extra()
    return _folder(model, download=True)


def _folder(model: str, *, download: bool) -> Path:
    path = Path(model).expanduser()
    if path.is_dir():
        return path.resolve()
    if model.startswith(("/", ".", "~")):
        raise TriageError(f"the model folder {path} does not exist; run `tieline triage local` to fetch one")

    from huggingface_hub import hf_hub_download

    try:
        tokenizer = hf_hub_download(model, TOKENIZER, local_files_only=not download)
        hf_hub_download(model, WEIGHTS[0], local_files_only=not download)
    except Exception as error:  # The hub's client passes on the errors of its HTTP library as they are.
        if not download:
            raise TriageError(
                f"the model {model} is not here; run `tieline triage local` to fetch it"
            ) from error
        raise TriageError(
            f"cannot fetch {TOKENIZER} and {WEIGHTS[0]} of {model} from Hugging Face "
            f"({printable(str(error)).split('. ')[0]}); check the name and the network, or give a folder"
        ) from error
    return Path(tokenizer).parent
