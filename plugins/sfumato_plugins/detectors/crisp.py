"""The classic 3x3 operators, whose strongest possible response is scaled to 1."""

import math
from typing import Annotated, ClassVar

import numpy as np

from sfumato import FormulaDetector, Value, about
from sfumato_plugins.fuzzy_systems import features
from sfumato_plugins.fuzzy_systems.features import Pixel


class _Crisp(FormulaDetector):
    greatest: ClassVar[float]
    """The strongest response to grey levels in 0..1."""

    gain: Annotated[float, about("Multiplies the map, which is then clipped at 1.", gt=0)] = 1.0

    def response(self, pixel: Pixel) -> Value:
        raise NotImplementedError

    def formula(self, pixel: Pixel) -> Value:
        return self.response(pixel) * (self.gain / (255 * self.greatest))


class Sobel(_Crisp):
    """The length of the two Sobel gradients."""

    greatest = math.hypot(4, 2)

    def response(self, pixel: Pixel) -> Value:
        return features.magnitude(pixel, features.CENTRE_WEIGHTS["sobel"])


class Prewitt(_Crisp):
    """The length of the two Prewitt gradients."""

    greatest = math.hypot(3, 1)

    def response(self, pixel: Pixel) -> Value:
        return features.magnitude(pixel, features.CENTRE_WEIGHTS["prewitt"])


class MorphologicalGradient(_Crisp):
    """The sum of the morphological gradients in four directions."""

    greatest = 4 * math.sqrt(2)

    def response(self, pixel: Pixel) -> Value:
        return sum(
            features.morphological_gradient(pixel, *offset) for offset in features.MG_DIRECTIONS.values()
        )


class Roberts(_Crisp):
    """The length of the two diagonal differences in the 2x2 window below and to the right."""

    greatest = math.sqrt(2)

    def response(self, pixel: Pixel) -> Value:
        return np.hypot(pixel(0, 0) - pixel(1, 1), pixel(0, 1) - pixel(1, 0))


class Laplacian(_Crisp):
    """The absolute difference between a pixel and the mean of its four neighbours."""

    greatest = 4.0

    def response(self, pixel: Pixel) -> Value:
        return abs(features.laplacian(pixel))
