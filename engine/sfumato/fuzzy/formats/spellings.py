"""What other tools call our shapes, operators and defuzzifiers."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from sfumato.errors import unknown
from sfumato.fuzzy.syntax import DefinitionError

T = TypeVar("T")


class Spellings:
    """Each of our words with one format's names for it. All are read, in any case; the first is written."""

    def __init__(self, what: str, rows: dict[str, tuple[str, ...]], column: int) -> None:
        self._what = what
        self._theirs = {ours: row[column].split() for ours, row in rows.items() if row[column]}
        self._ours = {name.lower(): ours for ours, names in self._theirs.items() for name in names}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._ours

    def read(self, name: str) -> str:
        if name not in self:
            names = [name for names in self._theirs.values() for name in names]
            raise DefinitionError(unknown(self._what, name[:40], names))
        return self._ours[name.lower()]

    def write(self, ours: str) -> str:
        if ours not in self._theirs:
            raise DefinitionError(f"the format has no {self._what} {ours!r}")
        return self._theirs[ours][0]


# The columns are .fis, .fll, fuzzylite's .fcl, and the .fcl of IEC 61131-7 and jFuzzyLogic.
_T_NORMS: dict[str, tuple[str, ...]] = {
    "minimum": ("min", "Minimum", "MIN", "MIN"),
    "product": ("prod algebraic_product", "AlgebraicProduct", "PROD", "PROD"),
    "bounded_difference": ("bounded_difference", "BoundedDifference", "BDIF", "BDIF"),
    "drastic_product": ("drastic_product", "DrasticProduct", "DPROD", "DMIN"),
    "einstein_product": ("einstein_product", "EinsteinProduct", "EPROD", ""),
    "hamacher_product": ("hamacher_product", "HamacherProduct", "HPROD", "HAMACHER"),
    "nilpotent_minimum": ("nilpotent_minimum", "NilpotentMinimum", "NMIN", "NIPMIN"),
}
_S_NORMS: dict[str, tuple[str, ...]] = {
    "maximum": ("max", "Maximum", "MAX", "MAX"),
    "sum": ("sum", "UnboundedSum", "UnboundedSum", "SUM"),
    "probabilistic_sum": ("probor algebraic_sum", "AlgebraicSum", "ASUM", "ASUM PROBOR"),
    "bounded_sum": ("bounded_sum", "BoundedSum", "BSUM", "BSUM"),
    "normalized_sum": ("normalized_sum", "NormalizedSum", "NSUM", "NSUM"),
    "drastic_sum": ("drastic_sum", "DrasticSum", "DSUM", "DMAX"),
    "einstein_sum": ("einstein_sum", "EinsteinSum", "ESUM", "EINSTEIN"),
    "hamacher_sum": ("hamacher_sum", "HamacherSum", "HSUM", ""),
    "nilpotent_maximum": ("nilpotent_maximum", "NilpotentMaximum", "NMAX", "NIPMAX"),
}
_DEFUZZIFIERS: dict[str, tuple[str, ...]] = {
    "centroid": ("centroid centroid_integral", "Centroid", "COG", "COG"),
    "bisector": ("bisector", "Bisector", "COA", "COA"),
    "smallest_of_maximum": ("som", "SmallestOfMaximum", "LM", "LM"),
    "largest_of_maximum": ("lom", "LargestOfMaximum", "RM", "RM"),
    "mean_of_maximum": ("mom", "MeanOfMaximum", "MM", "MM MOM"),
    "weighted_average": ("wtaver", "WeightedAverage", "COGS", "COGS COGF"),
    "weighted_sum": ("wtsum", "WeightedSum", "COGSS", ""),
}
WEIGHTED = ("weighted_average", "weighted_sum")


def by_magnitude(defuzzifier: str, bounds: tuple[float, float]) -> str:
    """What MATLAB and Octave do under this name on this range: their som and lom go by absolute value."""
    if defuzzifier not in ("smallest_of_maximum", "largest_of_maximum") or bounds[0] >= 0:
        return defuzzifier
    is_smallest = defuzzifier == "smallest_of_maximum"
    if bounds[1] <= 0:
        return "largest_of_maximum" if is_smallest else "smallest_of_maximum"
    return "innermost_of_maximum" if is_smallest else "outermost_of_maximum"


