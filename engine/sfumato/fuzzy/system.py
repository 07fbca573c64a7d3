"""A fuzzy system: immutable data that is checked when it is made and compiled when it is first used."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.errors import InputError, UsageError, check_known, listed
from sfumato.formulas.formula import Formula, Value, varying
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.expressions import Name, parts_of
from sfumato.fuzzy.holding import HoldingProgram, compiled
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.library import Library, default_library
from sfumato.fuzzy.parts import Binding, Input, Output, RuleBlock, Term, Variable
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.terms import Scope
from sfumato.fuzzy.vocabulary import Interval, Vocabulary

if TYPE_CHECKING:
    from sfumato.fuzzy.explanation import Explanation
    from sfumato.fuzzy.grading import Grader


_PLAIN_NUMBERS = frozenset([float, int, np.float64])


class HasLibrary(Protocol):
    """Such as an ``Engine``."""

    library: Library


def _library_of(engine: HasLibrary | None) -> Library:
    return engine.library if engine else default_library()


@dataclass(frozen=True, repr=False)
class FuzzySystem:
    """Make one with ``load`` or ``define``. It keeps no state, so threads can share it.

    >>> system = FuzzySystem.load("tipper.yaml")
    >>> system.input_names
    ('service', 'food')
    >>> system.evaluate(service=[3, 8], food=8)["tip"].shape
    (2,)
    """

    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    blocks: tuple[RuleBlock, ...]
    name: str = ""
    constants: tuple[tuple[str, float], ...] = ()
    """Named numbers that the terms can use."""
    binding: Binding | None = None
    vocabulary: Vocabulary = field(default_factory=lambda: default_library().vocabulary)

    def __post_init__(self) -> None:
        with np.errstate(all="ignore"):
            _check_parts(self)
            self._traced  # noqa: B018  Tracing finds the remaining faults.

    @classmethod
    def load(cls, source: str | os.PathLike[str], engine: HasLibrary | None = None) -> "FuzzySystem":
        """Read a rule file, or the installed rule base of that name."""
        return _library_of(engine).fuzzy_system(source)

    @classmethod
    def define(cls, engine: HasLibrary | None = None, /, **definition: Any) -> "FuzzySystem":
        """Make a system from the keys of a rule file.

        >>> FuzzySystem.define(
        ...     inputs={"heat": {"terms": {"cool": "ramp(30, 10)", "warm": "ramp(10, 30)"}}},
        ...     outputs={"fan": {"range": [0, 100], "terms": {"off": 0, "full": 100}}},
        ...     rules=["if heat is cool then fan is off", "if heat is warm then fan is full"],
        ... ).evaluate({"heat": 25})
        {'fan': 75.0}
        """
        from sfumato.fuzzy.formats.native import from_definition

        return from_definition(definition, _library_of(engine).vocabulary)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a rule file in the format that the suffix names."""
        from sfumato.fuzzy.formats import write_system

        write_system(self, Path(path))

    @cached_property
    def text(self) -> str:
        """The system as a native rule file."""
        from sfumato.fuzzy.formats.native import write

        return write(self)

    def with_constants(self, **values: float) -> "FuzzySystem":
        if not values:  # A copy would be checked and traced again.
            return self
        constants = dict(self.constants)
        values = {name: float(_numbers(name, value)) for name, value in values.items()}
        check_known("constant", values, constants)
        return replace(self, constants=tuple((constants | values).items()))

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """The inputs that must be given."""
        return tuple(variable.name for variable in self.inputs if variable.value is None)

    @cached_property
    def held(self) -> tuple[str, ...]:
        """The outputs that keep their last value where no rule fires."""
        return tuple(output.name for output in self.outputs if output.hold)

    @cached_property
    def formulas(self) -> dict[str, Value]:
        """Each output as a formula of the given inputs, with no last value to hold."""
        return {name: result for name, (_, result) in self._traced.items()}

    @cached_property
    def _traced(self) -> dict[str, tuple[Value, Value]]:
        inference = Inference(self)
        return {o.name: (inference.output(o.name), inference.result(o.name)) for o in self.outputs}

    @cached_property
    def _program(self) -> RowProgram | HoldingProgram:
        return compiled(self)

    def evaluate(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        /,
        *,
        threads: int | None = None,
        **named: ArrayLike,
    ) -> dict[str, Any]:
        """Each output by name: a float if every input is a number, else an array of their joint shape.

        ``inputs`` may also be a ``Table`` or a pandas frame, whose other columns are passed over.
        An output with ``hold`` keeps its value from one row to the next, but not from one call to the next.
        """
        given = named if inputs is None else inputs if type(inputs) is dict and not named else None
        # A control loop passes plain numbers, for which making arrays would take most of the time.
        if given and threads is None and len(given) == len(self.input_names):
            row: list[Any] = list(map(given.get, self.input_names))
            if _PLAIN_NUMBERS.issuperset(map(type, row)):
                return dict(zip(self.formulas, self._program.one_row(row), strict=False))
        results = self._program(self._input_arrays(inputs, named), threads)
        return dict(zip(self.formulas, results if results.ndim > 1 else results.tolist(), strict=True))

    def grade(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        /,
        *,
        every_output: bool = False,
        threads: int | None = None,
        **named: ArrayLike,
    ) -> dict[str, Any]:
        """As ``evaluate``, but an output of words gives its word, ``NAME_degree`` and ``NAME_rule``.

        The word is None where no rule fires. With ``every_output``, an output of numbers gains those two
        as well, and its strongest term as ``NAME_term``.

        >>> FuzzySystem.define(
        ...     inputs={"area": {"terms": {"large": "ramp(100, 200)"}}},
        ...     outputs={"size": {"terms": ["big"]}},
        ...     rules=["if area is large then size is big"],
        ... ).grade(area=175)
        {'size': 'big', 'size_degree': 0.75, 'size_rule': 'if area is large then size is big'}
        """
        from sfumato.fuzzy.grading import Grader

        if every_output not in self._graders:
            self._graders[every_output] = Grader(self, every_output)
        return self._graders[every_output](self._input_arrays(inputs, named), threads)

    @cached_property
    def _graders(self) -> "dict[bool, Grader]":
        return {}

    def explain(self, inputs: Mapping[str, float] | None = None, /, **named: float) -> "Explanation":
        """Each term's degree and each rule's strength, for one number an input. Print it to read it."""
        from sfumato.fuzzy.explanation import explain

        arrays = self._input_arrays(inputs, named)
        if any(array.size != 1 for array in arrays):
            raise UsageError("explain takes one number for each input")
        return explain(self, {name: a.item() for name, a in zip(self.input_names, arrays, strict=True)}, {})

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        over: Sequence[str] = (),
        at: Mapping[str, float] = {},
    ) -> Any:
        """Draw the terms, and each output ``over`` one or two inputs with the others held ``at`` a value.

        With no ``path``, it returns the matplotlib ``Figure``.
        """
        from sfumato.fuzzy.plots import figure_of, write_plot

        return figure_of(self, over, at) if path is None else write_plot(self, Path(path), over, at)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX file with a float64 ``[N]`` tensor for each input and output, under its name.

        A path that ends in ``.c`` gets the C function ``NAME_evaluate`` instead, with a header beside it.
        """
        from sfumato.fuzzy.exporting import export_system

        export_system(self, Path(path))

    def _input_arrays(self, given: Any, named: Mapping[str, ArrayLike]) -> list[NDArray[np.float64]]:
        """The values in the order of ``input_names``, checked."""
        if hasattr(given, "columns"):
            given = _input_columns(given, [name for name in self.input_names if name not in named])
        if given is not None and not hasattr(given, "keys"):
            raise UsageError(
                f"give the inputs by name, as keywords or in a mapping: {', '.join(self.input_names)}"
            )
        inputs = named if given is None else {**given, **named}
        if len(inputs) != len(self.input_names) or not all(name in inputs for name in self.input_names):
            check_known("input", inputs.keys(), self.input_names)
            raise UsageError(
                f"no value is given for: {', '.join(n for n in self.input_names if n not in inputs)}"
            )
        arrays = [_numbers(name, inputs[name]) for name in self.input_names]
        if len({array.shape for array in arrays}) > 1:
            try:
                np.broadcast_shapes(*(array.shape for array in arrays))
            except ValueError:
                shapes = ", ".join(f"{n} {a.shape}" for n, a in zip(self.input_names, arrays, strict=True))
                raise InputError(f"the inputs' shapes do not broadcast together: {shapes}") from None
        return arrays

    def __repr__(self) -> str:
        inputs, outputs = listed(self.input_names), listed([output.name for output in self.outputs])
        rules = sum(len(block.rules) for block in self.blocks)
        title = f"FuzzySystem {self.name}".strip()
        return f"<{title}: {inputs} -> {outputs}, {rules:,} {'rule' if rules == 1 else 'rules'}>"

    def _repr_html_(self) -> str:
        from sfumato.fuzzy.plots import notebook_cell

        return notebook_cell(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the rule file, and compiles it with its own plugins."""
        return FuzzySystem.load, (self.text,)

    def __deepcopy__(self, _memo: object) -> "FuzzySystem":
        return self

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.inputs, self.outputs, self.blocks, self.constants))


