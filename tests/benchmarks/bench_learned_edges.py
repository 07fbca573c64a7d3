"""What learned-edges gains over its starting detector: trained on BSDS500's train, scored on val."""

import time

import sfumato
from benchmarks.bench_choosing import milliseconds
from benchmarks.measuring import data_folder, print_table

TRAININGS = [
    ("sobel", {}),
    ("fuzzy-sobel", {}),
    ("fuzzy-sobel-monotone", {}),
    ("sobel", {"classifier": "logistic"}),
    ("sobel", {"classifier": "svm"}),
    ("sobel", {"classifier": "forest", "pixels": 100_000}),
]


class Stretched(sfumato.Detector):
    """What learned-edges does to Sobel's map apart from learning."""

    def detect(self, image):
        edges = sfumato.detect(image, "sobel")
        return sfumato.apply(edges / edges.max(), "blur", sigma=1)


if __name__ == "__main__":
    pairs = sfumato.scan_pairs(data_folder() / "bsds500").checked()
    images, rows, starts = [pair.image.read() for pair in pairs[-5:]], [], {}

    def add(start, title, detector, seconds=""):
        if start not in starts:
            starts[start] = sfumato.evaluate_detector(start, pairs, "val").ods
        ods, spent = sfumato.evaluate_detector(detector, pairs, "val").ods, milliseconds(detector, images)
        rows.append(
            [f"`{start}`", title, f"{ods:.3f}", f"{ods - starts[start]:+.3f}", seconds, f"{spent:.1f}"]
        )

    for start, settings in TRAININGS:
        began = time.process_time()
        detector = sfumato.train(
            pairs, task="edges", detector=start, validation=0, progress=False, **settings
        ).detector
        title = " ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"
        add(start, title, detector, f"{time.process_time() - began:.0f}")
    for name, value in {"smoothing": 0, "output": "top"}.items():
        add("sobel", f"{name}={value}", sfumato.default_engine().detector("learned-edges", **{name: value}))
    add("sobel", "no learning: stretched and blurred", Stretched())
    print_table(["Start", "Settings", "ODS", "Gain", "Training, s", "ms an image"], rows)
