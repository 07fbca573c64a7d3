"""The fuzzy-layer paper's ablation: the template network with each placement of the layers."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import PIL.Image
import PIL.ImageOps

import sfumato
from sfumato import Images, InputPath, OutputPath, Result, Step, Table, about
from sfumato_plugins.steps.geometry import Resize
from sfumato_plugins.steps.segmenting import FitSegmenter
from sfumato_plugins.steps.significance import corrected_t
from sfumato_plugins.steps.splitting import Split
from sfumato_plugins.steps.tables import check_name, saved
from sfumato_plugins.tasks.segment import Classes

_OPERATORS = ("max", "min", "mean", "soft max", "soft min", "random")
_LOSSY = ("JPEG", "WEBP")
_PICTURE = "fused maps"


class FitTemplate(Step):
    """fit-segmenter for one form of the template network on one fold, with a picture of its fused maps."""

    exclusive = True
    resumes = True
    provides = FitSegmenter.provides

    data: Annotated[InputPath, about("A folder with images/ beside their masks.")]
    network: Annotated[str, about("none, or a placement and an order, such as deconv-value.")] = "none"
    folds: Annotated[int, about("The images are parted into this many.", ge=2)] = 4
    fold: Annotated[int, about("The one that is held out, from 0.", ge=0)] = 0
    seed: Annotated[int, about("Fixes the first weights and the crops.", ge=0, lt=2**32)] = 0
    side: Annotated[
        int, about("First resize images and masks to this square; 0 does not.", ge=0, le=4096)
    ] = 0
    classes: Classes = None
    settings: Annotated[dict[str, Any], about("Further parameters of the model.")] = msgspec.field(
        default_factory=dict
    )

    def prepare(self) -> None:
        self._fit(self.data)
        self._split()

    def run(self, *, folder: Path) -> Result:
        with tempfile.TemporaryDirectory(prefix="sfumato-") as scratch:
            data = _resized(self.data, self.side, Path(scratch)) if self.side else self.data
            pairs = sfumato.scan_pairs(data, annotators=False).checked()
            held_out = self._split().run(Images.of([pair.image for pair in pairs]))
            result = self._fit(data).run(held_out, folder=folder)
            if (sheet := _sheet(result.files["model"], held_out[0])) is not None:
                sfumato.write_image(path := folder / "fused-maps.jpg", sheet)
                result.files[_PICTURE] = path
        return result

    def _fit(self, data: str) -> FitSegmenter:
        form = dict(zip(("fuzzy", "order"), self.network.split("-", 1), strict=False))
        fixed = {"data": data, "model": "template", "classes": self.classes, "seed": self.seed}
        return self.engine.configure(FitSegmenter, fixed | {"settings": self.settings | form}, self.network)

    def _split(self) -> Split:
        return self.engine.configure(Split, {"part": "test", "folds": self.folds, "fold": self.fold}, "folds")


def _resized(data: str, side: int, folder: Path) -> str:
    for pair in sfumato.scan_pairs(data, annotators=False).checked():
        name = pair.image.relative + ("" if pair.image.page is None else f"-{pair.image.page}")
        image = Resize(width=side, height=side).apply(sfumato.to_uint8(pair.image.read()))
        sfumato.write_image(folder / "images" / f"{name}.png", image)
        # Not read as a picture: a mask's palette and transparency must stay as they are.
        truth = pair.truth[0]
        (path := folder / "masks" / f"{name}{truth.path.suffix}").parent.mkdir(parents=True, exist_ok=True)
        with PIL.Image.open(truth.path) as mask:
            mask.seek(truth.page or 0)
            resized = PIL.ImageOps.exif_transpose(mask).resize((side, side), PIL.Image.Resampling.NEAREST)
            resized.save(
                path, mask.format, **({"quality": 100, "lossless": True} if mask.format in _LOSSY else {})
            )
    return str(folder)


def _sheet(model: Path, image: sfumato.Image) -> sfumato.Image | None:
    """A row for each fuzzy layer. Its maps share one scale, so that they can be compared."""
    cells, side = [], 160
    for layer, maps in sfumato.fused_maps(model, image).items():
        shades = np.clip(maps / (np.percentile(maps, 99) or maps.max() or 1), 0, 1).astype(np.float32)
        cells.append((layer, image))
        for name, plane in zip(_OPERATORS, np.moveaxis(shades, 2, 0), strict=True):
            cells.append((name, Resize(scale=side / max(plane.shape)).apply(plane)))
    return sfumato.contact_sheet(cells, 1 + len(_OPERATORS), side) if cells else None


class SummariseAblation(Step):
    """For each network, the mean and deviation of IoU over test images, and its difference from none.

    It takes fit-template's results from a sweep over network, fold and seed. t is the corrected resampled
    t-test on the paired fits.
    """

    collects = True

    path: Annotated[OutputPath | None, about("A .csv or .json file for the table.")] = None

    def prepare(self) -> None:
        check_name(self.path)

    def run(self, fits: Result, *, folder: Path) -> Result:
        plain = {
            (row["fold"], row["seed"]): row["image_iou"] for row in fits.table if row["network"] == "none"
        }
        images = {at["network"]: rows["iou"] for at, rows in fits.tables["images"].groups(["network"])}
        table, scores = Table(), {}
        for shared, rows in fits.table.groups(["network"]):
            known = scores[shared["network"]] = [iou for iou in images[shared["network"]] if iou is not None]
            paired = [(row["image_iou"], plain.get((row["fold"], row["seed"]))) for row in rows]
            gains = np.array([own - other for own, other in paired if None not in (own, other)])
            table.rows.append(
                {
                    **shared,
                    "fits": len(rows),
                    "image_iou": np.mean(known) if known else None,
                    "deviation": np.std(known, ddof=1) if len(known) > 1 else None,
                    "difference": gains.mean() if len(gains) else None,
                    "t": corrected_t(gains, len(set(rows["fold"]))),
                    "training_seconds": np.mean(rows["training_seconds"]),
                }
            )
        files = saved(table, self.path, folder)
        for number, network in enumerate(scores):
            own = (path for title, path in fits.files.items() if _shows(title, network))
            if picture := next(own, None):
                files[f"{_PICTURE}: {network}"] = Path(shutil.copy(picture, folder / f"maps-{number}.jpg"))

        def draw(axes: Any) -> None:
            axes.boxplot(list(scores.values()), tick_labels=list(scores), showmeans=True)
            axes.tick_params("x", rotation=20)
            axes.set(ylabel="IoU of each test image", ylim=(0, 1))

        return Result(table, files=files, plots={"IoU by network": draw})


def _shows(title: str, network: str) -> bool:
    name, _, point = title.removesuffix("]").partition("[")
    return name == _PICTURE and f"network={network}" in point.split(", ")