def _input_columns(table: Any, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """A column is headed by its input's name, in any letter case, and with - or _."""
    from sfumato.tables import Table, title_for

    columns, titles = {}, list(table.columns)
    for name in names:
        title = title_for(name, titles)
        own = table if isinstance(table, Table) else Table({title: table[title]})
        columns[name] = own.array(title)
    return columns


def _numbers(name: str, values: ArrayLike) -> NDArray[np.float64]:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        if values is None or np.iscomplexobj(values):
            raise TypeError(f"got {'None' if values is None else 'complex numbers'}")
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} must be real numbers: {error}") from None


MAX_RULES = 100_000
MAX_TERMS = 1_000
MAX_RESOLUTION = 100_000


def _check_parts(system: FuzzySystem) -> None:
    if not system.input_names or not system.outputs:
        raise DefinitionError("a system needs at least one input and one output")
    if sum(len(block.rules) for block in system.blocks) > MAX_RULES:
        raise DefinitionError(f"a system can have at most {MAX_RULES:,} rules")
    variables = (*system.inputs, *system.outputs)
    _check_unique("variable", variables)
    for name, value in system.constants:
        if name in ("x", "low", "high", *(variable.name for variable in variables)) or np.isnan(value):
            raise DefinitionError(f"the constant {name!r} needs a number, and a name that is not taken")
    inference = Inference(system)
    for variable in variables:
        with at(variable.line, f"variable {variable.name!r}"):
            _check_variable(variable, system)
        # Other variables stand in as themselves, which spares tracing the rules here.
        scope = replace(inference.scope(variable), variable=varying)
        for term in variable.terms:
            with at(term.line, f"term {term.name!r} of {variable.name!r}"):
                _check_term(term, variable, scope)
    for block in system.blocks:
        with at(block.line):
            for operator in (block.conjunction, block.disjunction, block.implication):
                system.vocabulary.find("operators", operator)


