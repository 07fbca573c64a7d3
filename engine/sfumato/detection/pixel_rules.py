"""What a detector and a step share that run a rule base over pixels: parameters, binding, explanation."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np

from sfumato.contracts.component import about
from sfumato.contracts.tileable import Statistics, Tileable
from sfumato.detection.plane_rules import Fitting, Layout, PlaneRules, place_of
from sfumato.detection.response import Response, Span
from sfumato.errors import UsageError, listed, unknown
from sfumato.formulas.planes import Channel
from sfumato.fuzzy import binding as features
from sfumato.fuzzy.binding import CHANNEL, Bound
from sfumato.fuzzy.parts import MAX_SMOOTHING, Binding, Input
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.system import FuzzySystem
from sfumato.images.arrays import Image
from sfumato.images.channels import RGB

if TYPE_CHECKING:
    from sfumato.fuzzy.explanation import Explanation

Layouts = tuple[Layout, ...]
"""One for each image. It is empty before any image is seen."""

_COLOUR_SPACES = (("hue", "saturation", "value"), ("lightness", "a", "b"))


class FeatureValue(NamedTuple):
    feature: str
    value: float
    high: float
    """The value that stands for the top of the input's range."""
    bottom: float = 0.0


class PixelExplanation(NamedTuple):
    features: dict[str, FeatureValue]
    """By the name of the input that each is bound to."""
    inference: "Explanation"
    flat: float
    peak: float
    edge: float
    """The value of the map, or of the first of several."""
    tonal: bool = False
    chosen: str | None = None
    """The pixel's class, if the rules give classes."""

    def as_document(self) -> dict[str, Any]:
        features = {name: reading._asdict() for name, reading in self.features.items()}
        levels = {"flat": self.flat, "peak": self.peak, "edge": self.edge}
        result = levels if self.chosen is None else {"class": self.chosen}
        return {"features": features, **self.inference.as_document(), **result}

    def __repr__(self) -> str:
        result = f"map value {self.edge:.3f}" if self.chosen is None else f"class {self.chosen}"
        return f"<PixelExplanation: {result}>"

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell
        from sfumato.tables import Table

        read = Table({"input": name, **feature._asdict()} for name, feature in self.features.items())
        return cell(repr(self)[1:-1], {"Features": read, **self.inference.as_tables()})

    def __str__(self) -> str:
        lines = ["Features"]
        for name, (feature, value, high, bottom) in self.features.items():
            lines.append(
                f"  {name}: {feature} = {value:g} {f'in {bottom:g} to' if bottom else 'of'} {high:g}"
            )
        what = "Map value" if self.tonal else "Edge strength"
        result = f"{what} {self.edge:.3f}, where an output of {self.flat:g} is 0 and {self.peak:g} is 1"
        return "\n".join(
            [*lines, str(self.inference), result if self.chosen is None else f"Class {self.chosen}"]
        )


