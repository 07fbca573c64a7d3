"""The model contract: an input shape and a number of classes in, a Keras model out."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import Component, about
from sfumato.errors import PluginError

_MOST_EPOCHS = 100


class Model(Component):
    """Implement ``build``. The parameters below are training defaults, which a subclass may redeclare.

    >>> class Linear(Model):
    ...     size: int = 8
    ...     def build(self, input_shape, classes):
    ...         import keras
    ...         layers = [keras.layers.Flatten(), keras.layers.Dense(classes)]
    ...         return keras.Sequential([keras.Input(input_shape), *layers])
    >>> Linear().build((8, 8, 3), classes=2).output_shape
    (None, 2)
    """

    plugin_kind: ClassVar[str] = "model"

    task: ClassVar[str] = ""
    """The name of its task. Unset, it classifies or, as a ``DenseModel``, finds edges."""
    default_input: ClassVar[str] = "rgb"
    """What the network sees unless the user says: "rgb", "grey" or a detector's name."""
    paper: ClassVar[Mapping[str, Any]] = {
        "epochs": 30,
        "batch_size": 60,
        "optimizer": "adam",
        "learning_rate": 0.001,
        "schedule": "constant",
        "augment": 0,
        "flip": False,
        "smoothing": 0,
        "balance": False,
        "keep": "last",
        "solve": "no",
        "calibrate": False,
    }
    """The defaults under ``recipe=paper``."""

    recipe: Annotated[
        Literal["tuned", "paper"], about("paper swaps the defaults for plain Adam with no augmentation.")
    ] = "tuned"
    size: Annotated[int, about("Side of the square input, in pixels.", ge=1, le=4096)] = 150
    epochs: Annotated[
        Annotated[int, about("At least 1.", ge=1)] | None,
        about("Passes over the training images; unset, as many as the budget allows."),
    ] = 30
    budget: Annotated[
        int, about(f"With epochs unset, the images to see in all, within 1 to {_MOST_EPOCHS} epochs.", ge=1)
    ] = 60_000
    batch_size: Annotated[int, about("Images per training step.", ge=1)] = 60
    learning_rate: Annotated[
        Annotated[float, about("Above 0.", gt=0)] | None,
        about("The largest step size; 0.01 for muon and sgd, 0.001 for adam."),
    ] = None
    optimizer: Annotated[
        Literal["muon", "adam", "sgd"],
        about("muon orthogonalises the hidden layers' updates, and learns sooner. sgd has momentum 0.9."),
    ] = "muon"
    schedule: Annotated[
        Literal["one-cycle", "constant"], about("one-cycle warms the step size up, then lets it fall to 0.")
    ] = "one-cycle"
    augment: Annotated[
        float, about("Strength of the random changes of pose and colour; 0 is none.", ge=0, le=4)
    ] = 1.0
    flip: Annotated[bool, about("Also train on mirror images. Not for digits, letters or arrows.")] = False
    smoothing: Annotated[float, about("Share of each label spread over all classes.", ge=0, lt=1)] = 0.0
    balance: Annotated[bool, about("Make rare classes count as much as common ones.")] = True
    keep: Annotated[
        Literal["best", "last"], about("Which epoch's weights are kept; best is judged on validation.")
    ] = "best"
    solve: Annotated[
        Literal["no", "first", "only", "auto"],
        about("Solve a classifier's last layer: before the epochs, in their place, or as the data suits."),
    ] = "no"
    views: Annotated[
        int, about("To solve it, about this many changed copies of the images in all.", ge=1)
    ] = 1400
    calibrate: Annotated[bool, about("Scale a classifier's probabilities to the validation images.")] = True
    precision: Annotated[
        Literal["auto", "float32"], about("auto trains in bfloat16 on a CPU that has the instructions.")
    ] = "auto"

    @classmethod
    def configure(cls, values: Mapping[str, Any]) -> Self:
        return super().configure({**cls.paper, **values} if values.get("recipe") == "paper" else values)

    @classmethod
    def schema(cls) -> dict[str, Any]:
        """A subclass that redeclares a default, as in ``epochs: int = 5``, keeps the description."""
        schema = super().schema()
        for name, inherited in ({} if cls is Model else Model.schema()["properties"]).items():
            schema["properties"][name].setdefault("description", inherited["description"])
        return schema

    def epochs_for(self, images: int) -> int:
        return self.epochs or max(1, min(round(self.budget / images), _MOST_EPOCHS))

    def fetch(self) -> None:
        """Called before the data is read, so that missing pretrained weights are found at once."""

    def features(self, input_shape: tuple[int, int, int]) -> Any:
        """Optionally, a fixed ``keras.Model`` that comes first; ``build`` is then given its output's shape.

        Without augmentation it runs once on each image, however many epochs follow.
        """
        return None

    def build(self, input_shape: tuple[int, int, int], classes: int) -> Any:
        """An uncompiled ``keras.Model`` from ``[H, W, channels]`` in 0..1 to one logit per class.

        It is called more than once, and must give the same layers each time. Import Keras in here, not at
        the top of the module, so that listing parameters and checking data stay quick.
        """
        raise PluginError(f"{type(self).__name__} must define build(self, input_shape, classes)")

    def loss(self, targets: Any, logits: Any) -> Any:
        """Tensors: a batch's loss, in place of the task's. A classifier's targets are class numbers."""
        return None

    def metrics(self, targets: NDArray[Any], logits: NDArray[np.float32]) -> dict[str, float]:
        """Figures to follow from epoch to epoch, beside the task's."""
        return {}

    def augmentation(
        self, inputs: NDArray[np.float32], targets: NDArray[Any], rng: np.random.Generator
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """A training batch, ``[N, H, W, channels]`` in 0..1, and its targets, changed by draws from ``rng``.

        It adds to the changes that ``augment`` and ``flip`` ask for.
        """
        return inputs, targets

    @property
    def augments_itself(self) -> bool:
        return type(self).augmentation is not Model.augmentation

    @property
    def changes_inputs(self) -> bool:
        """Whether an image looks different from one epoch to the next."""
        return bool(self.augment or self.flip or self.augments_itself)
