"""Fuzzy c-means on blocks of points, so that no pass holds more than one block's memberships."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np

include "operations.pxi"

ctypedef fused number:
    uint8_t
    uint16_t
    float
    double

ctypedef fused level:
    uint8_t
    uint16_t

cdef extern from *:
    ctypedef double* Lanes "double* __restrict"
    const double NEARLY_ZERO "1e-150"

# Each lane keeps sums of its own, so every build adds in the same order.
cdef enum:
    LANES = 64


cdef struct Block:
    # Some points: a row of LANES for each coordinate, for each cluster, or in all.
    Py_ssize_t clusters, columns
    const double* centres
    double* points
    double* distances
    double* shares
    double* least
    double* totals


cdef aligned_rows(Py_ssize_t count):
    """Zeros that begin on a cache line, since a vector that straddles two costs twice as much."""
    room = np.zeros(count * LANES + 8)
    return room[-room.ctypes.data % 64 // 8:][:count * LANES].reshape(count, LANES)


cdef open_block(Block* block, const double[:, ::1] centres, Py_ssize_t columns, double fuzziness):
    """Returns the block's memory, which the caller must keep."""
    cdef Py_ssize_t clusters = centres.shape[0]
    if centres.shape[1] != columns or not (clusters and columns):
        raise ValueError("the centres do not fit the points")
    cdef double[:, ::1] rows = aligned_rows(2 + 2 * clusters + columns)
    block.clusters, block.columns, block.centres = clusters, columns, &centres[0, 0]
    block.least, block.totals, block.distances = &rows[0, 0], &rows[1, 0], &rows[2, 0]
    block.shares, block.points = &rows[2 + clusters, 0], &rows[2 + 2 * clusters, 0]
    if fuzziness == 2:  # The power is 1.
        block.shares = block.distances
    return rows


cdef inline void fill(Lanes row, double value) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        row[lane] = value


cdef inline void add_squares(Lanes sums, Lanes values, double centre) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        sums[lane] += (values[lane] - centre) * (values[lane] - centre)


cdef inline void add_products(Lanes sums, Lanes first, Lanes second) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        sums[lane] += first[lane] * second[lane]


cdef inline void lower(Lanes least, Lanes values) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        least[lane] = values[lane] if values[lane] < least[lane] else least[lane]


cdef inline void compare(Lanes least, Lanes distances, Lanes totals) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        distances[lane] = least[lane] / distances[lane]
        totals[lane] += distances[lane]


cdef inline void compare_and_raise(Lanes least, Lanes distances, Lanes shares, Lanes totals, double power) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(LANES):
        distances[lane] = least[lane] / distances[lane]
        shares[lane] = exponential(power * logarithm(distances[lane]))
        totals[lane] += shares[lane]


