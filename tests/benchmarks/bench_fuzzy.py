"""Rule bases over arrays and pixels, against pyfuzzylite and scikit-fuzzy."""

import tempfile
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path

import fuzzylite as fl
import numpy as np
import onnxruntime
import skfuzzy
from skfuzzy import control

import sfumato
from benchmarks.measuring import data_folder, print_table, side_by_side
from benchmarks.photographs import mosaics

ROWS = 50_000
FOLDER = data_folder() / "fuzzy-systems"
TIPPER = "mamdani/matlab/tipper"
CASES = [
    (TIPPER, {}),
    ("mamdani/matlab/mam22", {}),
    ("mamdani/SimpleDimmer", {}),
    ("mamdani/octave/investment_portfolio", {}),
    ("mamdani/AllTerms", {}),
    (TIPPER, {"implication: Minimum": "implication: AlgebraicProduct"}),
    (TIPPER, {"aggregation: Maximum": "aggregation: AlgebraicSum"}),
    (TIPPER, {"Centroid": "MeanOfMaximum"}),
    (TIPPER, {"Centroid": "Bisector"}),
    ("takagi-sugeno/matlab/tippersg", {}),
    ("takagi-sugeno/octave/heart_disease_risk", {}),
    ("tsukamoto/tsukamoto", {}),
]


def run_fuzzylite(engine, rows):
    for name, values in rows.items():
        engine.input_variable(name).value = values
    engine.process()
    return np.array([output.value for output in engine.output_variables])


def against_fuzzylite(name, changes, scratch):
    text = (FOLDER / "fuzzylite" / f"{name}.fll").read_text()
    for old, new in changes.items():
        text = text.replace(old, new)
    (scratch / "s.fll").write_text(text)
    system, peer = sfumato.FuzzySystem.load(scratch / "s.fll"), fl.FllImporter().from_string(text)
    system.export(scratch / "s.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(scratch / "s.onnx", options)
    rng = np.random.default_rng(0)
    rows = {variable.name: rng.uniform(*variable.range, ROWS) for variable in system.inputs}
    contenders = {
        "peer": partial(run_fuzzylite, peer),
        "ours": partial(system.evaluate, threads=1),
        "onnx": partial(session.run, None),
    }
    times = {key: seconds / ROWS * 1e9 for key, seconds in side_by_side(contenders, [rows], rounds=3).items()}

    # The truth is pyfuzzylite's own answer at a far finer resolution.
    few = {key: values[:200] for key, values in rows.items()}
    answers = run_fuzzylite(peer, few), np.array(list(system.evaluate(few).values()))
    for output in peer.output_variables:
        output.defuzzifier.resolution = 50_000
    truth, spans = (
        run_fuzzylite(peer, few),
        np.array([[output.maximum - output.minimum] for output in peer.output_variables]),
    )
    errors = [f"{np.nanmax(abs(answer - truth) / spans):.0e}" for answer in answers]
    label = " ".join([Path(name).name, *(f"({new})" for new in changes.values())])
    speeds = [f"{times['peer']:,.0f}", f"{times['ours']:,.0f}", f"{times['peer'] / times['ours']:.1f}x"]
    return [label, *speeds, *errors, f"{times['onnx']:,.0f}"]


def one_call_and_memory():
    system = sfumato.FuzzySystem.load(FOLDER / "fuzzylite" / f"{TIPPER}.fll")
    variables = {}
    for variable in (*system.inputs, *system.outputs):
        kind = control.Antecedent if variable in system.inputs else control.Consequent
        peer = variables[variable.name] = kind(np.linspace(*variable.range, 101), variable.name)
        for term in variable.terms:
            numbers = term.expression.arguments
            shape = {"gaussian": skfuzzy.gaussmf, "triangle": skfuzzy.trimf, "trapezoid": skfuzzy.trapmf}
            peer[term.name] = shape[term.expression.function](
                peer.universe, *(numbers if len(numbers) == 2 else [numbers])
            )
    service, food, tip = variables.values()
    rules = [
        control.Rule(service["poor"] | food["rancid"], tip["cheap"]),
        control.Rule(service["good"], tip["average"]),
        control.Rule(service["excellent"] | food["delicious"], tip["generous"]),
    ]
    simulation = control.ControlSystemSimulation(control.ControlSystem(rules), cache=False)

    def with_skfuzzy(row):
        simulation.inputs(row)
        simulation.compute()
        return simulation.output["tip"]

    rows = [{"service": a, "food": b} for a, b in np.random.default_rng(0).uniform(0, 10, (100, 2)).tolist()]
    assert abs(with_skfuzzy(rows[0]) - system.evaluate(rows[0])["tip"]) < 0.1
    times = side_by_side({"peer": with_skfuzzy, "ours": system.evaluate}, rows)
    fine = replace(system, outputs=(replace(system.outputs[0], aggregation="einstein_sum", resolution=2000),))
    many = {"service": np.linspace(0, 10, 10 * ROWS), "food": 5}
    fine.evaluate(rows[0])
    tracemalloc.start()
    fine.evaluate(many)
    peak = tracemalloc.get_traced_memory()[1] / (10 * ROWS)
    tracemalloc.stop()
    print_table(
        ["One call of the tipper", "scikit-fuzzy", "Sfumato", "Multiple", "Bytes a row at resolution 2,000"],
        [
            [
                "µs",
                *(f"{t * 1e6:,.1f}" for t in times.values()),
                f"{times['peer'] / times['ours']:.0f}x",
                f"{peak:.0f}",
            ]
        ],
    )


def as_detectors():
    detectors = {
        "fuzzy-sobel": ("fuzzy-sobel", {}),
        "edgeDetection.fis": (FOLDER / "edge-detection/edgeDetection.fis", {}),
        "the tipper on Sobel": (FOLDER / "fuzzylite" / f"{TIPPER}.fll", {"features": "sobel_x,sobel_y"}),
        "the same, adapting": (
            FOLDER / "fuzzylite" / f"{TIPPER}.fll",
            {"features": "sobel_x,sobel_y", "adapt": True},
        ),
        "fuzzy-sobel-type2": ("fuzzy-sobel-type2", {}),
        "the same, Karnik-Mendel": ("fuzzy-sobel-type2", {"reduction": "karnik_mendel"}),
        "fuzzy-mg-type2": ("fuzzy-mg-type2", {}),
        "horizontal.fis": (FOLDER / "edge-detection/horizontal.fis", {}),
    }
    contenders = {
        label: partial(sfumato.detect, detector=source, dtype="uint8", threads=1, **parameters)
        for label, (source, parameters) in detectors.items()
    }
    times = side_by_side(contenders, list(mosaics(1920, 1080, 3)), rounds=5)
    rows = [
        [label, f"{t / 1920 / 1080 * 1e9:.2f}", f"{t / times['fuzzy-sobel']:.2f}"]
        for label, t in times.items()
    ]
    print_table(["1080p, uint8", "ns a pixel", "Time against fuzzy-sobel"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        print_table(
            ["ns a row", "pyfuzzylite", "Sfumato", "Multiple", "Their error", "Our error", "ONNX Runtime"],
            [against_fuzzylite(name, changes, Path(scratch)) for name, changes in CASES],
        )
    one_call_and_memory()
    as_detectors()
