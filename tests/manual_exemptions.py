"""The examples of the manual that the tests do not run exactly as they stand, and why.

Each pattern is searched for in "PAGE.md LANGUAGE: TEXT". Apart from these, the default classifier and
segmenter are replaced by networks of one layer, since the real ones download weights and train for minutes.
"""

# Python is still compiled, and a sfumato command's options are still parsed.
NOT_RUN = {
    r"^plugin-author\.md": "tests/engine/kit/test_scaffold.py follows it in an environment of its own",
    r"sh: (pip (install|wheel)|sudo apt )": "it installs",
    r"sh: (make|pytest) ": "it runs the demo, the tests or a benchmark",
    r"sh: sfumato design": "it serves until it is stopped; tests/engine/designer drives it",
    r"sh: dask |--scheduler|LocalCluster": "it needs a cluster; test_cluster.py starts one",
    r"^plugins\.md toml": "a part of a package; test_scaffold.py installs whole ones",
    r"^training\.md text: photos/": "a layout of folders",
    r"^microcontroller\.md (c|make|none):": "test_export_c.py builds these files and runs them under qemu",
    r"^c\.md c:": "declarations; test_export_c.py calls such functions",
    r"^architecture\.md none": "a picture",
    r"^runtimes\.md (cpp|sh: g\+\+)": "classify.cpp, which 'make test-runtimes' builds and runs",
    r"^runtimes\.md .*\.tflite": "it needs the converter's environment; 'make test-runtimes' has one",
    r"^embedding\.md js": "a part of classify.mjs, which test_embedding_examples.py runs",
}

# These run until they first need TensorFlow or a download, so names, parameters and paths are checked.
# A graph is checked by a dry run.
REHEARSED = {
    r"^(?!embedder).* sh: sfumato train (?!.*\.npz)": "long training",
    r"sh: sfumato search": "long training",
    r"sh: sfumato run (cross-validate|edge-study|train-edge-net|filter-|fuzzy-layer)": "long training",
    r"sh: sfumato run (learned-edges|noise)-study": "hundreds of fits or benchmarks",
    r"yaml: .*use: (fit-segmenter|train,)": "long training",
}

# What is replaced, by what, and why.
SHORTENED = {
    r"^edge-net\.md sh: .*teacher=": ("teacher=teacher.onnx", "teacher=edge-net", "it was not trained"),
    r"^plugins\.md sh: .*KIND": ("KIND", "detector", "a placeholder"),
    r"^plugins\.md sh: .*(show|check) NAME": ("NAME", "sobel", "a placeholder"),
    r"^plugins\.md python: @sfumato.parametrize": ('"outline", {"reach": 3}', '"sobel"', "not installed"),
    r"python: .*sfumato\.search\(": (
        "max_ms=",
        "trials=2, trial_images=32, budget=32, size=8, max_ms=",
        "time",
    ),
    r"sh: sfumato run tune-detector": ("--set", "--set budget=4 --set", "time"),
    r"^tuning\.md .*budget": ("20", "3", "time"),
    r"sh: .*--model hfcm": ("-o", "--set pixels=300 -o", "time"),
    r"^graphs\.md yaml: presets": (
        "presets",
        "params: {epochs: 1, folds: 2}\nsteps: {a: {use: read-images, with: {path: photos}}}\npresets",
        "a part of a graph",
    ),
    r"^evaluation\.md python: .*evaluate_edges": (
        "(maps, boundaries)",
        "([sfumato.detect(image)], [[sfumato.detect(image, 'canny') > 0]])",
        "placeholders",
    ),
}
