"""The sums from which objects' measures follow, in one pass over a label image. Row 0 is never written."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

import numpy as np

ctypedef fused sample:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    AREA, TOP, LEFT, BOTTOM, RIGHT, FIRST_X, SUM_Y, SUM_X, SUM_YY, SUM_XX, SUM_XY


def moments(const int32_t[:, ::1] labels, int64_t[:, ::1] out):
    cdef Py_ssize_t height = labels.shape[0], width = labels.shape[1], y, x, start
    cdef int64_t length, down, across, total
    cdef int64_t* sums
    cdef int32_t label
    with nogil:
        for y in range(height):
            x = 0
            while x < width:
                label, start = labels[y, x], x
                while x < width and labels[y, x] == label:
                    x += 1
                if not label:
                    continue
                sums = &out[label, 0]
                if not sums[AREA]:
                    sums[TOP], sums[LEFT], sums[FIRST_X] = y, start, start
                # Measured from the object's first pixel, the sums stay small and exact.
                length, down, across = x - start, y - sums[TOP], start - sums[FIRST_X]
                total = length * across + length * (length - 1) // 2
                sums[AREA] += length
                sums[LEFT], sums[RIGHT], sums[BOTTOM] = min(sums[LEFT], start), max(sums[RIGHT], x), y + 1
                sums[SUM_Y] += length * down
                sums[SUM_X] += total
                sums[SUM_YY] += length * down * down
                sums[SUM_XY] += total * down
                sums[SUM_XX] += length * across * (across + length - 1) + (length - 1) * length * (2 * length - 1) // 6


def perimeters(const int32_t[:, ::1] labels, const double[::1] weights, double[::1] out):
    cdef Py_ssize_t height = labels.shape[0], width = labels.shape[1], y, x
    # Three rows in turn, each with a frame: the label of every pixel on a rim, and elsewhere 0.
    cdef int32_t[:, ::1] rims = np.zeros((3, width + 2), np.int32)
    cdef int32_t *above
    cdef int32_t *row
    cdef int32_t *below
    cdef int32_t label
    cdef int sides, corners
    with nogil:
        for y in range(-1, height):
            above, row, below = &rims[(y + 2) % 3, 1], &rims[(y + 3) % 3, 1], &rims[(y + 1) % 3, 1]
            _find_rims(labels, y + 1, below)
            for x in range(width):
                label = row[x]
                if label:
                    sides = (above[x] == label) + (below[x] == label) + (row[x - 1] == label) + (row[x + 1] == label)
                    corners = (above[x - 1] == label) + (above[x + 1] == label)
                    corners += (below[x - 1] == label) + (below[x + 1] == label)
                    out[label] += weights[5 * corners + sides]


cdef void _find_rims(const int32_t[:, ::1] labels, Py_ssize_t y, int32_t* out) noexcept nogil:
    cdef Py_ssize_t height = labels.shape[0], width = labels.shape[1], x
    cdef const int32_t* row
    if y == height:
        for x in range(width):
            out[x] = 0
        return
    row = &labels[y, 0]
    if y == 0 or y == height - 1:
        for x in range(width):
            out[x] = row[x]
        return
    out[0], out[width - 1] = row[0], row[width - 1]
    for x in range(1, width - 1):
        out[x] = row[x] if (
            (row[x] != row[x - 1]) | (row[x] != row[x + 1]) | (row[x] != row[x - width]) | (row[x] != row[x + width])
        ) else 0


def intensities(const int32_t[:, ::1] labels, const sample[:, :] channel, double[:, ::1] out):
    cdef Py_ssize_t y, x
    cdef double value, offset
    cdef double* sums
    with nogil:
        for y in range(labels.shape[0]):
            for x in range(labels.shape[1]):
                if not labels[y, x]:
                    continue
                sums, value = &out[labels[y, x], 0], channel[y, x]
                if value != value:
                    continue
                if not sums[0]:
                    sums[1] = sums[4] = sums[5] = value
                # From the first value, or a small deviation on a large mean would be lost.
                offset = value - sums[1]
                sums[0] += 1
                sums[2] += offset
                sums[3] += offset * offset
                sums[4], sums[5] = min(sums[4], value), max(sums[5], value)
