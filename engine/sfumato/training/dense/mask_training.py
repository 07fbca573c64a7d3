"""Training a segmenter, from a folder to a file."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.contracts.dense_model import DenseModel
from sfumato.errors import InputError
from sfumato.runtime.predictor import Predictor
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.dense.examples import Example, load_examples
from sfumato.training.dense.inputs import Inputs
from sfumato.training.dense.mask_objective import MaskObjective
from sfumato.training.dense.segmenter import TrainedSegmenter
from sfumato.training.dense.train import train_dense
from sfumato.truth.class_map import VOID, NamedClasses, find_class_map
from sfumato.truth.masks import interior, survey_masks
from sfumato.truth.pairing import Pairs, refuse

# Shrunk, the narrowest class keeps this mean width, and a typical image this shorter side.
_LEAST_WIDTH, _LEAST_SIDE = 8, 128
# A tile's halo grows with the factor, and each of its pixels holds a probability for every class.
_MOST_CLASSES_BY_FACTOR = {4: 4, 2: 12}


def train_segmenter(
    pairs: Pairs,
    naming: NamedClasses,
    name: str,
    model: DenseModel,
    inputs: Inputs,
    reading: Mapping[str, Any],
    validation: float,
    seed: int,
    progress: bool,
    output: Path | None,
) -> TrainedSegmenter:
    """Learn from images/ beside their masks, and score the exported network on those held out."""
    objective = _objective(pairs, naming, reading["max_pixels"], progress)
    examples = load_examples(pairs, inputs, objective, reading, validation, seed, progress)
    model = _suited(model, examples.train, objective.classes)
    if progress:
        print(_account(objective, examples.limited(model.images, seed).train, model), file=sys.stderr)
    trained = TrainedSegmenter(
        **vars(train_dense(examples, name, model, inputs, objective, seed, progress, output))
    )
    graph = trained.verified_graph()
    with tempfile.TemporaryDirectory(prefix="sfumato-") as folder:
        # Written before it is scored, so that nothing that scoring meets can cost the network.
        trained.score(Predictor(trained.write(graph, output or Path(folder, "network.onnx"))), progress)
    if output is not None:
        trained.write(graph, output)
        Checkpoint.path_beside(output).unlink(missing_ok=True)
    return trained


def _objective(pairs: Pairs, naming: NamedClasses, max_pixels: int, progress: bool) -> MaskObjective:
    survey = survey_masks((pair.truth[0] for pair in pairs.pairs), max_pixels, progress)
    try:
        if not survey.files:
            raise InputError("there is no image with a mask to train on")
        class_map = find_class_map(survey, naming)
        if not any(class_map[value] not in (0, VOID) for value in survey.values) and not class_map.soft:
            raise InputError(f"every mask is blank, so there is nothing to learn: they hold {survey}")
    except InputError:
        refuse([*pairs.problems, *survey.unreadable])  # they may be the cause
        raise
    return MaskObjective(class_map, max_pixels)


def _suited(model: DenseModel, examples: Sequence[Example], classes: int) -> DenseModel:
    """With its scale decided, and with crops no larger than the images."""
    shrink, shapes = model.shrink, np.array([example.planes.shape[:2] for example in examples])
    if shrink is None:
        room = min(
            narrowest_width(examples) / _LEAST_WIDTH, float(np.median(shapes.min(axis=1))) / _LEAST_SIDE
        )
        shrink = next((f for f, most in _MOST_CLASSES_BY_FACTOR.items() if f <= room and classes <= most), 1)
    enough = -(-int(shapes.max()) // (shrink * model.stride)) * model.stride
    return model.changed(shrink=shrink, size=min(model.size, enough))


def narrowest_width(examples: Sequence[Example]) -> float:
    """The least of the classes' mean widths, each of which is twice its area over the length of its rim."""
    areas, rims = np.zeros((2, 256))
    for example in examples:
        target = np.ascontiguousarray(example.planes[..., -1])
        areas += np.bincount(target.ravel(), minlength=256)
        rims += np.bincount(target[~interior(target)], minlength=256)
    return float(np.min(2 * areas[1:] / np.maximum(rims[1:], 1), initial=np.inf, where=areas[1:] > 0))


def _account(objective: MaskObjective, examples: Sequence[Example], model: DenseModel) -> str:
    areas = np.sum([example.areas for example in examples], axis=0)
    shares = dict(zip(objective.labels, areas / areas.sum(), strict=False))
    lines = [
        f"In the masks, {objective.class_map}",
        "Of the pixels to train on: " + ", ".join(f"{label} {s:.1%}" for label, s in shares.items()),
    ]
    if absent := [label for label, share in shares.items() if not share]:
        lines.append(f"No training image shows {', '.join(absent)}, so that cannot be learned")
    if model.shrink != 1:
        lines.append(f"The network sees images at 1/{model.shrink} of their size; --set shrink=1 keeps it")
    return "\n".join(lines)
