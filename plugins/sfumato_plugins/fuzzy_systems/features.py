"""Pixel features: gradients, neighbours, local statistics and colours. Levels are in 0..255."""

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
        features[name] = Feature(lambda pixel, offset=offset: pixel(*offset))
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


Over = Callable[..., Value]


def _local_deviation(value: Value, over: Over) -> Value:
    return np.sqrt(np.maximum(over(np.mean, value * value) - over(np.mean, value) ** 2, 0))


def _least_line(value: Value, over: Over) -> Value:
    return over(np.mean, value, lines=np.min)


def _greatest_line(value: Value, over: Over) -> Value:
    return over(np.mean, value, lines=np.max)


def _height(value: Value, over: Over) -> Value:
    least, most = over(np.min, value), over(np.max, value)
    # Equal means can differ by a rounding error.
    return np.where(most - least > 1e-9 * abs(most), (value - least) * 100 / (most - least), 0)


def _above_mean(inner: Callable[[Value, Over], Value], sign: int) -> Feature:
    """How far ``inner`` lies above the window's mean or, with the sign -1, below it."""
    return Feature(
        lambda value, over: np.maximum(sign * (inner(value, over) - over(np.mean, value)), 0), reads="window"
    )


_LEAST = Feature(lambda value, over: over(np.min, value), reads="window")
_GREATEST = Feature(lambda value, over: over(np.max, value), reads="window")
_STATISTICS = {
    "mean_nxn": Feature(lambda value, over: over(np.mean, value), reads="window"),
    "deviation_nxn": Feature(_local_deviation, 127.5, reads="window"),
    "contrast_nxn": Feature(lambda value, over: over(np.max, value) - over(np.min, value), reads="window"),
    "height_nxn": Feature(_height, 100, reads="window", scale="own"),
    "ridge_nxn": Feature(lambda value, over: value - over(np.max, over(np.min, value)), reads="window"),
    "valley_nxn": Feature(lambda value, over: over(np.min, over(np.max, value)) - value, reads="window"),
    "bright_spot_nxn": _above_mean(lambda value, _: value, 1),
    "dark_spot_nxn": _above_mean(lambda value, _: value, -1),
    "bright_line_nxn": _above_mean(_greatest_line, 1),
    "dark_line_nxn": _above_mean(_least_line, -1),
    "least_line_nxn": Feature(_least_line, reads="window"),
    "greatest_line_nxn": Feature(_greatest_line, reads="window"),
    **dict.fromkeys(["least_nxn", "minimum_nxn"], _LEAST),
    **dict.fromkeys(["greatest_nxn", "maximum_nxn"], _GREATEST),
}

Channels = Callable[[str | int | None], Value]

_RGB = ("red", "green", "blue")
# From linear sRGB to CIE XYZ. Each row is divided by its sum, the D65 white, so that grey has no colour.
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_XYZ /= _TO_XYZ.sum(axis=1, keepdims=True)


def _extremes(channel: Channels) -> tuple[Value, Value]:
    colours = [channel(name) for name in _RGB]
    return reduce(np.minimum, colours), reduce(np.maximum, colours)


def _share(part: Value, whole: Value) -> Value:
    return np.where(whole > 0, part * 255 / whole, 0)


def hue(channel: Channels) -> Value:
    """In degrees. Grey has the hue 0."""
    (red, green, blue), (least, most) = map(channel, _RGB), _extremes(channel)
    turn = np.where(most == red, green - blue, np.where(most == green, blue - red, red - green))
    nearest = np.where(most == red, (green < blue) * 360.0, np.where(most == green, 120.0, 240.0))
    return np.where(most > least, turn * 60 / (most - least) + nearest, 0)


def saturation(channel: Channels) -> Value:
    least, most = _extremes(channel)
    return _share(most - least, most)


def hsl_saturation(channel: Channels) -> Value:
    least, most = _extremes(channel)
    return _share(most - least, 255 - abs(most + least - 255))


def hsv(channel: Channels) -> tuple[Value, Value, Value]:
    return hue(channel), saturation(channel), _extremes(channel)[1]


def lab(channel: Channels) -> tuple[Value, Value, Value]:
    levels = [channel(name) / 255 for name in _RGB]
    linear = [np.where(v > 0.04045, ((v + 0.055) / 1.055) ** 2.4, v / 12.92) for v in levels]
    xyz = (sum(value * weight for value, weight in zip(linear, row, strict=True)) for row in _TO_XYZ.tolist())
    x, y, z = (np.where(v > (6 / 29) ** 3, v ** (1 / 3), v * (841 / 108) + 4 / 29) for v in xyz)
    return y * 116 - 16, (x - y) * 500, (y - z) * 200


_colour = partial(Feature, reads="channels")
_COLOURS = {
    **{name: _colour(lambda channel, name=name: channel(name)) for name in _RGB},
    **dict.fromkeys(["grey", "gray", "brightness", "intensity"], _colour(lambda channel: channel(None))),
    "hue": _colour(hue, 360, scale="angle"),
    "saturation": _colour(saturation),
    "value": _colour(lambda channel: _extremes(channel)[1]),
    "hsl_saturation": _colour(hsl_saturation),
    "hsl_lightness": _colour(lambda channel: sum(_extremes(channel)) / 2),
    **dict.fromkeys(["lightness", "lab_l"], _colour(lambda channel: lab(channel)[0], 100)),
    "lab_a": _colour(lambda channel: lab(channel)[1], 128, signed=True, scale="own"),
    "lab_b": _colour(lambda channel: lab(channel)[2], 128, signed=True, scale="own"),
}

FEATURES = _features() | _STATISTICS | _COLOURS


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
    "rgb": {"red": "r", "green": "g", "blue": "b"},
    "hsv": {"hue": "h", "saturation": "s|sat", "value": "v|val|b|brightness"},
    "hsl": {"hue": "h", "hsl_saturation": "s|sat|saturation", "hsl_lightness": "l|lightness"},
    "lab": {"lightness": "l|lstar|labl", "lab_a": "a|astar", "lab_b": "b|bstar"},
}
