"""Checks of vocabularies. Each word is tried in a small rule base."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from sfumato.errors import InputError, UsageError
from sfumato.formulas.planes import Band, PlaneProgram, Samples, channels_in, planes_of
from sfumato.fuzzy.binding import on_planes
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Interval, normal
from sfumato.kit.checks.check import CannotRun, Subject, check, demand, sample

_X = np.linspace(0, 1, 101)
_ELEMENTWISE = "Use arithmetic and NumPy's elementwise functions, with np.where in place of if."


@contextmanager
def _naming(word: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        error.add_note(f"in the word {word!r}")
        raise


def _arguments(function: Callable[..., Any]) -> list[tuple[float, ...]]:
    """Guesses at what a shape or an activation takes after its first argument."""
    _, *others = inspect.signature(function).parameters.values()
    count = sum(2 if a.kind == a.VAR_POSITIONAL else a.default is a.empty for a in others)
    rising = tuple(np.linspace(0.25, 0.75, count).tolist())
    return [rising, rising[::-1], tuple(range(1, count + 1)), (1,) * count]


def _degrees(shape: Callable[..., Any]) -> tuple[str, Interval] | None:
    """The first arguments that the shape accepts, as text, and its degrees with them."""
    for arguments in _arguments(shape):
        with suppress(ValueError):
            return ", ".join(map(str, arguments)), Interval.of(shape(_X, *arguments))
    return None


def _system(subject: Subject, term: str = "x", hedge: str = "", **keys: Any) -> FuzzySystem:
    output = {"range": [0, 1], "terms": {"off": 0, "on": 1}} | keys.pop("output", {})
    return FuzzySystem.define(
        subject.engine,
        inputs={"a": {"range": [0, 1], "clamp": True, "terms": {"tried": term, "other": "1 - x / 2"}}},
        outputs={"y": output},
        rules=[f"if a is {hedge} tried and a is other then y is on", "if a is other then y is off"],
        **keys,
    )


def _systems(subject: Subject) -> Iterator[tuple[str, Callable[[], FuzzySystem]]]:
    words, system = subject.plugin, partial(partial, _system, subject)
    for name, shape in words.shapes.items():
        if found := _degrees(shape):
            output = {} if found[1].crisp else {"defuzzifier": "nie_tan"}
            yield name, system(f"{name}({found[0]})", output=output)
    yield from ((name, system(conjunction=name)) for name in words.operators)
    yield from ((name, system(hedge=name)) for name in words.hedges)
    for name, activation in words.activations.items():
        arguments = ", ".join(map(str, _arguments(activation)[-1]))
        yield name, system(activation=f"{name}({arguments})" if arguments else name)
    yield from ((name, partial(_with_defuzzifier, subject, name)) for name in words.defuzzifiers)


def _with_defuzzifier(subject: Subject, name: str) -> FuzzySystem:
    shapes = {"off": "max(1 - 2 * x, 0)", "on": "max(2 * x - 1, 0)"}
    with suppress(InputError, UsageError):  # It may be for values alone.
        return _system(subject, output={"defuzzifier": name, "terms": shapes})
    return _system(subject, output={"defuzzifier": name})


@check("Rename the word: lower case with underscores, and unlike any other vocabulary's.", basic=True)
def names(subject: Subject) -> None:
    """Rule files can use each word, and no other vocabulary has it"""
    for table in fields(subject.plugin):
        for name in getattr(subject.plugin, table.name):
            demand(normal(name).isidentifier(), f"a rule file cannot spell {name!r}")
            subject.engine.vocabulary.find(table.name, name)


@check("Clip the result, as with np.clip(degree, 0, 1), and guard divisions with np.where.")
def degrees(subject: Subject) -> None:
    """Shapes and hedges give degrees in 0..1, and operators give no NaN or negative value"""
    words, untried = subject.plugin, []
    for name, hedge in words.hedges.items():
        with _naming(name):
            _demand_degrees(hedge(_X))
    for name, operator in words.operators.items():
        with _naming(name):
            _demand_degrees(operator(*np.meshgrid(_X, _X)), highest=np.inf)  # A plain sum is allowed.
    for name, shape in words.shapes.items():
        with _naming(name):
            if found := _degrees(shape):
                _demand_degrees(found[1])
            else:
                untried.append(name)
    if untried:
        raise CannotRun(f"no parameters were found for {', '.join(untried)}; the other words passed")


def _demand_degrees(values: Any, highest: float = 1) -> None:
    low, high = np.min(values), np.max(values)
    demand(-1e-9 <= low <= high <= highest + 1e-9, f"it gives {low:.3g} to {high:.3g}")


@check(_ELEMENTWISE, basic=True)
def compiles(subject: Subject) -> None:
    """Each word compiles for the kernels"""
    for name, system in _systems(subject):
        with _naming(name):
            system().evaluate(a=_X)
    for name, feature in subject.plugin.features.items():
        with _naming(name):
            words = replace(subject.engine.vocabulary, features={normal(name): feature})
            formula = on_planes(words, normal(name).replace("_nxn", "_3x3")).formula
            grey = Samples(sample()[..., 0])
            band = Band(dict.fromkeys(channels_in(planes_of(formula)), grey), slice(None))
            low = PlaneProgram(formula).values(band).min()
            demand(feature.signed or low >= 0, f"it falls to {low:.3g}, so it needs abs or signed=True")


@check(_ELEMENTWISE)
def export(subject: Subject) -> None:
    """Each word gives the same result in ONNX"""
    for name, system in _systems(subject):
        with _naming(name):
            system().export(subject.folder / "system.onnx")


CHECKS = [names, degrees, compiles, export]
