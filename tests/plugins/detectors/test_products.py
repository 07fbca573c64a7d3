import numpy as np
import pytest

from sfumato_plugins.detectors.learned.classifiers import product, weighted_sum


@pytest.mark.parametrize(("rows", "depth", "pixels"), [(1, 1, 0), (8, 30, 1), (32, 30, 5003), (300, 30, 131)])
def test_products_in_pieces_are_the_whole_products(rng, rows, depth, pixels):
    matrix, samples = (rng.integers(-9, 9, s).astype(np.float32) for s in [(rows, depth), (depth, pixels)])
    np.testing.assert_array_equal(product(matrix, samples), matrix @ samples, strict=True)
    np.testing.assert_array_equal(weighted_sum(matrix[0], samples), matrix[0] @ samples, strict=True)
