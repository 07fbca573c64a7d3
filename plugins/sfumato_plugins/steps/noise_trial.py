"""One detector under one noise: a point of the recipe noise-study."""

import time
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

import sfumato
from sfumato import Detector, EdgeBenchmark, EdgeScores, InputError, InputPath, Result, Step, about
from sfumato.datasets import Pair, read_boundaries

# Each kind's parameter, and its value at a level of 1.
_LEVELS = {"salt-and-pepper": ("density", 0.01), "gaussian-noise": ("sigma", 1), "speckle": ("sigma", 0.01)}


class NoiseTrial(Step):
    """One row: ods, ois, ap; mse and psnr of the map against the boundaries; edge_pixels; milliseconds.

    The last two are means for an image: the thinned pixels at the threshold of ODS, and the processor time
    of denoising and detection on one thread.
    """

    data: Annotated[
        InputPath,
        about("images/ beside their boundaries. Of splits, val is used, or else test.", examples=["data"]),
    ]
    images: Annotated[int, about("The most to use, spread evenly over the set.", ge=1)] = 100
    noise: Annotated[
        Literal["salt-and-pepper", "gaussian-noise", "speckle"],
        about("The step that adds it.", examples=["speckle"]),
    ]
    level: Annotated[
        float,
        about(
            "Percent of samples hit; deviation in grey levels; deviation in percent.",
            ge=0,
            le=100,
            examples=[10],
        ),
    ]
    per_channel: Annotated[bool, about("Draw for each channel by itself, not once for a pixel.")] = True
    denoise: Annotated[bool, about("Run the step denoise before the detector.")] = False
    detector: Annotated[str, about("A name or a file.", examples=["sobel"])]
    settings: Annotated[dict[str, Any], about("Its parameters.")] = msgspec.field(default_factory=dict)
    thresholds: Annotated[int, about("Of the benchmark.", ge=1, le=999)] = 99
    seed: Annotated[int, about("Of the noise.", ge=0)] = 0

    def prepare(self) -> None:
        self._detector  # noqa: B018

    @cached_property
    def _detector(self) -> Detector:
        return self.engine.detector(self.detector, **self.settings)

    def run(self) -> Result:
        parameter, unit = _LEVELS[self.noise]
        noise: dict[str, Any] = {
            parameter: self.level * unit,
            "per_channel": self.per_channel,
            "seed": self.seed,
        }
        benchmark, scores, seconds = EdgeBenchmark(thresholds=self.thresholds, polarity="bright"), [], []
        for pair in self._pairs():
            image = self.engine.apply(pair.image.read(), self.noise, threads=1, **noise)
            start = time.thread_time()
            image = self.engine.apply(image, "denoise", threads=1) if self.denoise else image
            edges = self.engine.detect(image, self._detector, threads=1)
            seconds.append(time.thread_time() - start)
            scores.append(benchmark.score(edges, read_boundaries(pair.truth, image.shape), pair.name))
        summary = EdgeScores(scores).summary
        best = np.abs(benchmark.levels - summary["threshold"]).argmin()
        return Result(
            values={name: summary[name] for name in ("images", "ods", "ois", "ap", "mse", "psnr")}
            | {"edge_pixels": round(np.mean([score.counts[-1, best] for score in scores]))}
            # The first image also pays for loading the detector.
            | {"milliseconds": 1e3 * np.mean(seconds[1:] or seconds)}
        )

    def _pairs(self) -> list[Pair]:
        found = sfumato.scan_pairs(self.data).checked()
        for split in ("validation", "test", None):
            if pairs := [pair for pair in found if pair.split == split]:
                count = min(self.images, len(pairs))
                return [pairs[at * len(pairs) // count] for at in range(count)]
        raise InputError(f"{self.data} has only a train split; put the images to score in val")