def _check_unique(what: str, parts: Iterable[Variable | Term]) -> None:
    seen = set()
    for part in parts:
        if part.name in seen or not part.name:
            cause = f"the {what} {part.name!r} is defined twice" if part.name else f"a {what} has no name"
            raise DefinitionError(cause, part.line)
        seen.add(part.name)


def _check_variable(variable: Variable, system: FuzzySystem) -> None:
    low, high = variable.range
    if not low <= high:
        raise DefinitionError(f"its range must run upwards, not from {low:g} to {high:g}")
    if len(variable.terms) > MAX_TERMS:
        raise DefinitionError(f"a variable can have at most {MAX_TERMS:,} terms")
    _check_unique("term", variable.terms)
    if isinstance(variable, Input) and variable.period and not high - low <= variable.period < np.inf:
        raise DefinitionError("an input with a period needs a range, of at most one period")
    if isinstance(variable, Output):
        system.vocabulary.find("operators", variable.aggregation or "maximum")
        if not 0 <= variable.resolution <= MAX_RESOLUTION:
            raise DefinitionError(f"its resolution must lie in 0..{MAX_RESOLUTION:,}")


def _check_term(term: Term, variable: Variable, scope: Scope) -> None:
    others = set(scope.variable_names) - {variable.name}
    for name in ("x", "low", "high"):
        if isinstance(variable, Input) and name in others and Name(name) in parts_of(term.expression):
            raise DefinitionError(
                f"{name!r} could be this input's own {name} or the variable {name!r}; rename that variable"
            )
    if np.isnan(scope.knots(term.expression)).any():
        raise DefinitionError("one of its parameters is not a number")
    probe = np.float64(np.clip(0, *variable.range))
    degree = Interval.of(scope.value(term.expression, probe))
    if (
        not scope.is_shape(term.expression)
        and not isinstance(degree.upper, Formula)
        and np.isnan(degree.upper)
    ):
        raise DefinitionError("its value is not a number")


def output_formula(system: FuzzySystem, name: str) -> Value:
    """``Inference(system).output(name)``, without tracing the rules again. It takes no care of NaN inputs."""
    return system._traced[name][0]


def extent(system: FuzzySystem, variable: Variable) -> tuple[float, float]:
    """Its range; where that is open, a little more than the numbers in its terms."""
    low, high = variable.range
    if 0 < high - low < np.inf:
        return low, high
    scope = Inference(system).scope(variable)
    with np.errstate(all="ignore"):
        numbers = [knot for term in variable.terms for knot in scope.knots(term.expression)]
    numbers += [term.expression for term in variable.terms if isinstance(term.expression, float)]
    finite = [number for number in (*numbers, low, high) if np.isfinite(number)] or [0.0]
    margin = (max(finite) - min(finite)) / 4 or 1
    return min(finite) - margin, max(finite) + margin


def rows_at(system: FuzzySystem, shares: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """Values for the given inputs, at ``[inputs, rows]`` shares of the way along their extents."""
    ends = np.array([extent(system, variable) for variable in system.inputs if variable.value is None])
    return dict(zip(system.input_names, ends[:, :1] + np.diff(ends) * shares, strict=True))


def output_scale(output: Output, values: NDArray[np.float64]) -> float:
    """What errors are shares of: its range or, where that is open, the size of its values."""
    span = output.range[1] - output.range[0]
    return span if 0 < span < np.inf else float(np.abs(values[np.isfinite(values)]).max(initial=1))
