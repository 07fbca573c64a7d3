"""From masks to numbered objects. Objects are numbered from 1, in the order of their first pixels."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


cdef inline int32_t root_of(int32_t* parent, int32_t node) noexcept nogil:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def components(const uint8_t[:, ::1] mask, int32_t[:, ::1] out, bint diagonal):
    cdef Py_ssize_t height = mask.shape[0], width = mask.shape[1], y, x, start, above, stop
    # Each stretch of a row is a node of a union-find forest, whose roots are the earliest stretches.
    cdef int32_t[::1] forest = np.empty(height * (width + 1) // 2 + 2, np.int32)
    cdef int32_t* parent = &forest[0]
    cdef int32_t nodes = 0, count = 0, node, own, other, last
    with nogil:
        parent[0] = 0
        for y in range(height):
            x = 0
            while x < width:
                if not mask[y, x]:
                    out[y, x] = 0
                    x += 1
                    continue
                nodes += 1
                parent[nodes], start = nodes, x
                while x < width and mask[y, x]:
                    out[y, x] = nodes
                    x += 1
                last, stop = 0, min(x + diagonal, width) if y else 0
                for above in range(max(start - diagonal, 0), stop):
                    if out[y - 1, above] and out[y - 1, above] != last:
                        last = out[y - 1, above]
                        own, other = root_of(parent, nodes), root_of(parent, last)
                        parent[max(own, other)] = min(own, other)
        for node in range(1, nodes + 1):
            if parent[node] == node:
                count += 1
                parent[node] = count
            else:
                parent[node] = parent[parent[node]]
        for y in range(height):
            for x in range(width):
                out[y, x] = parent[out[y, x]]
    return count


def distances(const uint8_t[:, ::1] mask, float[:, ::1] out):
    cdef Py_ssize_t height = mask.shape[0], width = mask.shape[1], y, x, start, stop
    cdef float far = height + width
    cdef Py_ssize_t[::1] centres = np.empty(width, np.intp)
    cdef double[::1] lifts = np.empty(width), starts = np.empty(width)
    with nogil:
        for x in range(width):
            out[0, x] = far if mask[0, x] else 0
        for y in range(1, height):
            for x in range(width):
                out[y, x] = out[y - 1, x] + 1 if mask[y, x] else 0
        for y in range(height - 2, -1, -1):
            for x in range(width):
                out[y, x] = min(out[y, x], out[y + 1, x] + 1)
        for y in range(height):
            x = 0
            while x < width:
                start = x
                while x < width and mask[y, x]:
                    x += 1
                if x > start:  # With the 0 on either side, if there is one.
                    start, stop = max(start - 1, 0), min(x + 1, width)
                    _lower_envelope(&out[y, start], stop - start, &centres[0], &lifts[0], &starts[0])
                x += 1


cdef void _lower_envelope(
    float* row, Py_ssize_t length, Py_ssize_t* centres, double* lifts, double* starts
) noexcept nogil:
    """From distances within columns to true ones, by Felzenszwalb and Huttenlocher's parabolas."""
    cdef Py_ssize_t x, last = -1, current = 0
    cdef double lift, crossing = 0
    for x in range(length):
        lift = <double>row[x] * row[x] + <double>x * x
        while last >= 0:
            crossing = (lift - lifts[last]) / (2 * (x - centres[last]))
            if crossing > starts[last]:
                break
            last -= 1
        last += 1
        centres[last], lifts[last], starts[last] = x, lift, crossing if last else -1
    for x in range(length):
        while current < last and starts[current + 1] < x:
            current += 1
        row[x] = sqrtf(<float>(lifts[current] + <double>x * (x - 2 * centres[current])))


