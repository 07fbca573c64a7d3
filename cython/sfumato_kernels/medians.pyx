"""The median of a square window: by a sorting network up to 5x5, and beyond that bit by bit from counts."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

import numpy as np

cdef extern from *:
    ctypedef void* Target "void* __restrict"

ctypedef fused key_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    BLOCK = 512


cdef inline void add_below(
    key_t* counts, const key_t* row, const key_t* trials, Py_ssize_t step, Py_ssize_t side, Py_ssize_t width
) noexcept nogil:
    """Three taps to a pass, since loading and storing the counts costs as much as a tap."""
    cdef Py_ssize_t x, tap
    for tap in range(side // 3):
        for x in range(width):
            counts[x] += <key_t>(row[x] < trials[x]) + <key_t>(row[x + step] < trials[x]) + <key_t>(row[x + 2 * step] < trials[x])
        row += 3 * step
    for tap in range(side % 3):
        for x in range(width):
            counts[x] += row[x] < trials[x]
        row += step


def medians(
    const key_t[:, ::1] padded, Py_ssize_t channels, Py_ssize_t radius, int bits, key_t[:, ::1] out,
    Py_ssize_t top, Py_ssize_t bottom,
):
    cdef Py_ssize_t side = 2 * radius + 1, count = out.shape[1], y, block, left, width, x, down
    if (padded.shape[0], padded.shape[1]) != (out.shape[0] + 2 * radius, count + 2 * radius * channels):
        raise ValueError("the image must be padded by the radius")
    if radius < 0 or channels < 1 or not 0 <= top <= bottom <= out.shape[0]:
        raise ValueError("the radius, the channels or the rows do not fit the image")
    if side * side > <key_t>-1 or not 0 <= bits <= <int>(8 * sizeof(key_t)):
        raise ValueError("the type cannot count such a window, or has fewer bits")
    cdef key_t[BLOCK] trials, counts, found
    cdef key_t half = side * side // 2, bit
    cdef int place
    with nogil:
        for y in range(top, bottom):
            for block in range((count + BLOCK - 1) // BLOCK):
                left = block * BLOCK
                width = min(BLOCK, count - left)
                for x in range(width):
                    found[x] = 0
                # The median is the greatest number with at most half of the window below it.
                for place in range(bits - 1, -1, -1):
                    bit = <key_t>1 << place
                    for x in range(width):
                        trials[x], counts[x] = found[x] | bit, 0
                    for down in range(side):
                        add_below(&counts[0], &padded[y + down, left], &trials[0], channels, side, width)
                    for x in range(width):
                        found[x] |= bit if counts[x] <= half else 0
                for x in range(width):
                    out[y, left + x] = found[x]


cdef inline void order(key_t* a, key_t* b) noexcept nogil:
    a[0], b[0] = min(a[0], b[0]), max(a[0], b[0])


cdef inline void sort_three(key_t* v) noexcept nogil:
    order(v, v + 1)
    order(v + 1, v + 2)
    order(v, v + 1)


cdef inline void sort_five(key_t* v) noexcept nogil:
    order(v, v + 1)
    order(v + 3, v + 4)
    order(v + 2, v + 4)
    order(v + 2, v + 3)
    order(v, v + 3)
    order(v, v + 2)
    order(v + 1, v + 4)
    order(v + 1, v + 3)
    order(v + 1, v + 2)


cdef inline void sort_run(const key_t* first, Py_ssize_t step, int side, key_t* v) noexcept nogil:
    v[0], v[1], v[2] = first[0], first[step], first[2 * step]
    if side == 3:
        sort_three(v)
    else:
        v[3], v[4] = first[3 * step], first[4 * step]
        sort_five(v)


cdef void sort_columns(
    const key_t** rows, int side, Py_ssize_t count, Target a, Target b, Target c, Target d, Target e
) noexcept nogil:
    """Each column is sorted once, for all the windows that hold it."""
    cdef const key_t* top = rows[0]
    cdef const key_t* second = rows[1]
    cdef const key_t* third = rows[2]
    cdef const key_t* fourth = rows[side - 2]
    cdef const key_t* bottom = rows[side - 1]
    cdef key_t[5] v
    cdef Py_ssize_t x
    if side == 3:
        for x in range(count):
            v[0], v[1], v[2] = top[x], second[x], third[x]
            sort_three(&v[0])
            (<key_t*>a)[x], (<key_t*>b)[x], (<key_t*>c)[x] = v[0], v[1], v[2]
        return
    for x in range(count):
        v[0], v[1], v[2], v[3], v[4] = top[x], second[x], third[x], fourth[x], bottom[x]
        sort_five(&v[0])
        (<key_t*>a)[x], (<key_t*>b)[x], (<key_t*>c)[x], (<key_t*>d)[x], (<key_t*>e)[x] = v[0], v[1], v[2], v[3], v[4]


cdef void pick_medians(
    const key_t* ranks, Py_ssize_t stride, Py_ssize_t step, int side, Py_ssize_t count, key_t* medians
) noexcept nogil:
    """With a window's columns and then its rows in order, the median lies on the rising diagonal or beside it."""
    cdef key_t[5] a, b, c, d, e, v
    # The compiler can tell that an array of its own overlaps none of the 25 inputs.
    cdef key_t[BLOCK] found
    cdef Py_ssize_t x
    if side == 3:
        for x in range(count):
            sort_run(ranks + x, step, 3, &a[0])
            sort_run(ranks + stride + x, step, 3, &b[0])
            sort_run(ranks + 2 * stride + x, step, 3, &c[0])
            v[0], v[1], v[2] = a[2], b[1], c[0]
            sort_three(&v[0])
            medians[x] = v[1]
        return
    for x in range(count):
        sort_run(ranks + x, step, 5, &a[0])
        sort_run(ranks + stride + x, step, 5, &b[0])
        sort_run(ranks + 2 * stride + x, step, 5, &c[0])
        sort_run(ranks + 3 * stride + x, step, 5, &d[0])
        sort_run(ranks + 4 * stride + x, step, 5, &e[0])
        v[0], v[1], v[2], v[3], v[4] = a[4], b[3], c[2], d[1], e[0]
        sort_five(&v[0])
        v[0], v[1] = max(a[3], b[2], c[1], d[0]), min(b[4], c[3], d[2], e[1])
        sort_three(&v[0])
        found[x] = v[1]
    memcpy(medians, found, count * sizeof(key_t))


