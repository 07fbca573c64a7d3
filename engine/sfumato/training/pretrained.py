"""Finding the weights of a pretrained network."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.extras import require

_FILE = "model.safetensors"


class Weights(Mapping[str, NDArray[Any]]):
    """Arrays by name, read as they are asked for. One that is lacking is an error that names the file."""

    def __init__(self, path: Path, repository: str) -> None:
        self._open = partial(require("safetensors", "train", "A pretrained model").safe_open, path, "numpy")
        self._wrong = f"{path} does not hold the weights of {repository}"
        try:
            with self._open() as file:
                self._names: list[str] = file.keys()
        except Exception as error:  # safetensors' own error derives from nothing narrower
            raise InputError(f"{self._wrong}: {error}") from error

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise InputError(f"{self._wrong}: it has no {name}")
        with self._open() as file:
            array: NDArray[Any] = file.get_tensor(name)
        return array

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def pretrained_weights(
    repository: str, source: str | None = None, instead: str | None = None, revision: str | None = None
) -> Weights:
    """The arrays of a Hugging Face repository's ``model.safetensors``, downloaded once.

    ``source`` is that file, or a folder that holds it, for a machine that cannot download.
    ``instead`` is the model that the error suggests when there is neither. ``revision`` is the commit to
    fetch; give it, so that a change to the repository cannot change your model.

    >>> from safetensors.numpy import save_file
    >>> save_file({"conv1.weight": np.zeros((8, 3, 7, 7), np.float32)}, "model.safetensors")
    >>> pretrained_weights("timm/resnet18.a1_in1k", source="model.safetensors")["conv1.weight"].shape
    (8, 3, 7, 7)
    """
    advice = f", or use --model {instead}, which needs no download" if instead else ""
    if source is None:
        return Weights(_download(repository, revision, advice), repository)
    path = Path(source).expanduser()
    inside = (path / repository / _FILE, path / Path(repository).name / _FILE, path / _FILE, path)
    found = next((file for file in inside if file.is_file()), None)
    if found is None:
        raise InputError(
            f"weights={source}: no {_FILE} there. Copy it from huggingface.co/{repository}{advice}"
        )
    return Weights(found, repository)


def _download(repository: str, revision: str | None, advice: str) -> Path:
    hub = require("huggingface_hub", "train", "A pretrained model")
    cached = hub.try_to_load_from_cache(repository, _FILE, revision=revision)
    try:
        return Path(
            cached if isinstance(cached, str) else hub.hf_hub_download(repository, _FILE, revision=revision)
        )
    except Exception as error:  # the client's errors, and its transport's, share no base class
        raise InputError(
            f"cannot download {repository} from Hugging Face ({type(error).__name__}).\n"
            f"Give --set weights=FOLDER with its {_FILE}{advice}"
        ) from error
