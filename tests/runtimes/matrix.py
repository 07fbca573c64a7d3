"""Exported files against other runtimes: python matrix.py ENVIRONMENTS [--quick] [MODEL.onnx...]

A file of fixed size must give ONNX Runtime's answers for the file that it was made from. A file of any size
must give them, or be refused. `make test-runtimes` builds the environments.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import PIL.Image
import skimage.data

import sfumato
from sfumato.runtime.sessions import open_session

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STORED = ROOT / "tests/stored/version-1"
RUNTIMES = {
    "openvino": "OpenVINO",
    "opencv": "OpenCV 5",
    "tract": "tract",
    "web": "onnxruntime-web",
    "litert": "LiteRT",
}
SIZE = (91, 70)
TOLERANCE, INT8_TOLERANCE = 1e-3, 0.05
CONVERT = """
import sys, sfumato
for path in sys.argv[1:]:
    try:
        sfumato.export_fixed(path, path.removesuffix(".onnx") + ".tflite")
    except sfumato.SfumatoError as error:
        print(path, error)
"""


def untrained_files(folder, quick):
    names = (
        ["fuzzy-sobel"]
        if quick
        else ["sobel", "fuzzy-graded", "fuzzy-sobel", "fuzzy-mg", "fuzzy-sobel-type2", "edge-net"]
    )
    files = {name: sfumato.export_detector(name, folder / f"{name}.onnx") for name in names}
    if not quick:
        engine = sfumato.default_engine()
        for name in ("blur", "adaptive-bilateral", "fuzzy-median"):
            chain = [engine.create("step", name), engine.detector("sobel")]
            files[f"{name}, then sobel"] = sfumato.export_chain(chain, folder / f"{name}.onnx")
    files["Tipper"] = folder / "tipper.onnx"
    sfumato.FuzzySystem.load(STORED / "tipper.yaml").export(files["Tipper"])
    return files


def trained_files(folder):
    """A step or two of training on parts of a photograph, so that no layer is left at 0."""
    photograph = skimage.data.astronaut()
    for number in range(12):
        part = photograph[32 * number :, 32 * number :][:64, :64]
        grey = sfumato.to_grey(part)
        pictures = {
            f"classes/{number % 2}": part,
            "masks/images": part,
            "masks/masks": np.pad(np.uint8(255) * (grey > np.median(grey))[16:48, 16:48], 16),
            "lines/images": part,
            "lines/labels": np.uint8(255) * np.eye(64, k=number, dtype=np.uint8),
            "many/images": part,
            "many/masks": grey // 32,
        }
        for place, picture in pictures.items():
            (folder / place).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(picture).save(folder / place / f"{number}.png")
    small = {"size": 32, "epochs": 2, "progress": False}
    classifier = sfumato.train(folder / "classes", "compact", **small)
    dense = {
        "Segmenter": ("masks", "compact-unet", "segment", {}),
        "Segmenter, 8 classes": ("many", "compact-unet", "segment", {"shrink": 2}),
        "Segmenter with fuzzy layers": ("masks", "template", "segment", {}),
        "Object finder": ("masks", "compact-unet", "objects", {}),
        "Edge network with a mirror view": ("lines", "edge-net", "edges", {}),
    }
    files = {
        "Classifier": classifier.export(folder / "classifier.onnx"),
        "Classifier, INT8": classifier.export(folder / "int8.onnx", "int8"),
    }
    for number, (name, (data, model, task, more)) in enumerate(dense.items()):
        trained = sfumato.train(folder / data, model, task=task, **small, **more)
        files[name] = trained.export(folder / f"dense-{number}.onnx")
        if name in ("Segmenter", "Object finder"):
            files[f"{name}, INT8"] = trained.export(folder / f"dense-int8-{number}.onnx", "int8")
    files["edge-net, INT8"] = folder / "edge-net-int8.onnx"
    sfumato.quantize("edge-net", folder / "lines", files["edge-net, INT8"], progress=False)
    return files


def prepare(source, place, size):
    """Write the file that the runtimes get, its inputs, and the answer."""
    rgb = np.asarray(PIL.Image.fromarray(skimage.data.coffee()).resize(SIZE))[np.newaxis]
    session = open_session(Path(source))
    inputs = {given.name: rgb if len(given.shape) > 1 else np.array([3.5]) for given in session.get_inputs()}
    np.save(place.with_suffix(".npy"), session.run(None, inputs)[0])
    if size:
        sfumato.export_fixed(source, place, size if "image" in inputs else (1, 1))
        inputs = {name: x if x.dtype == np.uint8 else x.astype(np.float32) for name, x in inputs.items()}
    else:
        shutil.copy(source, place)
    np.savez(place.with_suffix(".npz"), **inputs)
    return place


def convert(models, python, folder):
    """The converter's Python runs this checkout, whose kernels serve every version."""
    (site := folder / "site").mkdir()
    installed = (
        next(file for file in distribution("sfumato").files if file.name == "METADATA").locate().parent
    )
    shutil.copytree(installed, site / installed.name)
    paths = os.pathsep.join(map(str, [site, ROOT / "engine", ROOT / "plugins", ROOT / "cython"]))
    subprocess.run([python, "-c", CONVERT, *models], env=os.environ | {"PYTHONPATH": paths}, check=True)


