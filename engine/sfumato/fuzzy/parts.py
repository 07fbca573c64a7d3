"""The parts of a fuzzy system. ``line`` is where a part stands in its file, for error messages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from sfumato.fuzzy.expressions import Call, Expression
from sfumato.fuzzy.rules import Is, Rule, statements

GENERAL = Call("general", ())
MAX_SMOOTHING = 16.0
WORDS = "words"
"""Stands for the defuzzifier of an output whose terms are words. Its value is the strongest's number."""
Gives = Literal["maps", "classes", "image"]


@dataclass(frozen=True)
class Term:
    name: str
    expression: Expression
    """Of ``x``, the variable's ``low`` and ``high``, the system's constants, and other variables."""
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Variable:
    name: str
    range: tuple[float, float]
    terms: tuple[Term, ...]
    clamp: bool = False
    """Whether a value outside the range is moved to its nearer end."""
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Input(Variable):
    value: Expression | None = None
    """If set, the input is not given but computed, from other inputs and from defuzzified outputs."""
    period: float = 0.0
    """If set, the input goes round, as hue does in 360 degrees, and a term can lie across its start."""


@dataclass(frozen=True)
class Output(Variable):
    defuzzifier: str = "centroid"
    aggregation: str | None = None
    """None is the maximum for a Mamdani output, and leaves a weighted output's rules apart."""
    default: float | None = None
    """The value where no rule fires; None gives NaN."""
    resolution: int = 0
    """Where integration is needed, it is at least as accurate as one over this many equal cells."""
    hold: bool = False
    """Whether it keeps its last value where no rule fires. The default then serves only until it has one."""


@dataclass(frozen=True)
class RuleBlock:
    rules: tuple[Rule, ...]
    conjunction: str = "minimum"
    disjunction: str = "maximum"
    implication: str = "minimum"
    activation: Call = GENERAL
    """Which of the block's rules may fire, such as ``highest(2)``."""
    name: str = ""
    line: int | None = field(default=None, compare=False)


def conclusions(blocks: Iterable[RuleBlock]) -> list[Is]:
    return [s for block in blocks for rule in block.rules for s in statements(*rule.conclusions)]


@dataclass(frozen=True)
class Binding:
    """How a system runs over pixels."""

    features: tuple[str, ...] = ()
    """One for each given input, in order."""
    adapt: bool = False
    """Whether each input's range stands for its feature's extent in the image at hand."""
    smoothing: float = 0.0
    """The deviation, in pixels, of a Gaussian blur before the features."""
    gives: Gives | None = None
    """What a step makes of the outputs. None is one map, as a detector gives."""
    masks: str | None = None
    """Each class's level or colour in masks, as ``--classes`` takes them."""
