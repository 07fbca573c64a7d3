"""Pixel features: gradients, neighbours and local statistics. ``pixel(down, right)`` is grey, in 0..255."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from sfumato import Feature, Value

Pixel = Callable[[int, int], Value]

NEIGHBOURS = {
    **{"north_west": (-1, -1), "north": (-1, 0), "north_east": (-1, 1), "west": (0, -1)},
    **{"east": (0, 1), "south_west": (1, -1), "south": (1, 0), "south_east": (1, 1)},
}
MG_DIRECTIONS = {"vertical": (1, 0), "horizontal": (0, 1), "diagonal": (1, 1), "antidiagonal": (1, -1)}
CENTRE_WEIGHTS = {"sobel": 2, "prewitt": 1}


def gradient(pixel: Pixel, centre_weight: float, axis: str) -> Value:
    """Positive where the image brightens to the right (x) or downwards (y)."""
    diagonal, antidiagonal = pixel(1, 1) - pixel(-1, -1), pixel(1, -1) - pixel(-1, 1)
    if axis == "x":
        return (pixel(0, 1) - pixel(0, -1)) * centre_weight + (diagonal - antidiagonal)
    return (pixel(1, 0) - pixel(-1, 0)) * centre_weight + (diagonal + antidiagonal)


def magnitude(pixel: Pixel, centre_weight: float) -> Value:
    return np.hypot(gradient(pixel, centre_weight, "x"), gradient(pixel, centre_weight, "y"))


def morphological_gradient(pixel: Pixel, down: int, right: int) -> Value:
    centre = pixel(0, 0)
    return np.hypot(centre - pixel(-down, -right), centre - pixel(down, right))


def laplacian(pixel: Pixel) -> Value:
    return (pixel(-1, 0) + pixel(1, 0)) + (pixel(0, -1) + pixel(0, 1)) - 4 * pixel(0, 0)


def _difference(pixel: Pixel, down: int, right: int) -> Value:
    return pixel(down, right) - pixel(0, 0)


def _window(pixel: Pixel, radius: int) -> list[Value]:
    return [pixel(down, right) for down in range(-radius, radius + 1) for right in range(-radius, radius + 1)]


def _mean(values: list[Value]) -> Value:
    return sum(values) / len(values)


def _deviation(values: list[Value]) -> Value:
    mean = _mean(values)
    return np.sqrt(_mean([(value - mean) ** 2 for value in values]))


def _contrast(values: list[Value]) -> Value:
    return reduce(np.maximum, values) - reduce(np.minimum, values)


def _then(outer: Callable[[Value], Value], inner: Callable[[Pixel], Value]) -> Callable[[Pixel], Value]:
    return lambda pixel: outer(inner(pixel))


def _features() -> dict[str, Feature]:
    signed = {"laplacian": Feature(laplacian), "difference_x": Feature(partial(_difference, down=0, right=1))}
    signed["difference_y"] = Feature(partial(_difference, down=1, right=0))
    features = {"centre": Feature(lambda pixel: pixel(0, 0))}
    for name, weight in CENTRE_WEIGHTS.items():
        full = 255 * (weight + 2)
        signed |= {
            f"{name}_{axis}": Feature(partial(gradient, centre_weight=weight, axis=axis), full)
            for axis in "xy"
        }
        features[f"{name}_magnitude"] = Feature(partial(magnitude, centre_weight=weight), full)
    for name, (down, right) in MG_DIRECTIONS.items():
        features[f"mg_{name}"] = Feature(partial(morphological_gradient, down=down, right=right))
    for name, offset in NEIGHBOURS.items():
        features[name] = Feature(lambda pixel, offset=offset: pixel(*offset))  # type: ignore[misc]
        signed[f"{name}_difference"] = Feature(partial(_difference, down=offset[0], right=offset[1]))
    for suffix, radius in (("", 1), ("_5x5", 2)):
        window = partial(_window, radius=radius)
        features[f"mean{suffix}"] = Feature(_then(_mean, window))
        features[f"deviation{suffix}"] = Feature(_then(_deviation, window), 127.5)
        features[f"contrast{suffix}"] = Feature(_then(_contrast, window))
    for name, feature in signed.items():
        features[name] = Feature(_then(abs, feature.formula), feature.full)
        features[f"signed_{name}"] = feature._replace(signed=True)
    return features


FEATURES = _features()


_GRADIENT = "(sobel|gradient|grad|derivative)"


def _along(axis: str) -> str:
    return f"({_GRADIENT}(in)?|[dgis])?({axis})|({axis}){_GRADIENT}"


_COMPASS = {
    "north_west": "nw",
    "north": "n",
    "north_east": "ne",
    "west": "w",
    "centre": "c|center",
    "east": "e",
    "south_west": "sw",
    "south": "s",
    "south_east": "se",
}
_WINDOW = {feature: rf"{names}|pixel\d" for feature, names in _COMPASS.items()}
_SOBEL = {"sobel_x": _along("x|h|horizontal"), "sobel_y": _along("y|v|vertical")}
FEATURE_SETS = {
    "magnitude": {"sobel_magnitude": f"[gvx]|{_GRADIENT}(magnitude|mag)?|magnitude|mag|edge(strength)?"},
    "gradients": _SOBEL,
    "signed_gradients": {f"signed_{feature}": names for feature, names in _SOBEL.items()},
    "directions": {
        "mg_vertical": "d1|vertical",
        "mg_horizontal": "d2|horizontal",
        "mg_diagonal": "d3|diagonal",
        "mg_antidiagonal": "d4|antidiagonal",
    },
    "neighbours": {feature: names for feature, names in _WINDOW.items() if feature != "centre"},
    "window": _WINDOW,
}