cdef inline void pull(
    const double* shares, const double* ratios, Lanes scales, Lanes points, Py_ssize_t columns, Lanes masses, Lanes moments,
) noexcept nogil:
    """Add the points to one cluster's sums."""
    cdef double[LANES] pulls
    cdef Py_ssize_t lane, column, other
    cdef double first, second
    if columns == 3:  # Half the lanes keep the sums, which halves the stores.
        for lane in range(LANES // 2):
            other = lane + LANES // 2
            first, second = shares[lane] * ratios[lane] * scales[lane], shares[other] * ratios[other] * scales[other]
            masses[lane] += first + second
            moments[lane] += first * points[lane] + second * points[other]
            moments[LANES + lane] += first * points[LANES + lane] + second * points[LANES + other]
            moments[2 * LANES + lane] += first * points[2 * LANES + lane] + second * points[2 * LANES + other]
        return
    for lane in range(LANES):
        pulls[lane] = shares[lane] * ratios[lane] * scales[lane]
        masses[lane] += pulls[lane]
    for column in range(columns):
        add_products(moments + column * LANES, pulls, points + column * LANES)


cdef inline void measure_colours(
    const number* colours, const double* centres, Py_ssize_t clusters, Lanes points, Lanes distances, Lanes least,
) noexcept nogil:
    """With three columns known beforehand, they are sorted into rows by vectors, and a distance is stored once."""
    cdef Py_ssize_t lane, cluster
    cdef double red, green, blue, first, second, third, distance
    for lane in range(LANES):
        points[lane], points[LANES + lane] = colours[3 * lane], colours[3 * lane + 1]
        points[2 * LANES + lane] = colours[3 * lane + 2]
    for cluster in range(clusters):
        red, green, blue = centres[3 * cluster], centres[3 * cluster + 1], centres[3 * cluster + 2]
        for lane in range(LANES):
            first, second, third = points[lane] - red, points[LANES + lane] - green, points[2 * LANES + lane] - blue
            distance = NEARLY_ZERO + first * first + second * second + third * third
            distances[cluster * LANES + lane] = distance
            least[lane] = distance if distance < least[lane] else least[lane]


cdef inline void measure(Block block, const number* points, Py_ssize_t count) noexcept nogil:
    """Squared distances, and the least of them. None is 0, so a point on several centres is shared equally."""
    cdef Py_ssize_t lane, column, cluster
    cdef double* row
    fill(block.least, math.INFINITY)
    if block.columns == 3 and count == LANES:
        measure_colours(points, block.centres, block.clusters, block.points, block.distances, block.least)
        return
    for column in range(block.columns):
        for lane in range(count):
            block.points[column * LANES + lane] = points[lane * block.columns + column]
    for cluster in range(block.clusters):
        row = block.distances + cluster * LANES
        fill(row, NEARLY_ZERO)
        for column in range(block.columns):
            add_squares(row, block.points + column * LANES, block.centres[cluster * block.columns + column])
        lower(block.least, row)


cdef inline void share(Block block, double fuzziness) noexcept nogil:
    """Each distance becomes the ratio least / distance. A power of that is a share; over ``totals``, a membership."""
    cdef Py_ssize_t cluster
    fill(block.totals, NEARLY_ZERO)  # GCC clears a row of true zeros with a slow string instruction.
    for cluster in range(block.clusters):
        if fuzziness == 2:
            compare(block.least, block.distances + cluster * LANES, block.totals)
        else:
            compare_and_raise(
                block.least, block.distances + cluster * LANES, block.shares + cluster * LANES, block.totals, 1 / (fuzziness - 1)
            )


def accumulate(const number[:, ::1] points, const double[::1] weights, const double[:, ::1] centres, double fuzziness):
    cdef Block block
    memory = open_block(&block, centres, points.shape[1], fuzziness)
    cdef bint weighted = weights is not None
    if weighted and weights.shape[0] != points.shape[0]:
        raise ValueError("the weights do not fit the points")
    cdef double[:, :, ::1] moments = aligned_rows(block.clusters * block.columns).reshape(block.clusters, -1, LANES)
    cdef double[:, ::1] masses = aligned_rows(block.clusters)
    cdef double[::1] objective = np.zeros(LANES)
    cdef double[LANES] counts, scales, pulls
    cdef Py_ssize_t start = 0, count, lane, cluster
    with nogil:
        while start < points.shape[0]:
            count = min(<Py_ssize_t>LANES, points.shape[0] - start)
            measure(block, &points[start, 0], count)
            share(block, fuzziness)
            fill(counts, 1)
            for lane in range(count, LANES):
                counts[lane] = 0
            if weighted:
                for lane in range(count):
                    counts[lane] = weights[start + lane]
            # A membership to the power m is share * ratio / totals ** m.
            if fuzziness == 2:
                for lane in range(LANES):
                    scales[lane] = counts[lane] / (block.totals[lane] * block.totals[lane])
            else:
                for lane in range(LANES):
                    scales[lane] = counts[lane] * exponential(-fuzziness * logarithm(block.totals[lane]))
            for lane in range(LANES):
                pulls[lane] = scales[lane] * block.totals[lane]
            add_products(&objective[0], pulls, block.least)
            for cluster in range(block.clusters):
                pull(
                    block.shares + cluster * LANES, block.distances + cluster * LANES, scales, block.points, block.columns,
                    &masses[cluster, 0], &moments[cluster, 0, 0],
                )
            start += count
    return np.sum(moments, axis=2), np.sum(masses, axis=1), np.sum(objective)


def fill_memberships(const number[:, ::1] points, const double[:, ::1] centres, double fuzziness, real[:, ::1] out):
    cdef Block block
    memory = open_block(&block, centres, points.shape[1], fuzziness)
    if (out.shape[0], out.shape[1]) != (points.shape[0], block.clusters):
        raise ValueError("the output must be [points, clusters]")
    cdef Py_ssize_t start = 0, count, lane, cluster
    with nogil:
        while start < points.shape[0]:
            count = min(<Py_ssize_t>LANES, points.shape[0] - start)
            measure(block, &points[start, 0], count)
            share(block, fuzziness)
            for cluster in range(block.clusters):
                for lane in range(count):
                    out[start + lane, cluster] = <real>(block.shares[cluster * LANES + lane] / block.totals[lane])
            start += count


def fill_labels(const number[:, ::1] points, const double[:, ::1] centres, int32_t[::1] out):
    cdef Block block
    memory = open_block(&block, centres, points.shape[1], 2)
    if out.shape[0] != points.shape[0]:
        raise ValueError("the output does not fit the points")
    cdef Py_ssize_t start = 0, count, lane, cluster
    cdef double[LANES] labels
    cdef double* row
    with nogil:
        while start < points.shape[0]:
            count = min(<Py_ssize_t>LANES, points.shape[0] - start)
            measure(block, &points[start, 0], count)
            fill(labels, block.clusters - 1)
            for cluster in range(block.clusters - 2, -1, -1):
                row = block.distances + cluster * LANES
                for lane in range(LANES):
                    labels[lane] = cluster if row[lane] == block.least[lane] else labels[lane]
            for lane in range(count):
                out[start + lane] = <int32_t>labels[lane]
            start += count


def histogram(const level[::1] values):
    # Four sets of counts, so that a run of one value does not wait on its own last store.
    cdef int64_t[:, ::1] counts = np.zeros((4, 1 << 8 * sizeof(level)), np.int64)
    cdef Py_ssize_t index
    with nogil:
        for index in range(values.shape[0]):
            counts[index & 3, values[index]] += 1
    return np.sum(counts, axis=0)


def look_up(const level[::1] values, const int32_t[::1] table, int32_t[::1] out):
    if table.shape[0] != 1 << 8 * sizeof(level) or out.shape[0] != values.shape[0]:
        raise ValueError("the table or the output does not fit the values")
    cdef Py_ssize_t index
    with nogil:
        for index in range(values.shape[0]):
            out[index] = table[values[index]]