def basins(
    const float[:, ::1] heights, const int64_t[::1] order, float depth, float share, int32_t[:, ::1] out
):
    cdef Py_ssize_t height = heights.shape[0], width = heights.shape[1], rank, y, x, row, column
    cdef int32_t[::1] forest = np.zeros(order.shape[0] + 1, np.int32)
    cdef float[::1] peaks = np.empty(order.shape[0] + 1, np.float32)
    cdef int32_t* parent = &forest[0]
    cdef int32_t count = 0, own, other, lower
    cdef float level, steepest, slope
    with nogil:
        for rank in range(order.shape[0]):
            y, x = order[rank] // width, order[rank] % width
            level, own, steepest = heights[y, x], 0, -1
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    if out[row, column]:
                        slope = (heights[row, column] - level) * (1 if row == y or column == x else <float>0.7071)
                        if slope > steepest:
                            own, steepest = out[row, column], slope
            if not own:
                count += 1
                own, parent[count], peaks[count] = count, count, level
            out[y, x] = own
            # Where two basins meet, this is their saddle. A peak that hardly rises above it is no object.
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    if out[row, column] and out[row, column] != out[y, x]:
                        own, other = root_of(parent, out[y, x]), root_of(parent, out[row, column])
                        lower = max(own, other)
                        if own != other and peaks[lower] - level < depth + share * peaks[lower]:
                            parent[lower] = min(own, other)
        for rank in range(order.shape[0]):
            y, x = order[rank] // width, order[rank] % width
            out[y, x] = root_of(parent, out[y, x])
    return count


def renumber(int32_t[:, ::1] labels, const uint8_t[::1] kept):
    cdef int32_t[::1] numbers = np.zeros(kept.shape[0], np.int32)
    cdef Py_ssize_t y, x
    cdef int32_t count = 0, label
    with nogil:
        for y in range(labels.shape[0]):
            for x in range(labels.shape[1]):
                label = labels[y, x]
                if label:
                    if kept[label] and not numbers[label]:
                        count += 1
                        numbers[label] = count
                    labels[y, x] = numbers[label]
    return count


def grow(int32_t[:, ::1] labels, const float[:, ::1] costs, const uint8_t[:, ::1] mask, float reach):
    cdef Py_ssize_t height = labels.shape[0], width = labels.shape[1], y, x, row, column, at
    cdef float[:, ::1] spent = np.where(np.asarray(labels), np.float32(0), np.float32(np.inf))
    cdef float[:, ::1] travelled = np.zeros((height, width), np.float32)
    cdef _Heap heap = _Heap(height * width)
    cdef float length, total
    with nogil:
        for y in range(height):
            for x in range(width):
                if labels[y, x]:
                    heap.lower(y * width + x, &spent[0, 0])
        while heap.size:
            at = heap.pop(&spent[0, 0])
            y, x = at // width, at % width
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    length = 1 if row == y or column == x else <float>1.41421
                    total = spent[y, x] + length * costs[row, column]
                    if mask[row, column] and total < spent[row, column] and travelled[y, x] + length <= reach:
                        spent[row, column], labels[row, column] = total, labels[y, x]
                        travelled[row, column] = travelled[y, x] + length
                        heap.lower(row * width + column, &spent[0, 0])


cdef class _Heap:
    """Pixels by their keys, and those of equal key by place, so that the order never depends on the rest."""

    cdef int64_t[::1] pixels, places
    cdef Py_ssize_t size

    def __init__(self, Py_ssize_t most):
        self.pixels, self.places, self.size = np.empty(most + 1, np.int64), np.zeros(most, np.int64), 0

    cdef inline bint before(self, int64_t one, int64_t other, const float* keys) noexcept nogil:
        return keys[one] < keys[other] or (keys[one] == keys[other] and one < other)

    cdef inline void put(self, int64_t pixel, Py_ssize_t place) noexcept nogil:
        self.pixels[place], self.places[pixel] = pixel, place

    cdef void lower(self, int64_t pixel, const float* keys) noexcept nogil:
        """Add a pixel, or move it up once its key has fallen."""
        cdef Py_ssize_t place = self.places[pixel]
        if not place:
            self.size += 1
            place = self.size
        while place > 1 and self.before(pixel, self.pixels[place // 2], keys):
            self.put(self.pixels[place // 2], place)
            place //= 2
        self.put(pixel, place)

    cdef int64_t pop(self, const float* keys) noexcept nogil:
        cdef int64_t first = self.pixels[1], last = self.pixels[self.size]
        cdef Py_ssize_t place = 1, child = 2
        self.size -= 1
        while child <= self.size:
            child += child < self.size and self.before(self.pixels[child + 1], self.pixels[child], keys)
            if not self.before(self.pixels[child], last, keys):
                break
            self.put(self.pixels[child], place)
            place, child = child, 2 * child
        self.put(last, place)
        self.places[first] = 0
        return first