DUAL_S_NORMS = {
    "minimum": "maximum",
    "product": "probabilistic_sum",
    "bounded_difference": "bounded_sum",
    "drastic_product": "drastic_sum",
    "einstein_product": "einstein_sum",
    "hamacher_product": "hamacher_sum",
    "nilpotent_minimum": "nilpotent_maximum",
}
"""The pairs for which De Morgan's laws hold."""


class Words(NamedTuple):
    t_norms: Spellings
    s_norms: Spellings
    defuzzifiers: Spellings


FIS, FLL, FUZZYLITE_FCL, STANDARD_FCL = (
    Words(
        Spellings("t-norm", _T_NORMS, column),
        Spellings("s-norm", _S_NORMS, column),
        Spellings("defuzzifier", _DEFUZZIFIERS, column),
    )
    for column in range(4)
)

# Our shape: its name in .fis, in fuzzylite and in jFuzzyLogic. MATLAB's own come first.
_MATLAB_SHAPES: dict[str, tuple[str, ...]] = {
    "triangle": ("trimf", "Triangle", "TRIAN"),
    "trapezoid": ("trapmf", "Trapezoid", "TRAPE"),
    "gaussian": ("gaussmf", "Gaussian", "GAUSS"),
    "gaussian_product": ("gauss2mf", "GaussianProduct", "GAUSS2"),
    "bell": ("gbellmf", "Bell", "GBELL"),
    "sigmoid": ("sigmf", "Sigmoid", "SIGM"),
    "sigmoid_difference": ("dsigmf", "SigmoidDifference", ""),
    "sigmoid_product": ("psigmf", "SigmoidProduct", ""),
    "s_shape": ("smf", "SShape", ""),
    "z_shape": ("zmf", "ZShape", ""),
    "pi_shape": ("pimf", "PiShape", ""),
}
_SHAPES = _MATLAB_SHAPES | {
    "ramp": ("rampmf", "Ramp", ""),
    "rectangle": ("rectmf", "Rectangle", ""),
    "step": ("binarymf", "Binary", ""),
    "points": ("discretemf", "Discrete", ""),
    "concave": ("concavemf", "Concave", ""),
    "cosine": ("cosinemf", "Cosine", ""),
    "spike": ("spikemf", "Spike", ""),
    "arc": ("arcmf", "Arc", ""),
    "semi_ellipse": ("semiellipsemf", "SemiEllipse", ""),
}
MATLAB_SHAPES = Spellings("shape", _MATLAB_SHAPES, 0)
FIS_SHAPES, FUZZYLITE_SHAPES, JFUZZYLOGIC_SHAPES = (Spellings("shape", _SHAPES, n) for n in range(3))

ARITY = {shape: 2 for shape in _SHAPES if shape != "points"} | {
    **dict.fromkeys(("triangle", "bell"), 3),
    **dict.fromkeys(
        ("trapezoid", "gaussian_product", "sigmoid_difference", "sigmoid_product", "pi_shape"), 4
    ),
}

JFUZZYLOGIC_ORDER = {"bell": (2, 0, 1), "sigmoid": (1, 0)}
"""Where each of our parameters stands in the tool's list, if the orders differ."""
FIS_ORDER = JFUZZYLOGIC_ORDER | {
    "gaussian": (1, 0),
    "gaussian_product": (1, 0, 3, 2),
    "sigmoid_difference": (1, 0, 2, 3),
    "sigmoid_product": (1, 0, 2, 3),
}


def in_our_order(parameters: Sequence[T], order: Sequence[int] | None) -> tuple[T, ...]:
    return tuple(parameters[place] for place in order or range(len(parameters)))


def in_their_order(parameters: Sequence[T], order: Sequence[int] | None) -> tuple[T, ...]:
    return in_our_order(parameters, order and [order.index(place) for place in range(len(order))])
