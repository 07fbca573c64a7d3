"""A symmetric separable filter, with the border repeated. Sums keep one order, so that tiles agree exactly."""

include "window.pxi"

import numpy as np

cdef enum:
    MOST_TAPS = 64


cdef inline void add_pair(float* sums, const sample_t* a, const sample_t* b, float weight, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        sums[x] += weight * <float>(a[x] + b[x])


def smooth(
    const sample_t[:, ::1] image, Py_ssize_t channels, const float[::1] weights, sample_t[:, ::1] out,
    Py_ssize_t top, Py_ssize_t bottom, float ceiling=1,
):
    cdef Py_ssize_t height = image.shape[0], count = image.shape[1], radius = weights.shape[0] - 1
    if (out.shape[0], out.shape[1]) != (height, count) or not 0 <= top <= bottom <= height:
        raise ValueError("the output or the rows do not fit the image")
    if radius < 0 or not 0 < channels <= count:
        raise ValueError("there must be a weight and a pixel")
    cdef Py_ssize_t margin = radius * channels, x, y, k
    cdef float[::1] scratch = np.empty(2 * count + 2 * margin, np.float32)
    cdef float* down = &scratch[margin]
    cdef float* across = down + count + margin
    cdef float centre = weights[0]
    cdef const sample_t* row
    cdef sample_t* result
    with nogil:
        for y in range(top, bottom):
            row, result = &image[y, 0], &out[y, 0]
            for x in range(count):
                down[x] = centre * row[x]
            for k in range(1, radius + 1):
                add_pair(down, &image[max(y - k, 0), 0], &image[min(y + k, height - 1), 0], weights[k], count)
            for x in range(margin):
                down[-1 - x] = down[channels - 1 - x]
                down[count + x] = down[count - channels + x]
            for x in range(count):
                across[x] = centre * down[x]
            for k in range(1, radius + 1):
                add_pair[float](across, down - k * channels, down + k * channels, weights[k], count)
            for x in range(count):
                if sample_t is float:
                    result[x] = across[x] if across[x] < ceiling else ceiling
                else:
                    result[x] = <sample_t><int>(across[x] + <float>0.5)


cdef struct Taps:
    # Pairs of rows, each pair with one weight. The centre is paired with zeros.
    (const uint16_t*)[MOST_TAPS] before, after
    uint16_t[MOST_TAPS] weights
    Py_ssize_t count


cdef inline uint16_t four_taps(const Taps* taps, Py_ssize_t first, Py_ssize_t x) noexcept nogil:
    cdef uint16_t total = 0
    cdef Py_ssize_t k
    for k in range(4):
        total += <uint16_t>(taps.before[first + k][x] + taps.after[first + k][x]) * taps.weights[first + k]
    return total


cdef void weigh(const Taps* taps, Py_ssize_t width, Target target) noexcept nogil:
    """Four taps to a pass, since loading and storing the sums costs as much as a tap."""
    cdef uint16_t* sums = <uint16_t*>target
    cdef Py_ssize_t first, x, last = (taps.count - 1) // 4 * 4
    if last == 0:
        for x in range(width):
            sums[x] = <uint16_t>(four_taps(taps, 0, x) + 128) >> 8
        return
    for x in range(width):
        sums[x] = four_taps(taps, 0, x) + 128
    # Volatile, or GCC merges two passes into one loop that it cannot vectorise.
    cdef volatile Py_ssize_t following = 4
    while following < last:
        first = following
        following = first + 4
        for x in range(width):
            sums[x] += four_taps(taps, first, x)
    for x in range(width):
        sums[x] = <uint16_t>(sums[x] + four_taps(taps, last, x)) >> 8


def smooth_bytes(image, const uint16_t[::1] weights, out, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image), grey = map_for(&picture, out)
    cdef Py_ssize_t radius = weights.shape[0] - 1, width = picture.width, x, y, k
    check_region(&picture, top, bottom, 0, width)
    if picture.itemsize != 1 or grey.itemsize != 1 or not 0 <= radius < MOST_TAPS:
        raise ValueError("the images must be 8-bit, and there must be from 1 to 64 weights")
    cdef Py_ssize_t vectors = (width + 15) // 16 * 16
    cdef uint16_t[:, ::1] scratch = np.zeros((2, vectors + 2 * MOST_TAPS + SLACK), np.uint16)
    cdef uint16_t* zeros = <uint16_t*>aligned(&scratch[0, 0])
    cdef uint16_t* down = <uint16_t*>aligned(&scratch[1, MOST_TAPS])
    cdef Taps rows, columns
    for k in range(MOST_TAPS):
        rows.before[k] = rows.after[k] = zeros
        columns.before[k] = down - k if k <= radius else zeros
        columns.after[k] = down + k if 0 < k <= radius else zeros
        rows.weights[k] = columns.weights[k] = weights[k] if k <= radius else 0
    rows.count = columns.count = radius + 1
    cdef Window window = open_window(&picture, radius, sizeof(int16_t))
    cdef uint16_t* across = <uint16_t*>window.spare
    cdef uint8_t* result
    with nogil:
        for y in range(top, bottom):
            move_window(&window, y, y == top, <int16_t*>NULL)
            for k in range(radius + 1):
                rows.before[k] = <uint16_t*>window_row(&window, y - k)
                rows.after[k] = <uint16_t*>window_row(&window, y + k) if k else zeros
            weigh(&rows, vectors, down)
            for k in range(radius):
                down[-1 - k], down[width + k] = down[0], down[width - 1]
            weigh(&columns, vectors, across)
            result = <uint8_t*>grey.data + y * width
            for x in range(width):
                result[x] = across[x]
    free(window.memory)