def small_medians(
    const key_t[:, ::1] image, Py_ssize_t channels, int radius, key_t[:, ::1] out, Py_ssize_t top, Py_ssize_t bottom
):
    cdef Py_ssize_t height = image.shape[0], count = image.shape[1], margin = radius * channels, y, k, x
    if (out.shape[0], out.shape[1]) != (height, count) or not 0 <= top <= bottom <= height:
        raise ValueError("the output or the rows do not fit the image")
    if radius not in (1, 2) or not 0 < channels <= count:
        raise ValueError("the radius must be 1 or 2, and there must be a pixel")
    cdef key_t[:, ::1] ranks = np.empty((5, count + 2 * margin), f"u{sizeof(key_t)}")
    cdef const key_t* rows[5]
    cdef key_t* row
    cdef int side = 2 * radius + 1
    with nogil:
        for y in range(top, bottom):
            for k in range(side):
                rows[k] = &image[min(max(y + k - radius, 0), height - 1), 0]
            sort_columns(
                &rows[0], side, count,
                &ranks[0, margin], &ranks[1, margin], &ranks[2, margin], &ranks[3, margin], &ranks[4, margin],
            )
            for k in range(side):
                row = &ranks[k, margin]
                for x in range(margin):
                    row[-1 - x], row[count + x] = row[channels - 1 - x], row[count - channels + x]
            for k in range((count + BLOCK - 1) // BLOCK):
                x = k * BLOCK
                pick_medians(&ranks[0, x], ranks.shape[1], channels, side, min(BLOCK, count - x), &out[y, x])
