"""The sums from which objects' measures follow, in one pass over a label image. Row 0 is never written."""

from libc.math cimport INFINITY, ceil, sqrt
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


cdef struct Point:
    double y, x


cdef Py_ssize_t _left_side(const double* columns, Py_ssize_t height, Point* chain) noexcept nogil:
    """The corners of the left side of the hull of one pixel a row, from the top. Infinity is no pixel."""
    cdef Py_ssize_t row, corner, count = 0
    cdef Point point, before, last
    for row in range(height):
        if columns[row] == INFINITY:
            continue
        # A pixel is the diamond inside it: its top, left and bottom corners.
        for corner in range(-1, 2):
            point = Point(row + 0.5 * corner, columns[row] - 0.5 * (corner == 0))
            if count and chain[count - 1].y == point.y and chain[count - 1].x <= point.x:
                continue
            while count > 1:
                before, last = chain[count - 2], chain[count - 1]
                if (last.y - before.y) * (point.x - before.x) > (last.x - before.x) * (point.y - before.y):
                    break
                count -= 1
            chain[count] = point
            count += 1
    return count


cdef void _widen_to_hull(double* columns, Py_ssize_t height, Point* chain) noexcept nogil:
    """Replace each row's first column with the first whose middle lies in the hull."""
    cdef Py_ssize_t row, k = 0, count = _left_side(columns, height, chain)
    cdef Point upper, lower
    for row in range(height):
        while k + 2 < count and chain[k + 1].y < row:
            k += 1
        upper, lower = chain[k], chain[k + 1]
        columns[row] = ceil(upper.x + (lower.x - upper.x) * (row - upper.y) / (lower.y - upper.y) - 1e-9)


def hulls(const int32_t[:, ::1] labels, const int64_t[:, :] boxes, const int64_t[::1] numbers,
          double row_spacing, double column_spacing, double[:, ::1] out):
    cdef Py_ssize_t most = labels.shape[0], place, top, left, height, right, y, x, a, b, count, corners
    cdef double[:, ::1] sides = np.empty((2, most))
    cdef double[:, ::1] points = np.empty((6 * most, 2))
    cdef Point* chain = <Point*>&points[0, 0]
    # The right side is the left side of the mirror image, so its columns are negated.
    cdef double* starts = &sides[0, 0]
    cdef double* ends = &sides[1, 0]
    cdef double area, widest, down, across
    cdef int64_t number
    with nogil:
        for place in range(numbers.shape[0]):
            number = numbers[place]
            top, left, right = boxes[number, 0], boxes[number, 1], boxes[number, 3]
            height = boxes[number, 2] - top
            for y in range(height):
                starts[y] = ends[y] = INFINITY
                for x in range(left, right):
                    if labels[top + y, x] == number:
                        starts[y] = x - left
                        break
                for x in range(right - 1, left - 1, -1):
                    if labels[top + y, x] == number:
                        ends[y] = left - x
                        break
            _widen_to_hull(starts, height, chain)
            _widen_to_hull(ends, height, chain)
            area = widest = 0
            for y in range(height):
                if starts[y] <= -ends[y]:
                    area += 1 - ends[y] - starts[y]
                else:
                    starts[y] = ends[y] = INFINITY
            count = _left_side(starts, height, chain)
            corners = count + _left_side(ends, height, chain + count)
            for a in range(count, corners):
                chain[a].x = -chain[a].x
            for a in range(corners):
                for b in range(a):
                    down, across = (chain[a].y - chain[b].y) * row_spacing, (chain[a].x - chain[b].x) * column_spacing
                    widest = max(widest, down * down + across * across)
            out[0, place], out[1, place] = area, sqrt(widest)
