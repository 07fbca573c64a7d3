"""Canny's detector: a Gaussian blur, the Sobel gradient, its ridges, and hysteresis along them.

The ridges are found row by row, so that nothing but the result leaves the cache. The image's outermost
pixels are never ridges, so a walk along one needs no test of the borders.
"""

include "window.pxi"
include "operations.pxi"

from libc.stdlib cimport realloc
from libc.string cimport memchr, memset

ctypedef fused ridge_t:
    uint8_t
    float

cdef enum:
    WEAK = 1
    STRONG = 255
    PAIRS = 4
    RING = 4
    # Floats before and after a row of scratch, in addition to the blur's radius.
    MARGIN = 16


cdef struct Taps:
    (const float*)[PAIRS] before, after
    float[PAIRS] weights


cdef void add_taps(Taps taps, const float* centre, float weight, Py_ssize_t width, Target target) noexcept nogil:
    """Add four pairs of rows to the sums or, if there is one, to the weighted centre."""
    cdef float* sums = <float*>target
    cdef Py_ssize_t x
    if centre != NULL:
        for x in range(width):
            sums[x] = centre[x] * weight + four_pairs(&taps, x)
    else:
        for x in range(width):
            sums[x] += four_pairs(&taps, x)


cdef inline float pair(const Taps* taps, int k, Py_ssize_t x) noexcept nogil:
    return (taps.before[k][x] + taps.after[k][x]) * taps.weights[k]


cdef inline float four_pairs(const Taps* taps, Py_ssize_t x) noexcept nogil:
    return (pair(taps, 0, x) + pair(taps, 1, x)) + (pair(taps, 2, x) + pair(taps, 3, x))


cdef inline void repeat_ends(float* row, Py_ssize_t width, Py_ssize_t reach) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(reach):
        row[-1 - x], row[width + x] = row[0], row[width - 1]