class PixelRules(Tileable):
    rules: Annotated[
        str, about("A rule file, its text, or the name of an installed rule base.", examples=["fuzzy-sobel"])
    ]
    features: Annotated[
        tuple[str, ...], about("The pixel feature for each input, in order. Default: the rule file's.")
    ] = ()
    output: Annotated[str, about("The output to map. Default: the first, or all for a step.")] = ""
    adapt: Annotated[
        bool | None, about("Fit each input's range to the image at hand. Default: as the rule file says.")
    ] = None
    floor: Annotated[
        float,
        about(
            "When adapting, the weakest step that can count as a full edge; 1 is black to white.", ge=0, le=1
        ),
    ] = 16 / 255
    range: Annotated[
        Annotated[float, msgspec.Meta(ge=0.001, le=2)] | None,
        about("Do not adapt: a step of this contrast is the top of every input; 1 is black to white."),
    ] = None
    levels: Annotated[
        tuple[float, float] | None,
        about("The outputs to map to 0 and to 1. Default: derived from the rules."),
    ] = None
    smoothing: Annotated[
        Annotated[float, msgspec.Meta(ge=0, le=MAX_SMOOTHING)] | None,
        about("The deviation of a blur before the features, in pixels. Default: the rule file's, or none."),
    ] = None
    constants: Annotated[dict[str, float] | None, about("Other values for the rule file's constants.")] = None
    exact: Annotated[bool, about("Infer at every pixel, to about 1e-5, instead of reading tables.")] = False

    def adjust(self, system: FuzzySystem) -> FuzzySystem:
        """The system to run. A subclass can apply its own parameters here."""
        return system

    @cached_property
    def system(self) -> FuzzySystem:
        return self.adjust(self.engine.fuzzy_system(self.rules)).with_constants(**self.constants or {})

    @cached_property
    def binding(self) -> Binding:
        """The rule file's, with the parameters that override it."""
        system, own = self.system, self.system.binding or Binding()
        if self.adapt and self.range is not None:
            raise UsageError("range fixes the inputs' ranges, so it cannot be combined with adapt")
        if self.output and self.output not in (outputs := [output.name for output in system.outputs]):
            raise UsageError(unknown("output", self.output, outputs))
        names = self.features or own.features or self._default_features()
        if len(names) != len(system.input_names):
            raise UsageError(
                f"the system needs a feature for each of its inputs ({', '.join(system.input_names)}), "
                f"but has {len(names)}; set features=NAME,NAME,..."
            )
        return replace(
            own,
            features=tuple(names),
            adapt=own.adapt if self.adapt is None else self.adapt,
            smoothing=own.smoothing if self.smoothing is None else self.smoothing,
        )

    @property
    def _adapts(self) -> bool:
        return self.binding.adapt and self.range is None

    @property
    def _own_images(self) -> dict[str, int]:
        """The inputs that have an image of their own, with its place."""
        return {}

    @property
    def _common_image(self) -> int:
        """The place of the image of the other inputs."""
        return 0

    def _default_features(self) -> tuple[str, ...]:
        system, own = self.system, self._own_images
        names = system.input_names
        found = (
            features.features_by_name(system.vocabulary, names) if own else features.default_features(system)
        )
        common = {name: feature for name, feature in zip(names, found, strict=True) if name not in own}
        for name, feature in common.items():
            if feature.startswith(CHANNEL) and features.means_nothing(name):
                raise features.unbound(system, name, "its name does not tell")
        features.announce(tuple(common), tuple(common.values()))
        return found

    def _feature_for(self, variable: Input, feature: str, layouts: Layouts) -> Bound:
        image = self._own_images.get(variable.name, self._common_image)
        layout = layouts[image] if layouts else None
        bound = self._bound(variable.name, feature, image, layout, stored=False)
        if self._adapts:
            return bound._replace(scale="share") if bound.scale == "own" else bound
        if bound.channel and layout and layout.has_numbers_of(variable):
            return self._bound(variable.name, feature, image, layout, stored=True)._replace(scale="own")
        return bound

    def _bound(self, name: str, feature: str, image: int, layout: Layout | None, stored: bool) -> Bound:
        """An input is its own image if that is grey, and a channel of its name if there is one."""
        if layout and not self.features:
            channels, by_name = layout.channels, not (self.system.binding or Binding()).features
            if name in self._own_images and len(channels) == 1:
                return features.of_channel(name, Channel(image, None, stored))
            if by_name and place_of(name, channels) is None:
                if features.plain(feature) == features.plain(CHANNEL + name):
                    raise self._unbound(name, channels)
            elif by_name and channels != RGB:
                return features.of_channel(name, Channel(image, name, stored))
        # An image that colour-space has converted holds the feature already.
        part = feature.removeprefix("lab_")
        if layout and layout.channels in _COLOUR_SPACES and part in layout.channels:
            return features.of_channel(name, Channel(image, part, stored))
        return features.on_planes(self.system.vocabulary, feature, image, stored)

    def _unbound(self, name: str, channels: Sequence[str]) -> UsageError:
        count = len(self.system.input_names)
        if len(channels) == count == 1:
            return UsageError(
                f"nothing says which pixel feature the input {name!r} is.\n"
                f"If it is the image itself, --set features=grey, or in a graph write from: {{{name}: STEP}}"
            )
        has_one_each = channels != RGB and len(channels) >= count
        likely = [f"{CHANNEL}{place}" for place in range(count)] if has_one_each else []
        return features.unbound(self.system, name, f"the image's channels are {listed(channels)}", likely)

    def _responses(self, system: FuzzySystem, bound: Sequence[Bound]) -> list[Response]:
        return [Response(system, bound, self.output or system.outputs[0].name, self.levels)]

    @cached_property
    def _circular_system(self) -> FuzzySystem:
        inputs = features.with_periods(self.system.inputs, self.binding.features, self.system.vocabulary)
        return self.system if inputs == self.system.inputs else replace(self.system, inputs=inputs)

    @cached_property
    def on_planes(self) -> Callable[[Layouts], PlaneRules]:
        """The rules as they run on images with these channels."""
        fitting = Fitting(self._adapts, self.floor, self.range or 1, self.binding.smoothing, self.exact)
        compiled: dict[Hashable, PlaneRules] = {}

        def bind(layouts: Layouts) -> PlaneRules:
            try:
                given = [variable for variable in self._circular_system.inputs if variable.value is None]
                bound = [
                    self._feature_for(*pair, layouts)
                    for pair in zip(given, self.binding.features, strict=True)
                ]
                # Most layouts bind alike, and so share their programs and what those remember.
                if (key := tuple((feature.name, feature.channel) for feature in bound)) not in compiled:
                    compiled[key] = PlaneRules(self._responses(self._circular_system, bound), fitting)
                return compiled[key]
            except DefinitionError as error:
                raise UsageError(str(error)) from None

        return lru_cache(8)(bind)

    def _for_images(self, images: Sequence[Image]) -> PlaneRules:
        """For images from ``as_read``."""
        return self.on_planes(tuple(map(Layout.of, images)))

    def merge(self, first: Statistics, second: Statistics) -> Statistics:
        return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])

    def _explain_planes(
        self, rules: PlaneRules, images: Sequence[Image], x: int, y: int, statistics: Statistics | None = None
    ) -> PixelExplanation:
        check_pixel(images[0], x, y)
        channels = rules.read(images, 1)
        if self._adapts and statistics is None:
            statistics = rules.extremes(channels, 0, len(images[0]))
        return explained(rules.responses[0], rules.values_at(channels, x, y), rules.spans(statistics))


def check_pixel(image: Image, x: int, y: int) -> None:
    if not (0 <= x < image.shape[1] and 0 <= y < len(image)):
        raise UsageError(f"x={x}, y={y} is outside the image, which is {image.shape[1]}x{len(image)}")


def explained(response: Response, values: Sequence[float], spans: Sequence[Span]) -> PixelExplanation:
    from sfumato.fuzzy.explanation import explain

    row, readings = {}, {}
    for n, (variable, feature, (bottom, width, _)) in enumerate(
        zip(response.inputs, response.features, spans, strict=True)
    ):
        row[variable.name] = float(response.input_at(n, values[n], spans[n]))
        readings[variable.name] = FeatureValue(feature.name, values[n], float(bottom + width), float(bottom))
    lows = [span.low for span in spans]
    inference = explain(response.system, row, response.adapted_lows(lows))
    value = response.at(list(row.values()), lows)
    tonal = any(feature.tonal for feature in response.features)
    return PixelExplanation(
        readings, inference, response.flat, response.peak, value, tonal, response.class_at(value)
    )
