"""Finding and measuring objects beside scikit-image, on the nuclei and on ever more discs."""

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, segmentation

import sfumato
from benchmarks.measuring import data_folder, print_table, side_by_side
from scattered import f1_of

PROPERTIES = (
    "label area centroid bbox perimeter equivalent_diameter_area axis_major_length axis_minor_length "
    "eccentricity orientation intensity_mean intensity_std intensity_min intensity_max"
)
HULLS = ("solidity", "feret_diameter_max")


def watershed(image):
    """Otsu's threshold, and a watershed of the distances from their peaks."""
    smooth = filters.gaussian(image, 1)
    mask = smooth > filters.threshold_otsu(smooth)
    distances = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(filters.gaussian(distances, 1), min_distance=5, exclude_border=False)
    markers = np.zeros(mask.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distances, markers, mask=mask)


def finding(images, truths):
    finders = {"`find_objects`": sfumato.find_objects, "scikit-image's watershed": watershed}
    seconds, rows = side_by_side(finders, images, rounds=3), []
    for name, find in finders.items():
        found = list(map(find, images))
        scores = np.array(list(map(f1_of, truths, found)))
        counts = [
            len(np.unique(truth)) + len(np.unique(one)) - 2 for truth, one in zip(truths, found, strict=True)
        ]
        pooled = [np.average(scores[part], weights=counts[part]) for part in (np.s_[:], np.s_[1::2])]
        rows.append([name, *(f"{score:.3f}" for score in pooled), f"{1000 * seconds[name]:.1f}"])
    print_table(["120 images of nuclei", "F1", "F1, every second image", "ms an image"], rows)


def measuring(images, truths):
    contenders = {
        "`measure_objects`": lambda pair: sfumato.measure_objects(*pair),
        "`regionprops_table`": lambda pair: measure.regionprops_table(*pair, PROPERTIES.split()),
        "`measure_objects`, with hulls": lambda pair: sfumato.measure_objects(*pair, extras=HULLS),
    }
    seconds = side_by_side(contenders, list(zip(truths, images, strict=True)), rounds=3)
    print_table(
        ["The default columns", "ms an image"], [[name, f"{1000 * s:.2f}"] for name, s in seconds.items()]
    )


def growth():
    rows, disc = [], np.uint8(np.hypot(*np.indices((20, 20)) - 9.5) < 7) * np.uint8(200)
    for across in (3, 32, 100, 316):
        image = np.tile(disc, (across, across))
        labels = sfumato.find_objects(image)
        contenders = {
            "find": sfumato.find_objects,
            "measure": lambda image, labels=labels: sfumato.measure_objects(labels, image),
        }
        seconds = side_by_side(contenders, [image], rounds=3)
        rows.append(
            [
                f"{labels.max():,}",
                f"{len(image):,}",
                *(f"{1e9 * s / image.size:.1f}" for s in seconds.values()),
            ]
        )
    print_table(["Discs", "Side", "Finding, ns a pixel", "Measuring, ns a pixel"], rows)


if __name__ == "__main__":
    nuclei = [
        [sfumato.read_image(path) for path in sorted((data_folder() / "nuclei" / part).iterdir())]
        for part in ("images", "labels")
    ]
    finding(*nuclei)
    measuring(*nuclei)
    growth()
