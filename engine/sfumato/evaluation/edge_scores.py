"""The scores of edge maps, one by one and together."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, UsageError
from sfumato.evaluation.curves import Curve, Values, f_measure
from sfumato.evaluation.matching import Agreement
from sfumato.tables import Result, Table

_AVERAGED = ("tolerance_f_min", "tolerance_f", "tolerance_f_max", "pratt", "mse")


class ImageScore(NamedTuple):
    name: str
    thresholds: Values
    counts: NDArray[np.int64]
    """Recalled, true, matched and predicted pixels, at each threshold."""
    agreement: Agreement
    """Of a binary map as it is, and of any other as thinned at its own best threshold."""
    mse: float
    """Between the map as it is and each person's boundaries, on a scale of 0..1."""

    def row(self) -> dict[str, Any]:
        tolerance_f = self.agreement.tolerance_f
        return {
            "image": self.name,
            **Curve.of(self.thresholds, self.counts).best()._asdict(),
            "tolerance_f_min": float(tolerance_f.min()),
            "tolerance_f": float(tolerance_f.mean()),
            "tolerance_f_max": float(tolerance_f.max()),
            "pratt": float(self.agreement.pratt.mean()),
            "mse": float(self.mse),
            "psnr": _psnr(self.mse),
        }


class EdgeScores(Result):
    """``ods`` is F at the best common threshold, ``ois`` at each image's own; ``ap`` is average precision.

    >>> line = np.eye(40, dtype=bool)
    >>> scores = sfumato.evaluate_edges([line], [line], nms=False)
    >>> scores.ods, scores.ois
    (1.0, 1.0)
    """

    def __init__(self, images: Iterable[ImageScore], passed_over: int = 0) -> None:
        scores = list(images)
        if not scores:
            raise InputError("there are no edge maps to score")
        thresholds = scores[0].thresholds
        if any(len(score.thresholds) != len(thresholds) for score in scores):
            raise UsageError("these maps were scored at different numbers of thresholds")
        self.has_truth = any(score.counts[1].any() for score in scores)
        self.images = Table(score.row() for score in scores)
        """A row for each image."""
        self.curve = Curve.of(thresholds, np.sum([score.counts for score in scores], axis=0))
        self.best = self.curve.best()
        at_own_best = np.sum([score.counts[:, [best_index(score.counts)]] for score in scores], axis=0)
        self.ods = self.best.f
        self.ois = float(Curve.of(thresholds[:1], at_own_best).f[0])
        self.ap = self.curve.average_precision()
        plots: dict[str, Any] = {"precision and recall": partial(draw_curves, {"": self.points})}
        values = self.summary | {"passed_over": passed_over}
        super().__init__(self.images, values, tables={"curve": self.points}, plots=plots)

    def __repr__(self) -> str:
        return f"<ODS {self.ods:.4f}, OIS {self.ois:.4f}, AP {self.ap:.4f} on {len(self.images)} images>"

    @property
    def summary(self) -> dict[str, Any]:
        """The threshold, recall and precision are those of ODS. The rest are means over the images."""
        means = {column: float(np.mean(self.images[column])) for column in _AVERAGED}
        threshold, recall, precision, _ = self.best
        return (
            {"images": len(self.images), "ods": self.ods, "ois": self.ois, "ap": self.ap}
            | {"threshold": threshold, "recall": recall, "precision": precision}
            | means
            | {"psnr": _psnr(means["mse"])}
        )

    @property
    def points(self) -> Table:
        """The curve, with a row for each threshold."""
        rows = np.column_stack([*self.curve, self.curve.f]).tolist()
        return Table(dict(zip(("threshold", "recall", "precision", "f"), row, strict=True)) for row in rows)


def best_index(counts: NDArray[np.int64]) -> int:
    """The highest of the thresholds at which F is best."""
    f = Curve.of(np.empty(0), counts).f
    return len(f) - 1 - int(np.argmax(f[::-1]))


def draw_curves(curves: Mapping[str, Table], axes: Any) -> None:
    """Draw named tables of threshold, recall and precision on a matplotlib ``Axes``, best first.

    >>> from matplotlib.figure import Figure
    >>> curve = Table([{"threshold": 0.5, "recall": 0.8, "precision": 0.6}])
    >>> draw_curves({"mine": curve}, Figure().subplots())
    """
    grid = np.linspace(0.01, 1, 100)
    equal_f = axes.contour(grid, grid, f_measure(grid, grid[:, None]), np.arange(1, 10) / 10, colors="0.85")
    equal_f.set_linewidth(0.7)
    drawn = [
        (name, Curve(*(np.array(table[column]) for column in ("threshold", "recall", "precision"))))
        for name, table in curves.items()
    ]
    for rank, (name, curve) in enumerate(sorted(drawn, key=lambda item: -item[1].best().f)):
        best, found = curve.best(), curve.recall > 0
        style = {"color": f"C{rank % 10}", "linestyle": ("-", "--", ":")[rank // 10 % 3]}
        axes.plot(curve.recall[found], curve.precision[found], label=f"{best.f:.3f}  {name}", **style)
        axes.plot(best.recall, best.precision, "o", color=style["color"], markersize=4)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1))
    axes.legend(title="ODS", loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)


def _psnr(mse: float) -> float:
    return -10 * math.log10(mse) if mse else math.inf
