"""Each check catches a plugin that is broken in just that way."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import sfumato
from sfumato import Detector, ImageStep, Optimizer, Result, about


def outcomes(plugin, **settings):
    engine = sfumato.Engine()
    engine.register(plugin, name="subject")
    return {o.check: o for o in sfumato.check_plugin("subject", settings, engine=engine)}


def assert_fails(plugin, check, words):
    outcome = outcomes(plugin)[check]
    assert outcome.status == "failed"
    assert words in f"{outcome.cause} {outcome.fix}"
    assert outcome.fix


def made(base, **members):
    return type(base)("Subject", (base,), members)


def detector(detect=lambda self, image: image, halo=None, **members):
    return made(Detector, detect=detect, halo=property(lambda self: halo), **members)


def step(apply, **members):
    return made(ImageStep, apply=apply, **members)


def with_field(kind, default, **members):
    return detector(__annotations__={"size": kind}, size=default, **members)


def on_a_table(function):
    def run(self, table: sfumato.Table) -> sfumato.Table:
        return function(table)

    return made(sfumato.Step, run=run)


def across(image, reach):
    return abs(np.pad(image, [(0, 0), (reach, 0)], "edge")[:, :-reach] - image)


def in_place(self, image):
    image[0, 0] = 0
    return image


def needs_a_writable_buffer(self, image):
    np.asarray(image)[:0] = 0
    return image


def remembers(self, image):
    return np.minimum(image, self.__dict__.setdefault("first", image.max()))


def shares_scratch(self, image):
    self.__dict__["scratch"] = image
    time.sleep(0.001)
    return self.__dict__["scratch"]


def reuses_its_result(self, image):
    result = self.__dict__.setdefault(repr((image.shape, image.dtype)), np.empty_like(image))
    result[...] = image
    return result


def all_but_a_row(self, image, out, threads=1, statistics=None):
    out[1:] = 0


def floats_only(self, image, out, threads=1, statistics=None):
    out[...] = 0.5


def brightens(self, image):
    return np.minimum(image + 0.04, 1) if image.dtype.kind == "f" else image + np.iinfo(image.dtype).max // 25


class FixedHalo(Detector):
    reach: Annotated[int, about("", ge=1)] = 1
    halo = property(lambda self: 1)

    def detect(self, image):
        return across(image, self.reach)


class ForgetsToMerge(ImageStep):
    halo = property(lambda self: 0)

    def measure(self, tile, region, threads=1):
        return np.array([sfumato.to_float(tile[region]).min()])

    def merge(self, first, second):
        return first

    def apply(self, image, *, statistics):
        return np.clip(sfumato.to_float(image) - statistics[0], 0, 1)


class OutOfLimits(Detector):
    level: Annotated[float, about("", le=1)] = 2


class TakesThreads(Detector):
    threads: int = 1


class Unprovided(sfumato.Step):
    provides = ("level",)

    def run(self, images: sfumato.Images) -> Result:
        return Result(values={"count": len(images)})


BROKEN = [
    ("parameters", OutOfLimits, "level=2"),
    ("parameters", TakesThreads, "keep threads for themselves"),
    ("parameters", with_field(Path, "a.png"), "sfumato.InputPath"),
    ("parameters", with_field(float, None), "Add | None"),
    ("parameters", with_field(int, about("How large.")), "size: Annotated[TYPE"),
    ("parameters", detector(prepare=lambda self: setattr(self, "kernel", 1)), "cached_property"),
    ("signature", made(ImageStep), "must define apply"),
    ("output", detector(lambda self, image: image[1:]), "returned shape"),
    ("output", detector(lambda self, image: image * 255), "must lie in 0..1"),
    ("output", detector(lambda self, image: image / image.max()), "nan"),
    ("output", detector(lambda self, image: image.oops), "(test_checks.py, line"),
    ("output", detector(detect_into=all_but_a_row), "unwritten"),
    ("output", step(lambda self, image: image.astype(int)), "did not return an image"),
    ("dtypes", step(lambda self, image: 255 - image), "from uint8's"),
    ("output", step(lambda self, image: image[:, :, 0]), "grey uint8 image"),
    ("output", made(sfumato.RowStep, row=lambda self, image: 3), "not a dict"),
    (
        "output",
        made(sfumato.Writer, suffix="txt", write=lambda self, file, image: file.write(b"a")),
        "its dot",
    ),
    ("output", made(sfumato.FormulaDetector, formula=lambda self, pixel: pixel(0, 1.5)), "between pixels"),
    ("response", detector(lambda self, image: across(image, 1) > 50), "one value at every pixel"),
    ("sizes", detector(lambda self, image: abs(np.gradient(image)[0])), "on a 1x1"),
    ("layouts", detector(needs_a_writable_buffer), "read-only"),
    ("inputs", detector(in_place), "it wrote to a 67x45 grey float32 image"),
    ("determinism", detector(lambda self, image: np.random.default_rng().random(image.shape)), "second call"),
    ("determinism", detector(remembers), "after another image"),
    ("determinism", step(reuses_its_result), "once the next image is done"),
    ("threads", detector(shares_scratch), "four threads"),
    ("threads", step(lambda self, image, *, threads: image if threads == 1 else image // 2), "threads=3"),
    ("dtypes", step(lambda self, image: image > 128), "uint16"),
    ("dtypes", step(brightens), "grey float32"),
    ("dtypes", detector(detect_into=floats_only), "into a uint8 array"),
    ("tiling", detector(lambda self, image: across(image, 3), halo=2), "halo of 2"),
    ("tiling", detector(lambda self, image: across(image.T, 1).T, halo=0), "halo of 0"),
    ("tiling", detector(lambda self, image: image - image.min(), halo=4), "halo of 4"),
    ("tiling", detector(halo=1.5), "not a count"),
    ("tiling", step(lambda self, image: image[::2], halo=property(lambda self: 0)), "changes the size"),
    ("tiling", ForgetsToMerge, "differs"),
    ("other-values", FixedHalo, "with reach=2"),
    ("other-values", with_field(int, 1, detect=lambda self, i: across(i, self.size), halo=1), "with size=3"),
    ("graph", step(in_place), "read-only"),
    ("onnx", detector(to_onnx=lambda self, graph, rgb: graph.grey(rgb)), "differs from its source"),
    ("onnx", step(lambda self, image: image, to_onnx=lambda self, graph, image: image.grey(graph)), "shape"),
    ("result", Unprovided, "provides 'level'"),
    ("result", made(sfumato.Step, run=lambda self: Result(values={"now": time.time_ns()})), "second run"),
    ("result", on_a_table(lambda table: table.oops), "no attribute 'oops'"),
    ("names", sfumato.Vocabulary(hedges={"very": np.square}), "defined by both"),
    ("degrees", sfumato.Vocabulary(shapes={"tall": lambda x, top: x + top}), "'tall'"),
    ("compiles", sfumato.Vocabulary(operators={"plain": lambda a, b: a if a < b else b}), "'plain'"),
    (
        "compiles",
        sfumato.Vocabulary(features={"slope": sfumato.Feature(lambda p: p(0, 1) - p(0, 0))}),
        "signed",
    ),
]


@pytest.mark.parametrize(("check", "plugin", "words"), BROKEN, ids=[case[0] for case in BROKEN])
def test_a_broken_plugin(check, plugin, words):
    assert_fails(plugin, check, words)


def grey_only(self, image):
    if image.ndim == 3:
        raise sfumato.InputError("it needs grey")
    return image


@pytest.mark.parametrize(
    "plugin",
    [
        step(grey_only, halo=property(lambda self: 0)),
        with_field(int, 1, detect=lambda self, image: image * [0, 1][self.size], halo=0),
        on_a_table(lambda table: sfumato.Table([{"rows": len(table), "seconds": time.time_ns()}])),
    ],
)
def test_a_sound_plugin_that_is_narrow_or_timed_gets_every_check(plugin):
    assert {outcome.status for outcome in outcomes(plugin).values()} <= {"passed", "not applicable"}


def test_a_step_that_needs_other_columns_is_not_blamed():
    for needy in (lambda table: table["area"]), (lambda table: table.rows[0]["area"]):
        outcome = outcomes(on_a_table(needy))["result"]
        assert (outcome.status, "'area'" in outcome.cause) == ("not run", True)


def test_parameters_declared_as_in_other_libraries_are_explained():
    with pytest.raises(sfumato.PluginError, match="declare parameters as fields"):
        detector(__init__=lambda self, size=3: None)
    with pytest.raises(sfumato.UsageError, match="size has no type in Subject"):
        detector(size=3).configure({"size": 5})


class Climb:
    """A sound search, of which each test breaks one part."""

    def __init__(self, optimizer, space, budget, seed):
        self.optimizer, self.space, self.budget = optimizer, space, budget
        self.random, self.centre = self.generator(seed), np.full(len(space), 0.5)

    def generator(self, seed):
        return np.random.default_rng(seed)

    def points(self, shares):
        return self.space.from_unit(shares.clip(0, 1))

    def next_centre(self, values):
        return self.shares[np.nan_to_num(values, nan=np.inf).argmin()]

    def ask(self):
        self.shares = self.centre + self.random.normal(0, 0.2, (5, len(self.space)))
        return self.points(self.shares)

    def tell(self, values):
        self.centre = self.next_centre(np.array(values))


def optimizer(**changes):
    search = type("Search", (Climb,), changes)
    return made(Optimizer, start=lambda self, *arguments: search(self, *arguments))


def seeds_everyone(self, seed):
    np.random.seed(seed)  # noqa: NPY002
    return np.random


def on_the_optimizer(self, seed):
    self.optimizer.__dict__["random"] = np.random.default_rng(seed)


SHARED = property(lambda self: self.optimizer.__dict__["random"], lambda self, value: None)


@pytest.mark.parametrize(
    ("check", "changes", "words"),
    [
        ("bounds", {"points": lambda self, shares: self.space.from_unit(shares)}, "does not hold"),
        ("bounds", {"points": lambda self, shares: []}, "no point"),
        ("types", {"points": lambda self, s: np.clip(s, *self.space.bounds)}, "does not hold"),
        ("seed", {"generator": lambda self, seed: np.random.default_rng()}, "other points"),
        ("seed", {"generator": seeds_everyone}, "global generator"),
        ("replay", {"generator": on_the_optimizer, "random": SHARED}, "other points"),
        (
            "failed-trials",
            {"next_centre": lambda self, v: self.shares[np.nanargmin(v)]},
            "every value is NaN",
        ),
        ("budget", {"points": lambda self, s: Climb.points(self, s[: self.budget // 4])}, "budget of 1"),
        ("direction", {"next_centre": lambda self, values: Climb.next_centre(self, -values)}, "are high"),
        ("direction", {"next_centre": lambda self, values: self.shares[values.argmin()]}, "is NaN"),
    ],
)
def test_a_broken_optimizer(check, changes, words):
    assert outcomes(optimizer())[check].status == "passed"
    assert_fails(optimizer(**changes), check, words)


RULES = """
inputs: {x: {range: [0, 1], terms: {low: "ramp(1, 0)", high: "ramp(0, 1)"}}}
outputs: {y: {range: [0, 1], terms: {"off": 0, "on": 1}}}
rules: [if x is low then y is off, if x is high then y is on]
"""


@pytest.mark.parametrize(
    ("check", "text", "words"),
    [
        ("parses", RULES.replace("x is low", "x is lwo"), "did you mean 'low'"),
        (
            "coverage",
            RULES.replace("ramp(1, 0)", "ramp(0.2, 0)").replace("(0, 1)", "(0.4, 1)"),
            "y is nan at x=0.",
        ),
        ("ranges", RULES.replace('"on": 1', '"on": 2'), "outside 0 to 1"),
        ("detector-output", RULES + "detector: {features: [sobel_z]}", "sobel_z"),
        ("recipe", "steps: {a: {use: blurr}}", "did you mean 'blur'"),
    ],
)
def test_a_broken_file(tmp_path, check, text, words):
    (path := tmp_path / "subject.yaml").write_text(text)
    assert_fails(path, check, words)


def test_a_word_or_a_rule_base_whose_onnx_form_is_wrong(tmp_path, monkeypatch):
    from sfumato.fuzzy import exporting as system

    emit = system.emit
    monkeypatch.setattr(system, "emit", lambda graph, *rest: [graph.op("Neg", t) for t in emit(graph, *rest)])
    (path := tmp_path / "subject.yaml").write_text(RULES)
    for plugin in path, sfumato.Vocabulary(hedges={"hardly": np.square}):
        assert_fails(plugin, "export", "differs from its source")


def model(layers, base=sfumato.Model, **members):
    def build(self, input_shape, classes):
        _, keras = sfumato.training.load_tensorflow()
        return keras.Sequential([keras.Input(input_shape), *layers(keras.layers, classes)])

    return made(base, __annotations__={"size": int}, size=8, build=build, **members)


def unseeded(layers, classes):
    def start(shape, dtype):
        return np.random.default_rng().random(shape, np.float32)

    return [layers.Flatten(), layers.Dense(classes, kernel_initializer=start)]


def cut_off(layers, classes):
    import tensorflow as tf

    return [layers.Flatten(), layers.Dense(4), layers.Lambda(tf.stop_gradient), layers.Dense(classes)]


def unconvertible(layers, classes):
    import tensorflow as tf

    return [layers.Lambda(tf.math.bessel_i0e), layers.Flatten(), layers.Dense(classes)]


WIDE = model(lambda L, n: [L.Conv2D(n, 5, padding="same")], sfumato.DenseModel, halo=property(lambda self: 1))


@pytest.mark.parametrize(
    ("check", "plugin", "words"),
    [
        ("builds", model(lambda L, n: [L.Flatten(), L.Dense(3)]), "not 4 logits"),
        ("determinism", model(unseeded), "two builds differ"),
        ("logits", model(lambda L, n: [L.Flatten(), L.Dense(n, "softmax")]), "gives probabilities"),
        ("logits", model(cut_off), "no gradient"),
        ("export", model(unconvertible), "cannot be exported"),
        ("tiling", WIDE, "halo of 1"),
    ],
)
def test_a_broken_model(check, plugin, words):
    assert_fails(plugin, check, words)


def test_a_missing_extra_is_said_and_is_no_pass(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    result = cli("plugins", "check", "blur", "--set", "sigma=2", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["counts"]["not run"], report["counts"]["passed"]) == (0, 1, 13)
    assert "To add [cpu], run: " in report["checks"][-1]["cause"]
    assert cli("plugins", "check", "blur").stdout.endswith("blur: 13 passed, 1 not run.\n")


def test_the_command_exits_with_1_on_a_failure_and_2_on_a_wrong_call(cli, monkeypatch):
    class Hooks:
        @sfumato.hookimpl
        def sfumato_detectors(self):
            return [sfumato.Plugin("fixed", FixedHalo), sfumato.Plugin("future", FixedHalo, contract=2)]

    (engine := sfumato.Engine()).register(Hooks())
    monkeypatch.setattr("sfumato.kit.checks.running.default_engine", lambda: engine)
    for name, words in ("fixed", "Fix: Make the code and halo"), ("future", "contract 2"):
        result = cli("plugins", "check", name)
        assert (result.exit_code, words in result.stdout) == (1, True)
        assert not json.loads(cli("plugins", "check", name, "--json").stdout)["ok"]
    for arguments in ["fixd"], ["fixed", "--set", "reach=0"], ["fixed", "--set", "raech=1"]:
        assert cli("plugins", "check", *arguments).exit_code == 2


def test_pytest_gets_the_same_checks_and_outcomes():
    (engine := sfumato.Engine()).register(FixedHalo)
    tests = {p.id: p.values[0] for p in sfumato.parametrize_with_checks("fixed-halo", engine=engine).args[1]}
    assert list(tests) == list(outcomes(FixedHalo))
    tests["tiling"]()
    with pytest.raises(pytest.fail.Exception, match="reach=2\nFix: "):
        tests["other-values"]()
    with pytest.raises(pytest.skip.Exception, match="not applicable"):
        tests["onnx"]()


def test_one_fault_is_reported_once():
    found = outcomes(detector(lambda self, image: image[1:]))
    assert [name for name, outcome in found.items() if outcome.status == "failed"] == ["output"]
    assert found["tiling"].cause == "the check 'output' must pass first"


def test_a_detector_that_is_yet_to_be_trained_is_fitted_first():
    def trainable(random):
        return made(
            sfumato.TrainableDetector,
            fit=lambda self, examples, seed: {"level": random(seed).random(1)},
            detect=lambda self, image: image * self.learned["level"],
        )

    found = outcomes(trainable(np.random.default_rng))
    assert {found[name].status for name in ("fit", "output", "graph")} == {"passed"}
    assert_fails(trainable(lambda seed: np.random.default_rng()), "fit", "learns something else")
