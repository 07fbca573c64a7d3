"""Bilinear sampling of an image at places that are an affine function of the output's."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

cdef extern from *:
    ctypedef void* Target "void* __restrict"

ctypedef fused sample_t:
    uint8_t
    uint16_t
    float

cdef enum:
    PIECE = 256


cdef struct Line:
    # Where one axis of the image is sampled along a row of the output. Pixels have their middles at whole numbers.
    double start, step
    Py_ssize_t size


cdef struct Places:
    # Along one axis: the first of two neighbours, and the share of the second.
    int32_t[PIECE] first
    float[PIECE] share


cdef inline bint is_inside(Line line, Py_ssize_t x) noexcept nogil:
    return -0.5 <= line.start + line.step * x < line.size - 0.5


cdef void find_places(Line line, int32_t start, int32_t count, Target found) noexcept nogil:
    cdef Places* places = <Places*>found
    cdef double place, zero = 0, last = line.size - 1
    cdef int32_t x, first, last_first = max(line.size - 2, 0)
    for x in range(count):
        place = min(max(line.start + line.step * <double>(start + x), zero), last)
        first = min(<int32_t>place, last_first)
        places.first[x], places.share[x] = first, <float>(place - first)


cdef void sample_piece(
    const sample_t* image, Line rows, Line columns, Py_ssize_t channels, Py_ssize_t start, Py_ssize_t count, sample_t* out
) noexcept nogil:
    """In stages, so that all but the fetching vectorises."""
    cdef Places ys, xs
    cdef int64_t[PIECE] offsets
    cdef sample_t[PIECE] a, b, c, d, blended
    cdef Py_ssize_t stride = columns.size * channels, x, channel
    cdef Py_ssize_t right = channels * (columns.size > 1), down = stride * (rows.size > 1)
    cdef const sample_t* corner
    cdef float upper, lower, value
    find_places(rows, start, count, &ys)
    find_places(columns, start, count, &xs)
    for x in range(count):
        offsets[x] = ys.first[x] * <int64_t>stride + xs.first[x] * <int64_t>channels
    for channel in range(channels):
        for x in range(count):
            corner = image + offsets[x] + channel
            a[x], b[x], c[x], d[x] = corner[0], corner[right], corner[down], corner[down + right]
        for x in range(count):
            upper = a[x] + (<float>b[x] - a[x]) * xs.share[x]
            lower = c[x] + (<float>d[x] - c[x]) * xs.share[x]
            value = upper + (lower - upper) * ys.share[x]
            blended[x] = <sample_t>value if sample_t is float else <sample_t><int32_t>(value + <float>0.5)
        if channels == 1:
            for x in range(count):
                out[x] = blended[x]
        else:
            for x in range(count):
                out[x * channels + channel] = blended[x]


cdef Py_ssize_t first_inside(Line line, Py_ssize_t width) noexcept nogil:
    """The first x at which the line has not yet to enter the image, or ``width``."""
    cdef Py_ssize_t low = 0, high = width, middle
    cdef double place
    while low < high:
        middle = (low + high) // 2
        place = line.start + line.step * middle
        if place < -0.5 if line.step >= 0 else place >= line.size - 0.5:
            low = middle + 1
        else:
            high = middle
    return low


def sample(const sample_t[:, :, ::1] image, const double[:, ::1] matrix, sample_t[:, :, ::1] out, Py_ssize_t top, Py_ssize_t bottom):
    cdef Py_ssize_t width = out.shape[1], channels = image.shape[2], y, start, stop, middle, high
    if not image.shape[0] * image.shape[1] * channels or out.shape[2] != channels or not 0 <= top <= bottom <= out.shape[0]:
        raise ValueError("the image is empty, or the output or the rows do not fit it")
    if (matrix.shape[0], matrix.shape[1]) != (2, 3):
        raise ValueError("the matrix must be 2 by 3")
    cdef Line rows, columns
    with nogil:
        for y in range(top, bottom):
            columns = Line(matrix[0, 1] * y + matrix[0, 2], matrix[0, 0], image.shape[1])
            rows = Line(matrix[1, 1] * y + matrix[1, 2], matrix[1, 0], image.shape[0])
            start = stop = max(first_inside(rows, width), first_inside(columns, width))
            high = width
            while stop < high:
                middle = (stop + high) // 2
                if is_inside(rows, middle) and is_inside(columns, middle):
                    stop = middle + 1
                else:
                    high = middle
            while start < stop:
                sample_piece(&image[0, 0, 0], rows, columns, channels, start, min(PIECE, stop - start), &out[y, start, 0])
                start += PIECE