def outcome(model, runtime):
    if model is None:
        return "-"
    if (refusal := model.with_suffix(f".{runtime}.txt")).exists():
        if "fixed" in model.name:
            print(f"{model.name} on {runtime}: {refusal.read_text()[:300]}", file=sys.stderr)
        return "no"
    found, expected = np.load(model.with_suffix(f".{runtime}.npy")), np.load(model.with_suffix(".npy"))
    error = np.abs(found - expected).max() if found.shape == expected.shape else np.inf
    rounds = b"QuantizeLinear" in model.read_bytes()
    return "yes" if error <= (INT8_TOLERANCE if rounds else TOLERANCE) else f"WRONG by {error:.2g}"


def main(environments, quick, others, folder):
    files = untrained_files(folder, quick) | ({} if quick else trained_files(folder))
    files |= {Path(path).name: path for path in others}
    # Today's product cannot mend the forms of these, except at a fixed size.
    old = {f"{kind.title()} from 0.1.0": STORED / f"{kind}.onnx" for kind in ("classifier", "segmenter")}
    # The switching median visits only the suspects, so its shapes cannot be fixed.
    fixed = {
        n: prepare(p, folder / f"fixed-{i}.onnx", SIZE)
        for i, (n, p) in enumerate((files | old).items())
        if not n.startswith("fuzzy-median")
    }
    free = {n: prepare(p, folder / f"any-{i}.onnx", None) for i, (n, p) in enumerate(files.items())}
    runtimes = list(RUNTIMES)[:3] if quick else list(RUNTIMES)
    if not quick:
        convert(fixed.values(), environments / "converter/bin/python", folder)
    for runtime in runtimes:
        python = environments / ("converter" if runtime == "litert" else "python") / "bin/python"
        command = [python, HERE / "run_on.py", runtime, *fixed.values(), *free.values()]
        subprocess.run(command, check=True, env=os.environ | {"RUST_BACKTRACE": "0"})
    rows, faults = [["Fixed size / any size", *map(RUNTIMES.get, runtimes)], ["---"] * (1 + len(runtimes))], 0
    for name in files | old:
        rows.append([name])
        for runtime in runtimes:
            words = [
                outcome(kind.get(name), runtime) for kind in (fixed, {} if runtime == "litert" else free)
            ]
            faults += words[0] == "no" or "WRONG" in str(words)
            rows[-1].append(" / ".join(words))
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return 1 if faults else 0


if __name__ == "__main__":
    environments, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        models = [word for word in rest if word != "--quick"]
        sys.exit(main(Path(environments).absolute(), "--quick" in rest, models, Path(scratch)))
