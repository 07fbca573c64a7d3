"""Exporting a detector as C."""

from pathlib import Path

import numpy as np

from sfumato.contracts.detector import Detector
from sfumato.detection.c_frames import PROTOTYPE
from sfumato.detection.formula_detector import FormulaDetector
from sfumato.detection.fuzzy_detector import FuzzyDetector
from sfumato.errors import PluginError, UsageError
from sfumato.runtime.c_files import CFiles, name_for

_ABOUT = """\
Writes the edge map of `grey` to `edges`, from 0 for no edge to 255 for a full one.
Both hold `height` rows of `width` bytes with no padding, and they must not overlap."""
_TRIAL = """static uint8_t grey[{width} * {height}], edges[sizeof grey];
    while (fread(grey, sizeof grey, 1, given)) {{
        {name}_detect(grey, edges, {width}, {height});
        fwrite(edges, sizeof edges, 1, found);
    }}"""
# Wider than a strip.
_HEIGHT, _WIDTH = 9, 300


def no_c_form(title: str) -> UsageError:
    return UsageError(
        f"{title} has no C form, which is for one map from a formula or rules on a pixel's grey neighbours; "
        "export it as .onnx"
    )


def export_c(detector: Detector, title: str, path: Path) -> Path:
    name = name_for(path, detector.parameters)
    settings = [f"{key}: {value}" for key, value in detector.parameters.items() if key != "rules"]
    if isinstance(detector, FuzzyDetector) and detector.on_grey:
        settings.append(f"\n{detector.system.text}")
    elif not isinstance(detector, FormulaDetector):
        raise no_c_form(title)
    noise = np.random.default_rng(0).integers(0, 256, (_HEIGHT, _WIDTH), np.uint8)
    # Strong, faint and no contrast; and a slope, whose least gradient is above 0.
    slope = np.add.outer(np.arange(_HEIGHT) * 10, np.arange(_WIDTH) % 2 * 90).astype(np.uint8)
    frames = np.stack([noise, noise // 4, noise // 64, np.full_like(noise, 200), slope])

    def check(written: bytes) -> None:
        expected = [detector.engine.detect(frame, detector, dtype=np.uint8) for frame in frames]
        difference = np.abs(np.frombuffer(written, np.uint8) - np.ravel(expected).astype(int)).max()
        if difference > 1:
            raise PluginError(
                f"the C form of {title} differs from its source by {difference} levels; nothing was written"
            )

    files = CFiles(
        name, _ABOUT, "\n".join([title, *settings]), PROTOTYPE.format(name=name), detector.to_c(name)
    )
    files.write(path, _TRIAL.format(name=name, width=_WIDTH, height=_HEIGHT), frames.tobytes(), check)
    return path