cdef void blur_row(Window* window, const float* weights, Py_ssize_t y, float* blurred) noexcept nogil:
    cdef Py_ssize_t width = window.image.width, vectors = (width + 15) // 16 * 16, turn, k, distance
    cdef float* down = <float*>window.spare
    cdef Taps taps
    for turn in range(window.halo // PAIRS):
        for k in range(PAIRS):
            distance = turn * PAIRS + k + 1
            taps.before[k] = <float*>window_row(window, y - distance)
            taps.after[k] = <float*>window_row(window, y + distance)
            taps.weights[k] = weights[distance]
        add_taps(taps, NULL if turn else <float*>window_row(window, y), weights[0], vectors, down)
    repeat_ends(down, width, window.halo)
    for turn in range(window.halo // PAIRS):
        for k in range(PAIRS):
            distance = turn * PAIRS + k + 1
            taps.before[k], taps.after[k], taps.weights[k] = down - distance, down + distance, weights[distance]
        add_taps(taps, NULL if turn else down, weights[0], vectors, blurred)
    repeat_ends(blurred, width, 1)


cdef void sobel_row(Rows rows, Py_ssize_t width, Target along_x, Target along_y, Target lengths) noexcept nogil:
    cdef const float* above = <float*>rows.above
    cdef const float* middle = <float*>rows.middle
    cdef const float* below = <float*>rows.below
    cdef float diagonal, antidiagonal, u, v
    cdef Py_ssize_t x
    for x in range(width):
        diagonal, antidiagonal = below[x + 1] - above[x - 1], below[x - 1] - above[x + 1]
        u = (middle[x + 1] - middle[x - 1]) * <float>2 + (diagonal - antidiagonal)
        v = (below[x] - above[x]) * <float>2 + (diagonal + antidiagonal)
        (<float*>along_x)[x], (<float*>along_y)[x] = u, v
        (<float*>lengths)[x] = root(u * u + v * v) * <float>(1.0 / 255)


cdef inline float either(bint first, float a, float b) noexcept nogil:
    """Both are loaded before the choice, or the loop would not vectorise."""
    return a if first else b


cdef void suppress_row(
    Rows lengths, const float* along_x, const float* along_y, float low, Py_ssize_t width, Target heights
) noexcept nogil:
    """Keep the lengths that are no less than those interpolated a pixel ahead and behind along the gradient."""
    cdef const float* above = <float*>lengths.above
    cdef const float* middle = <float*>lengths.middle
    cdef const float* below = <float*>lengths.below
    cdef float u, v, major, minor, ahead, behind
    cdef bint steep, falling
    cdef Py_ssize_t x
    for x in range(width):
        u, v = magnitude(along_x[x]), magnitude(along_y[x])
        steep, falling = v > u, along_x[x] * along_y[x] >= 0
        major, minor = either(steep, v, u), either(steep, u, v)
        # Both are times `major`, which saves a division.
        ahead = either(steep, below[x], either(falling, middle[x + 1], middle[x - 1])) * (major - minor)
        ahead += either(falling, below[x + 1], below[x - 1]) * minor
        behind = either(steep, above[x], either(falling, middle[x - 1], middle[x + 1])) * (major - minor)
        behind += either(falling, above[x - 1], above[x + 1]) * minor
        (<float*>heights)[x] = either(
            (middle[x] >= low) & (either(ahead > behind, ahead, behind) <= middle[x] * major), middle[x], 0
        )


cdef void mark_row(const float* heights, float high, Py_ssize_t width, Target marks) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        (<uint8_t*>marks)[x] = (STRONG if heights[x] >= high else WEAK) if heights[x] > 0 else 0


cdef inline float* ring_row(float* ring, Py_ssize_t stride, Py_ssize_t y) noexcept nogil:
    return ring + (y & (RING - 1)) * stride


cdef inline Rows ring_rows(float* ring, Py_ssize_t stride, Py_ssize_t y, Py_ssize_t last) noexcept nogil:
    return Rows(ring_row(ring, stride, max(y - 1, 0)), ring_row(ring, stride, y), ring_row(ring, stride, min(y + 1, last)))


def find_ridges(image, weights, float low, float high, out, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image), ridges = map_for(&picture, out), taps = picture_of(weights)
    cdef Py_ssize_t width = picture.width, last = picture.height - 1, y
    check_region(&picture, top, bottom, 0, width)
    if taps.itemsize != 4 or taps.width % PAIRS != 1 or taps.width == 1:
        raise ValueError("expected float32 weights for the centre and for a multiple of four distances")
    cdef Py_ssize_t vectors = (width + 15) // 16 * 16, stride = vectors + 2 * MARGIN
    cdef Window window = open_window(&picture, taps.width - 1, sizeof(float))
    cdef void* memory = calloc((4 * RING + 1) * stride + 2 * MARGIN, sizeof(float))
    if memory == NULL:
        free(window.memory)
        raise MemoryError()
    cdef float* blurred = <float*>aligned(memory) + MARGIN
    cdef float* along_x = blurred + RING * stride
    cdef float* along_y = along_x + RING * stride
    cdef float* lengths = along_y + RING * stride
    cdef float* heights
    cdef Py_ssize_t first = max(top - 2, 0), next_blurred = first, next_gradient = max(top - 1, 0)
    with nogil:
        for y in range(top, bottom):
            while next_gradient <= min(y + 1, last):
                while next_blurred <= min(next_gradient + 1, last):
                    move_window(&window, next_blurred, next_blurred == first, <float*>NULL)
                    blur_row(&window, <float*>taps.data, next_blurred, ring_row(blurred, stride, next_blurred))
                    next_blurred += 1
                sobel_row(
                    ring_rows(blurred, stride, next_gradient, last), vectors, ring_row(along_x, stride, next_gradient),
                    ring_row(along_y, stride, next_gradient), ring_row(lengths, stride, next_gradient),
                )
                next_gradient += 1
            if y == 0 or y == last:
                memset(ridges.data + y * width * ridges.itemsize, 0, width * ridges.itemsize)
                continue
            heights = <float*>ridges.data + y * width if ridges.itemsize == 4 else lengths + RING * stride
            suppress_row(
                ring_rows(lengths, stride, y, last), ring_row(along_x, stride, y), ring_row(along_y, stride, y), low,
                width, heights,
            )
            heights[0] = heights[width - 1] = 0
            if ridges.itemsize == 1:
                mark_row(heights, high, width, ridges.data + y * width)
    free(memory)
    free(window.memory)


cdef struct Walk:
    # The places of the pixels that it has reached.
    Py_ssize_t* places
    Py_ssize_t count, room


cdef inline bint claim(ridge_t* pixel) noexcept nogil:
    """Whether this is a ridge that no walk has reached. A mark becomes strong, and a height negative."""
    cdef bint waiting
    if ridge_t is float:
        waiting = pixel[0] > 0
        pixel[0] = -pixel[0] if waiting else pixel[0]
    else:
        waiting = pixel[0] == WEAK
        pixel[0] |= -waiting
    return waiting


cdef int walk_from(Walk* walk, ridge_t* ridges, Py_ssize_t width, Py_ssize_t start) except -1 nogil:
    """Claim every waiting ridge pixel that is 8-connected to the one at ``start``."""
    cdef Py_ssize_t[8] steps = [-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1]
    cdef Py_ssize_t done = 0, count = 1, place = start, k
    cdef Py_ssize_t* places = walk.places
    claim(ridges + start)
    while done < count:
        if count + 8 > walk.room:
            places = <Py_ssize_t*>realloc(walk.places, 2 * (count + 8) * sizeof(Py_ssize_t))
            if places == NULL:
                with gil:
                    raise MemoryError()
            walk.places, walk.room = places, 2 * (count + 8)
        places[0] = start
        place = places[done]
        done += 1
        for k in range(8):
            places[count] = place + steps[k]
            count += claim(ridges + place + steps[k])
    walk.count = count
    return 0


cdef Picture ridges_of(array, Py_ssize_t itemsize) except *:
    """With its outermost pixels cleared, so that no walk can leave it."""
    cdef Picture ridges = picture_of(array, PyBUF_WRITABLE)
    cdef Py_ssize_t y, size = ridges.width * itemsize
    if ridges.channels != 1 or ridges.itemsize != itemsize:
        raise ValueError("expected what find_ridges wrote")
    memset(ridges.data, 0, size)
    memset(ridges.data + (ridges.height - 1) * size, 0, size)
    for y in range(1, ridges.height):
        memset(ridges.data + y * size - itemsize, 0, 2 * itemsize)
    return ridges


cdef void find_starts(const uint8_t* row, Py_ssize_t width, Target starts) noexcept nogil:
    """The weak marks beside a strong one. Few are, so most strong pixels are never visited."""
    cdef const uint8_t* above = row - width
    cdef const uint8_t* below = row + width
    cdef uint8_t around
    cdef Py_ssize_t x
    for x in range(1, width - 1):
        around = above[x - 1] | above[x] | above[x + 1] | row[x - 1] | row[x + 1] | below[x - 1] | below[x] | below[x + 1]
        (<uint8_t*>starts)[x] = (row[x] == WEAK) & (around == STRONG)


def keep_connected(marks, out):
    cdef Picture ridges = ridges_of(marks, 1), edges = map_for(&ridges, out)
    cdef Py_ssize_t width = ridges.width, size = width * ridges.height, x, y
    cdef uint8_t* pixels = ridges.data
    cdef uint8_t* bytes = edges.data
    cdef float* floats = <float*>edges.data
    cdef Walk walk = Walk(NULL, 0, 0)
    cdef uint8_t* found
    cdef uint8_t* starts = <uint8_t*>calloc(width, 1)
    if starts == NULL:
        raise MemoryError()
    try:
        with nogil:
            for y in range(1, ridges.height - 1):
                find_starts(pixels + y * width, width, starts)
                found = <uint8_t*>memchr(starts, 1, width)
                while found != NULL:
                    x = found - starts
                    if pixels[y * width + x] == WEAK:
                        walk_from(&walk, pixels, width, y * width + x)
                    found = <uint8_t*>memchr(found + 1, 1, width - x - 1)
            if edges.itemsize == 1:
                for x in range(size):
                    bytes[x] = STRONG if pixels[x] == STRONG else 0
            else:
                for x in range(size):
                    floats[x] = pixels[x] == STRONG
    finally:
        free(starts)
        free(walk.places)


def raise_to_peaks(heights):
    cdef Picture ridges = ridges_of(heights, 4)
    cdef float* pixels = <float*>ridges.data
    cdef Py_ssize_t size = ridges.width * ridges.height, place, k
    cdef Walk walk = Walk(NULL, 0, 0)
    cdef float peak
    try:
        with nogil:
            for place in range(size):
                if pixels[place] > 0:
                    walk_from(&walk, pixels, ridges.width, place)
                    peak = 0
                    for k in range(walk.count):
                        peak = max(peak, -pixels[walk.places[k]])
                    for k in range(walk.count):
                        pixels[walk.places[k]] = -min(peak, <float>1)
            for place in range(size):
                pixels[place] = magnitude(pixels[place])
    finally:
        free(walk.places)
