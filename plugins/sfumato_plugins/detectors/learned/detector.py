"""The learned-edges detector."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Detector, Image, InputError, TrainableDetector, about
from sfumato.datasets import Example
from sfumato_plugins.detectors.learned.classifiers import (
    Activation,
    Forest,
    Link,
    Logistic,
    Network,
    Selection,
    SupportVectors,
)
from sfumato_plugins.detectors.learned.predictors import (
    NAMES,
    Predictors,
    Samples,
    best_percent,
    cut_at,
    window_maxima,
)
from sfumato_plugins.steps.filters import Blur

Classifier = Logistic | Network | Forest | SupportVectors
CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic": Logistic,
    "network": Network,
    "forest": Forest,
    "svm": SupportVectors,
}
_IMAGES_THAT_CHOOSE_THE_PERCENT = 30


class LearnedEdges(TrainableDetector):
    """Segments run any distance, so there is no halo and no ONNX form."""

    colour = True
    shipped = Path(__file__).with_name("learned-edges.npz")
    adjustable = ("output", "smoothing", "percent")

    detector: Annotated[str, about("The detector to start from: a name or a file.")] = "sobel"
    detector_settings: Annotated[dict[str, Any], about("Its parameters.")] = msgspec.field(
        default_factory=dict
    )
    output: Annotated[
        Literal["soft", "top"], about("soft is the chance of an edge; top is the paper's binary map.")
    ] = "soft"
    smoothing: Annotated[float, about("soft: deviation of a Gaussian blur, in pixels.", ge=0, le=100)] = 1.0
    percent: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=100)] | None,
        about("top: the share of pixels to keep. Default: the best on the training images."),
    ] = None
    classifier: Annotated[Literal["network", "logistic", "forest", "svm"], about("What learns.")] = "network"
    pixels: Annotated[int, about("How many are drawn to learn from.", ge=100, le=20_000_000)] = 300_000
    people: Annotated[int, about("How many must draw within a pixel of an edge, if so many drew.", ge=1)] = 2
    segment_blur: Annotated[float, about("Blur of the map before its ridges are found.", ge=0, le=100)] = 1.0
    segment_share: Annotated[float, about("The most of an image that its segments cover.", gt=0, le=1)] = 0.1
    link: Annotated[Link, about("logistic: from the weighted sum to a chance.")] = "logit"
    selection: Annotated[Selection, about("logistic, network: how predictors are chosen.")] = "stepwise"
    p_value: Annotated[float, about("logistic, network: for a predictor to enter or stay.", gt=0, le=1)] = (
        1e-14
    )
    units: Annotated[int, about("network: in the hidden layer.", ge=1, le=256)] = 5
    activation: Annotated[Activation, about("network: of the hidden layer.")] = "arctan"
    trees: Annotated[int, about("forest: how many.", ge=1, le=10_000)] = 100
    tried: Annotated[int, about("forest: predictors tried at each split.", ge=1, le=len(NAMES))] = 6
    leaf: Annotated[int, about("forest: the fewest pixels in a leaf.", ge=1)] = 100
    depth: Annotated[int, about("forest: the most splits above a leaf.", ge=1)] = 50
    centres: Annotated[int, about("svm: of its Gaussian kernel; 0 is the linear kernel.", ge=0, le=4096)] = (
        128
    )

    def prepare(self) -> None:
        self.starting_detector  # noqa: B018
        if self.is_trained:
            self._classifier  # noqa: B018

    @cached_property
    def starting_detector(self) -> Detector:
        name = self.detector
        if self.is_trained and "starting_file" in self.learned:
            name = str(Path(self._folder.name, "start").with_suffix(Path(name).suffix))
            Path(name).write_bytes(self.learned["starting_file"].tobytes())
        return self.inner_detector(name, **self.detector_settings)

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="sfumato-")

    @cached_property
    def _classifier(self) -> Classifier:
        kind = CLASSIFIERS[self.classifier]
        try:
            classifier = kind(*(self.learned[name] for name in kind._fields))
            sound = not isinstance(classifier, Forest) or classifier.is_sound()
            sound = sound and 0 < float(self.learned["percent"]) <= 100
            if sound and np.isfinite(classifier.scores(np.zeros((len(NAMES), 2), np.float32))).all():
                return classifier
        except (LookupError, ValueError, TypeError):
            pass
        raise InputError(
            f"{self.weights} does not hold a sound {self.classifier} for learned-edges; train again"
        )

    def detect_into(self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Any = None) -> None:
        edges = self.predictors(image, threads).scored(self._classifier.scores, threads)
        if self.output == "top":
            edges = (edges > cut_at(edges, self.percent or float(self.learned["percent"]))).astype(np.float32)
        else:
            edges = Blur(sigma=self.smoothing).apply(edges, threads=threads)
        out[...] = sfumato.to_uint8(edges) if out.dtype == np.uint8 else edges

    def predictors(self, image: Image, threads: int = 1) -> Predictors:
        image = sfumato.images.full_range(image)
        grey = sfumato.to_grey(image)
        start = self.starting_detector
        edges = self.engine.detect(image if start.colour else grey, start, threads=threads)
        return Predictors(sfumato.to_float(grey), edges, self.segment_blur, self.segment_share)

    def fit(self, examples: Sequence[Example], seed: int) -> Mapping[str, NDArray[Any]]:
        if self.classifier in ("forest", "svm"):
            sfumato.require("sklearn", "train", f"The classifier {self.classifier}")
        classifier = self.classifier_for(*self.sample(examples, seed), seed)
        some = examples[:: -(-len(examples) // _IMAGES_THAT_CHOOSE_THE_PERCENT)]
        percent = best_percent(
            (self.predictors(e.image).scored(classifier.scores), e.boundaries) for e in some
        )
        learned = {**classifier._asdict(), "percent": np.array(percent)}
        if self.engine.names_a_file(self.detector):
            learned["starting_file"] = np.fromfile(self.detector, np.uint8)
        return learned

    def sample(self, examples: Sequence[Example], seed: int) -> tuple[Samples, NDArray[np.bool_]]:
        """The predictors and labels of pixels drawn at random, equally many from each image."""
        rng, each = np.random.default_rng(seed), -(-self.pixels // len(examples))
        samples, labels = [], []
        for _, image, boundaries in examples:
            votes = window_maxima(boundaries).sum(axis=0, dtype=np.uint16)
            agreed = votes >= min(self.people, len(boundaries))
            pixels = np.sort(rng.choice(agreed.size, min(each, agreed.size), replace=False))
            samples.append(self.predictors(image).at(pixels))
            labels.append(agreed.ravel()[pixels])
        return np.hstack(samples), np.concatenate(labels)

    def classifier_for(self, samples: Samples, labels: NDArray[np.bool_], seed: int) -> Classifier:
        if min(np.count_nonzero(labels), np.count_nonzero(~labels)) < 10:
            raise InputError(
                f"{np.count_nonzero(labels)} of the {len(labels):,} pixels drawn are on boundaries, too "
                "few to learn from; check the truth, raise pixels or lower people"
            )
        if self.classifier == "forest":
            return Forest.fit(samples, labels, self.trees, self.tried, self.leaf, self.depth, seed)
        if self.classifier == "svm":
            return SupportVectors.fit(samples, labels, self.centres, seed)
        logistic = Logistic.fit(samples, labels, self.link, self.selection, self.p_value)
        if self.classifier == "logistic":
            return logistic
        return Network.fit(samples, labels, logistic.wald > 0, self.units, self.activation, seed)
