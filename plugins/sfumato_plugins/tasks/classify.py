"""A class for each image."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Dataset, InputError, Model, Predictions, Result, Section, Table
from sfumato.datasets import LABEL_COLUMNS, has_class_folders, refuse, scan_classes
from sfumato.evaluation import brier_score
from sfumato_plugins.tasks.class_table import class_lines
from sfumato_plugins.tasks.samples import bars

_MISTAKES_SHOWN = 24
_THUMBNAIL_SIDE = 220
_NOTE = (
    "The mean of the classes' recalls is {balanced_accuracy:.1%}. "
    "On average, probabilities are {calibration_error:.1%} away from how often they are right. "
    "The second table gives the share answered, and its accuracy, if less sure answers are set aside."
)


class Classify(sfumato.Task):
    """The data is a folder for each class, optionally inside or around train, val and test; or IDX files."""

    default_model = "mobilenet-v2"
    measures = ("accuracy",)
    output = "probabilities"
    softmax = True
    # Accuracy would be the noisier judge: on a few images, an early epoch wins by luck.
    judge = "brier"

    def recognises(self, path: Path) -> bool:
        return has_class_folders(path)

    def scan(self, path: Path) -> Dataset:
        return scan_classes(path)

    def survey(self, dataset: Dataset) -> dict[str, Any]:
        labels = list(dataset.labels) or sorted({str(pair.truth) for pair in dataset})
        counts = Counter(str(pair.truth) for pair in dataset.part("train"))
        if len(labels) < 2:
            raise InputError(
                f"{dataset.source} has only the class {labels[0]!r}; a classifier needs two or more"
            )
        refuse([f"the class {label!r} has no images to train on" for label in labels if not counts[label]])
        return {"labels": labels, "class_sizes": [counts[label] for label in labels]}

    def account(self) -> str:
        return f"There are {len(self.labels)} classes."

    def target(self, truth: Any) -> np.int64:
        return np.int64(self._number_of[str(truth)])

    def write_samples(self, folder: Path) -> None:
        for number, (image, _) in enumerate(bars()):
            turned = number % 2 == 1
            sfumato.write_image(
                folder / ("across" if turned else "down") / f"{number}.png", image.T if turned else image
            )

    def loss(self, model: Model, targets: Any, logits: Any) -> Any:
        import tensorflow as tf

        sizes = np.array(self.facts["class_sizes"])
        # With the classes' shares added to the logits in training, the network itself learns to ignore them.
        shares = np.log(sizes.clip(1) / sizes.max(), dtype=np.float32) * model.balance
        wanted = (
            tf.one_hot(targets, len(sizes)) * (1 - model.smoothing) + model.smoothing * sizes / sizes.sum()
        )
        return tf.nn.softmax_cross_entropy_with_logits(wanted, logits + shares)

    def metrics(self, targets: NDArray[Any], logits: NDArray[np.float32]) -> dict[str, float]:
        powers = np.exp(logits - logits.max(axis=1, keepdims=True))
        return {
            "accuracy": float(np.mean(logits.argmax(axis=1) == targets)),
            "brier": brier_score(powers / powers.sum(axis=1, keepdims=True), targets),
        }

    def answer(self, output: NDArray[np.float32]) -> dict[str, Any]:
        by_class = {f"p({label})": share for label, share in zip(self.labels, output.tolist(), strict=True)}
        return {"label": self.labels[output.argmax()], "probability": float(output.max()), **by_class}

    def predictions(self, outputs: Iterable[NDArray[np.float32]]) -> Predictions:
        return Predictions.of(outputs, self.labels)

    def score(self, dataset: Dataset, answers: Sequence[Mapping[str, Any]]) -> Result:
        if not dataset:
            raise InputError(f"{dataset.source} has no class folders with images in them")
        rows, truth = list(answers), [str(pair.truth) for pair in dataset]
        # A table has a quote before a name that a spreadsheet would take for a formula.
        unquoted = {f"'{name}": name for name in set(truth)} | {name: name for name in truth}
        said = [unquoted.get(label, label) for label in map(_label_in, rows)]
        if not {*said, *self.labels} & set(truth):
            raise InputError(f"no label, such as {said[0]!r}, names a class folder of {dataset.source}")
        labels = [column[2:-1] for column in rows[0] if column.startswith("p(")]
        try:
            shares = [[float(row[f"p({label})"]) for label in labels] for row in rows]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"a probability is missing or not a number ({error})") from None
        result = sfumato.score_classes(truth, said, shares, labels)
        result.table = Table(
            {
                "file": file.relative,
                "page": file.page,
                "class": true,
                "label": label,
                "correct": true == label,
            }
            for file, true, label in zip((pair.image for pair in dataset), truth, said, strict=True)
        )
        return result

    def headline(self, values: Mapping[str, Any]) -> str:
        return f"accuracy {values['accuracy']:.1%}"

    def describe(self, scores: Result) -> str:
        summary = "  accuracy {accuracy:.4f}  balanced {balanced_accuracy:.4f}  F1 {f1:.4f}"
        if "calibration_error" in scores.values:
            summary += "  calibration error {calibration_error:.4f}"
        classes = class_lines(scores.tables["classes"], "images", ("precision", "recall", "f1", "auc"))
        return "\n".join([summary.format(**scores.values), *classes])

    def report(self, dataset: Dataset, answers: Sequence[Mapping[str, Any]], scores: Result) -> Section:
        wrong = [row for row, correct in enumerate(scores.table["correct"]) if not correct]
        mistakes = []
        for row in sorted(wrong, key=lambda row: -answers[row]["probability"])[:_MISTAKES_SHOWN]:
            caption = "{name} taken for {label} ({probability:.0%})".format(
                name=dataset[row].name, **answers[row]
            )
            with suppress(InputError):  # It has gone since training read it.
                mistakes.append((caption, sfumato.thumbnail(dataset.image(dataset[row]), _THUMBNAIL_SIDE)))
        return Section(
            _NOTE.format(**scores.values),
            {title: scores.tables[title] for title in ("classes", "sureness")},
            scores.plots,
            "The worst mistakes",
            [mistakes] if mistakes else [],
        )

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}


def _label_in(row: Mapping[str, Any]) -> str:
    for column in LABEL_COLUMNS:
        if isinstance(row.get(column), str | int | float):
            return str(row[column])
    raise InputError("every prediction needs a value in each of the columns 'file' and 'label'")
