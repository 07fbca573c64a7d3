"""The words that rule bases can use. Plugins supply them all, as plain NumPy functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from sfumato.errors import PluginError, unknown
from sfumato.formulas.formula import Value
from sfumato.fuzzy.syntax import DefinitionError

if TYPE_CHECKING:
    from sfumato.fuzzy.output_set import OutputSet

Role = Literal["place", "width", "slope", "other"]
Scale = Literal["share", "angle", "own"]


class Interval(NamedTuple):
    """An interval type-2 degree. A type-1 degree has the same object at both ends.

    >>> Interval(0.25, 0.5).crisp, Interval.of(0.5).crisp
    (False, True)
    """

    lower: Value
    upper: Value

    @classmethod
    def of(cls, degree: "Value | Interval") -> "Interval":
        return degree if isinstance(degree, Interval) else cls(degree, degree)

    @property
    def crisp(self) -> bool:
        return self.lower is self.upper


def on_both_ends(function: Callable[..., Value], *degrees: Interval) -> Interval:
    """Apply a function that never falls as its arguments rise."""
    lower = function(*(degree.lower for degree in degrees))
    if all(degree.crisp for degree in degrees):
        return Interval(lower, lower)
    return Interval(lower, function(*(degree.upper for degree in degrees)))


class Feature(NamedTuple):
    """A number for each pixel, to which an input can be bound.

    >>> rise = Feature(lambda pixel: pixel(0, 1) - pixel(0, 0), signed=True)
    >>> rise.formula(lambda down, right: 100 + 20 * right)
    20
    """

    formula: Callable[..., Value]
    """Returns the feature from levels in 0..255. Its arguments depend on ``reads``."""
    full: float = 255.0
    """Its response to a step from black to white."""
    signed: bool = False
    """Whether it runs from ``-full`` rather than from 0."""
    reads: Literal["neighbours", "channels", "window"] = "neighbours"
    """What ``formula`` is given.

    - "neighbours": ``pixel(down, right)``, which is grey.
    - "channels": ``channel(key)``, which takes a name, a number, or None for grey.
    - "window": a ``value``, and ``over(np.mean, value)``, which also takes ``np.min`` and ``np.max``.
      With ``lines=np.min`` or ``np.max``, it is the least or greatest of eight lines through the pixel.
      The feature's name ends in ``_nxn``, which users replace by a size.
    """
    scale: Scale = "share"
    """A share is spread over an input's range, an angle goes round once in ``full``, and "own" is kept."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words for rule files, by name. Each is a NumPy function of numbers or arrays.

    >>> engine = sfumato.Engine()
    >>> _ = engine.register(Vocabulary(hedges={"cubed": lambda degree: degree**3}), name="my-words")
    >>> engine.vocabulary.find("hedges", "cubed")(0.5)
    0.125
    """

    plugin_kind: ClassVar[str] = "fuzzy-system"

    shapes: Mapping[str, Callable[..., Value]] = field(default_factory=dict)
    """``shape(x, *parameters)``: a degree in 0..1, or an ``Interval`` of two."""
    inverses: Mapping[str, Callable[..., Value]] = field(default_factory=dict)
    """``inverse(degree, *parameters)`` for the monotone shape of the same name, as Tsukamoto needs."""
    operators: Mapping[str, Callable[[Value, Value], Value]] = field(default_factory=dict)
    """T-norms and s-norms."""
    hedges: Mapping[str, Callable[[Value], Value]] = field(default_factory=dict)
    defuzzifiers: Mapping[str, Callable[["OutputSet"], Value]] = field(default_factory=dict)
    activations: Mapping[str, Callable[..., Sequence[Value]]] = field(default_factory=dict)
    """``activation(strengths, *parameters)``: the strengths with which a block's rules really fire."""
    features: Mapping[str, Feature] = field(default_factory=dict)
    feature_sets: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The features, in order, for a rule file with so many inputs that names none. Each has a regular
    expression of the further input names, in lower-case letters and digits, that can mean it."""
    roles: Mapping[str, Sequence[Role]] = field(default_factory=dict)
    """What each of a shape's parameters is, so that tuning can move it. A short list repeats."""

    def find(self, table: str, name: str) -> Any:
        words = getattr(self, table)
        word = words.get(normal(name))
        if word is None:
            raise DefinitionError(unknown(table.removesuffix("s"), name, words))
        if isinstance(word, _Contested):
            raise PluginError(f"the {table.removesuffix('s')} {name!r} is defined by both {word.owners}")
        return word

    @classmethod
    def union(cls, vocabularies: Iterable[tuple[str, "Vocabulary"]]) -> "Vocabulary":
        """Join (owner, vocabulary) pairs. A word with two owners is an error only when it is used."""
        tables: dict[str, dict[str, Any]] = {table.name: {} for table in fields(cls)}
        owners: dict[tuple[str, str], str] = {}
        for owner, vocabulary in vocabularies:
            for table, words in tables.items():
                for name, word in getattr(vocabulary, table).items():
                    first = owners.setdefault((table, normal(name)), owner)
                    words[normal(name)] = word if first == owner else _Contested(f"{first} and {owner}")
        return cls(**tables)


class _Contested(NamedTuple):
    owners: str


def normal(name: str) -> str:
    return name.lower().replace("-", "_")
