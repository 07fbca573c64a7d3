"""Each preparation step beside OpenCV on one thread, at 1080p."""

from functools import partial

import cv2
import numpy as np
import skimage.morphology

from benchmarks.measuring import print_table, side_by_side
from benchmarks.photographs import mosaics
from sfumato import apply

WIDTH, HEIGHT = 1920, 1080


def normalised(image):
    totals = cv2.calcHist([image], [0], None, [256], [0, 256]).cumsum()
    low, high = np.searchsorted(totals, [0.01 * image.size, 0.99 * image.size])
    return cv2.LUT(image, ((np.arange(256) - low) / (high - low)).clip(0, 1).astype(np.float32))


def flattened(image):
    light = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 50, borderType=cv2.BORDER_REPLICATE)
    return cv2.divide(image, light, scale=float(light.mean()), dtype=cv2.CV_8U)


def filled(mask):
    flooded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(flooded, None, (0, 0), 255)
    return mask | ~flooded[1:-1, 1:-1]


def turned(image):
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 30, 1), (2204, 1896))


def morphed(operation, radius):
    return partial(cv2.morphologyEx, op=operation, kernel=skimage.morphology.disk(radius))


def in_floats(code):
    return lambda image: cv2.cvtColor(np.multiply(image, 1 / 255, dtype=np.float32), code)


CASES = [
    ("channel", {}, "colour", partial(cv2.extractChannel, coi=0)),
    ("colour-space", {"to": "hsv"}, "colour", in_floats(cv2.COLOR_RGB2HSV)),
    ("colour-space", {"to": "lab"}, "colour", in_floats(cv2.COLOR_RGB2Lab)),
    ("invert", {}, "grey", cv2.bitwise_not),
    ("arithmetic", {}, "grey", lambda image: cv2.subtract(image, image, dtype=cv2.CV_32F)),
    ("normalise", {}, "grey", normalised),
    ("gamma", {}, "grey", partial(cv2.LUT, lut=np.uint8(np.linspace(0, 1, 256) ** 0.5 * 255 + 0.5))),
    ("clahe", {}, "grey", cv2.createCLAHE(2).apply),
    ("subtract-background", {}, "grey", morphed(cv2.MORPH_TOPHAT, 50)),
    ("flat-field", {}, "grey", flattened),
    ("median", {"radius": 1}, "grey", partial(cv2.medianBlur, ksize=3)),
    ("median", {"radius": 2}, "16-bit", partial(cv2.medianBlur, ksize=5)),
    ("median", {"radius": 5}, "grey", partial(cv2.medianBlur, ksize=11)),
    ("morphology", {"radius": 1}, "grey", morphed(cv2.MORPH_OPEN, 1)),
    ("morphology", {"radius": 10}, "grey", morphed(cv2.MORPH_OPEN, 10)),
    ("fill-holes", {}, "mask", filled),
    ("local-threshold", {}, "grey", lambda image: cv2.adaptiveThreshold(image, 255, 0, 0, 51, -5)),
    ("flip", {}, "colour", partial(cv2.flip, flipCode=1)),
    ("rotate", {"degrees": 90}, "colour", partial(cv2.rotate, rotateCode=cv2.ROTATE_90_COUNTERCLOCKWISE)),
    ("rotate", {"degrees": 30}, "grey", turned),
    ("pad", {}, "colour", lambda image: cv2.copyMakeBorder(image, 16, 16, 16, 16, cv2.BORDER_CONSTANT)),
]


def main():
    cv2.setNumThreads(1)
    images = {"grey": list(mosaics(WIDTH, HEIGHT, 2)), "colour": list(mosaics(WIDTH, HEIGHT, 2, "RGB"))}
    images["16-bit"] = [image * np.uint16(16) for image in images["grey"]]
    images["mask"] = [apply(image, "threshold") for image in images["grey"]]
    rows = []
    for step, parameters, kind, opencv in CASES:

        def ours(image, step=step, parameters=parameters):
            return apply(image, step, *[image][: step == "arithmetic"], threads=1, **parameters)

        seconds = side_by_side({"ours": ours, "opencv": opencv}, images[kind], rounds=3)
        name = " ".join([f"`{step}`", *(f"{key}={value}" for key, value in parameters.items())])
        rows.append([name, kind, *(f"{1000 * one:.1f}" for one in seconds.values())])
    print_table(["Step", "Image", "Sfumato, ms", "OpenCV, ms"], rows)


if __name__ == "__main__":
    main()
