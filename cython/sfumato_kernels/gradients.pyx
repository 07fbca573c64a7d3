"""The x and y gradients of an image: their extremes, and a table lookup on both.

The 3x3 operator is a central difference, smoothed across it with the weights (side, centre, side). An 8-bit
image is worked in 16-bit arithmetic. Other images are worked in float32, and their gradients are absolute.
"""

include "window.pxi"
include "operations.pxi"
include "byte_table.pxi"

from libc.stdlib cimport malloc

cdef extern from "<stdlib.h>" nogil:
    int c_abs "abs"(int value)

ctypedef fused entry_t:
    uint8_t
    uint16_t

# Each loop is built for absolute whole gradients, signed whole ones, and absolute floats.
ctypedef fused gradient_t:
    uint16_t
    int16_t
    float

cdef enum:
    GROUP = 16
    CHUNK = 128


cdef struct Weights:
    int16_t side, centre


cdef inline void gradients_at(
    Rows rows, Py_ssize_t x, Weights weights, level_t* u, level_t* v, bint absolute
) noexcept nogil:
    cdef const level_t* above = <level_t*>rows.above + x - 1
    cdef const level_t* middle = <level_t*>rows.middle + x - 1
    cdef const level_t* below = <level_t*>rows.below + x - 1
    cdef level_t diagonal = below[2] - above[0], antidiagonal = below[0] - above[2]
    cdef level_t across = middle[2] - middle[0], down = below[1] - above[1]
    diagonal *= weights.side
    antidiagonal *= weights.side
    across *= weights.centre
    down *= weights.centre
    u[0], v[0] = across + (diagonal - antidiagonal), down + (diagonal + antidiagonal)
    if level_t is float:
        u[0], v[0] = magnitude(u[0]), magnitude(v[0])
    elif absolute:
        u[0], v[0] = <int16_t>c_abs(u[0]), <int16_t>c_abs(v[0])


cdef struct Lanes:
    # Running extremes for each place in a vector. They become one only after the last row.
    int16_t[VECTOR] low_u, low_v, high_u, high_v


cdef inline void widen_lanes(
    Rows rows, Weights weights, Py_ssize_t start, Py_ssize_t count, Target running, bint absolute
) noexcept nogil:
    cdef Lanes* lanes = <Lanes*>running
    cdef int16_t u, v
    cdef Py_ssize_t k
    for k in range(count):
        gradients_at(rows, start + k, weights, &u, &v, absolute)
        lanes.low_u[k], lanes.low_v[k] = min(lanes.low_u[k], u), min(lanes.low_v[k], v)
        lanes.high_u[k], lanes.high_v[k] = max(lanes.high_u[k], u), max(lanes.high_v[k], v)


cdef void widen_whole_extremes(
    Window* window, Weights weights, Py_ssize_t left, Py_ssize_t right, Py_ssize_t top, Py_ssize_t bottom,
    float* ends, gradient_t* kind,
) noexcept nogil:
    cdef Lanes lanes
    cdef Rows rows
    cdef Py_ssize_t y, k
    for k in range(VECTOR):
        lanes.low_u[k] = lanes.low_v[k] = 32767
        lanes.high_u[k] = lanes.high_v[k] = -32767
    for y in range(top, bottom):
        rows = rows_at(window, y, y == top, <int16_t*>NULL)
        if right - left < VECTOR:
            widen_lanes(rows, weights, left, right - left, &lanes, gradient_t is uint16_t)
            continue
        for k in range((right - left - 1) // VECTOR):
            widen_lanes(rows, weights, left + k * VECTOR, VECTOR, &lanes, gradient_t is uint16_t)
        widen_lanes(rows, weights, right - VECTOR, VECTOR, &lanes, gradient_t is uint16_t)
    for k in range(VECTOR):
        widen(ends, lanes.low_u[k], lanes.low_v[k], lanes.high_u[k], lanes.high_v[k])


cdef void widen_float_extremes(Rows rows, Weights weights, Py_ssize_t left, Py_ssize_t right, float* ends) noexcept nogil:
    cdef float u, v
    cdef int32_t low_u = 0x7F800000, low_v = 0x7F800000, high_u = 0, high_v = 0
    cdef Py_ssize_t x
    for x in range(left, right):
        gradients_at(rows, x, weights, &u, &v, True)
        low_u, low_v = min(low_u, bits_of(u)), min(low_v, bits_of(v))
        high_u, high_v = max(high_u, bits_of(u)), max(high_v, bits_of(v))
    widen(ends, float_of(low_u), float_of(low_v), float_of(high_u), float_of(high_v))


cdef inline void widen(float* ends, float low_u, float low_v, float high_u, float high_v) noexcept nogil:
    ends[0], ends[1] = min(ends[0], low_u), min(ends[1], low_v)
    ends[2], ends[3] = max(ends[2], high_u), max(ends[3], high_v)


cdef Window window_for(Picture* image, int side, int centre, bint absolute) except *:
    if c_abs(centre) + 2 * c_abs(side) > 64 or not (absolute or image.itemsize == 1):
        raise ValueError("the weights must be small, and only an 8-bit image has signed gradients")
    return open_window(image, 1, sizeof(float))


def extremes(image, int16_t side, int16_t centre, bint absolute,
             Py_ssize_t left, Py_ssize_t right, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image)
    check_region(&picture, top, bottom, left, right)
    cdef float[4] ends = [math.INFINITY, math.INFINITY, -math.INFINITY, -math.INFINITY]
    cdef Weights weights = Weights(side, centre)
    cdef Py_ssize_t y
    cdef Window window = window_for(&picture, side, centre, absolute)
    with nogil:
        if picture.itemsize > 1:
            for y in range(top, bottom):
                widen_float_extremes(rows_at(&window, y, y == top, <float*>NULL), weights, left, right, ends)
        elif absolute:
            widen_whole_extremes(&window, weights, left, right, top, bottom, ends, <uint16_t*>NULL)
        else:
            widen_whole_extremes(&window, weights, left, right, top, bottom, ends, <int16_t*>NULL)
    free(window.memory)
    return [ends[0], ends[1]], [ends[2], ends[3]]


cdef struct Axis:
    # A whole value has level (min(max(value + offset, 0), span) * gain * multiplier / 65536 + 4) / 8.
    int16_t offset, span
    uint16_t gain, multiplier
    float scale, last_level


cdef Axis axis_of(int offset, double span, double levels_per_unit, Py_ssize_t levels) except *:
    if not (0 < span < 16384 and levels <= 4096 and 0 <= span * levels_per_unit < levels - 0.75):
        raise ValueError("the axis does not fit the table")
    cdef int gain = 65535 // max(<int>span, 1)
    cdef double multiplier = min(levels_per_unit * 8 * 65536 / gain + 0.5, 65535.0)
    return Axis(offset, <int16_t>span, gain, <uint16_t>multiplier, levels_per_unit, span * levels_per_unit)


cdef inline uint16_t whole_level(int16_t value, Axis axis, bint absolute) noexcept nogil:
    cdef int16_t zero = 0
    if not absolute:
        value += axis.offset
        value = max(value, zero)
    cdef uint16_t spread = <uint16_t>min(value, axis.span) * axis.gain
    cdef uint16_t eighths = (<uint32_t>spread * axis.multiplier) >> 16
    return <uint16_t>(eighths + 4) >> 3


cdef inline int32_t float_level(float value, Axis axis) noexcept nogil:
    value *= axis.scale
    return <int32_t>((value if value < axis.last_level else axis.last_level) + <float>0.5)


cdef struct Lookup:
    Weights weights
    Axis axis_u, axis_v
    const void* table
    uint16_t stride, reach


cdef Lookup lookup_of(int16_t side, int16_t centre, axis_u, axis_v, Picture* table) except *:
    return Lookup(
        Weights(side, centre),
        axis_of(axis_u[0], axis_u[1], axis_u[2], table.height),
        axis_of(axis_v[0], axis_v[1], axis_v[2], table.width),
        table.data,
        table.width,
        0,
    )


cdef inline uint32_t cell_at(Lookup* lookup, Rows rows, Py_ssize_t x, gradient_t* kind) noexcept nogil:
    cdef int16_t u, v
    cdef float real_u, real_v
    cdef bint absolute = gradient_t is not int16_t
    if gradient_t is float:
        gradients_at(rows, x, lookup.weights, &real_u, &real_v, absolute)
        return float_level(real_u, lookup.axis_u) * lookup.stride + float_level(real_v, lookup.axis_v)
    else:
        gradients_at(rows, x, lookup.weights, &u, &v, absolute)
        return <uint32_t>whole_level(u, lookup.axis_u, absolute) * lookup.stride + whole_level(v, lookup.axis_v, absolute)


cdef inline void fetch(const entry_t* table, const uint32_t* cells, Py_ssize_t count, entry_t* found) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        found[x] = table[cells[x]]


cdef void look_up_row(Lookup lookup, Rows rows, Py_ssize_t width, entry_t* row, gradient_t* kind) noexcept nogil:
    """Each turn finds one group's cells and fetches an earlier group's, so vector and scalar work overlap."""
    cdef uint32_t[CHUNK] cells
    cdef Py_ssize_t group, k, start, groups = (width + GROUP - 1) // GROUP, lag = CHUNK // GROUP - 1
    cdef uint32_t* ring
    for group in range(groups + lag):
        if group < groups:
            ring = cells + (<size_t>group * GROUP) % CHUNK
            for k in range(GROUP):
                ring[k] = cell_at(&lookup, rows, group * GROUP + k, kind)
        start = (group - lag) * GROUP
        ring = cells + <size_t>start % CHUNK
        if start + GROUP > width:
            fetch(<const entry_t*>lookup.table, ring, width - start, row + start)
        elif start >= 0:
            fetch(<const entry_t*>lookup.table, ring, GROUP, row + start)


cdef struct Levels:
    uint16_t[PIECE + SLACK] u, v, greater


cdef inline uint16_t greater_within(uint16_t u, uint16_t v, uint16_t reach) noexcept nogil:
    """Or, beyond the reach, a level that no table of bytes has."""
    cdef uint16_t total = u + v, greater = max(u, v), none = 0xFFFF
    return greater if total < reach else none


cdef void find_levels(
    Lookup lookup, Rows rows, Py_ssize_t start, Py_ssize_t count, Target found, gradient_t* kind
) noexcept nogil:
    """Of absolute gradients."""
    cdef Levels* levels = <Levels*>found
    cdef int16_t u, v
    cdef float real_u, real_v
    cdef uint16_t first, second
    cdef Py_ssize_t x
    for x in range((count + VECTOR - 1) & -VECTOR):
        if gradient_t is float:
            gradients_at(rows, start + x, lookup.weights, &real_u, &real_v, True)
            first, second = float_level(real_u, lookup.axis_u), float_level(real_v, lookup.axis_v)
        else:
            gradients_at(rows, start + x, lookup.weights, &u, &v, True)
            first, second = whole_level(u, lookup.axis_u, True), whole_level(v, lookup.axis_v, True)
        levels.u[x], levels.v[x], levels.greater[x] = first, second, greater_within(first, second, lookup.reach)


cdef void fetch_levels(
    const Lookup* lookup, const ByteTable* direct, const Levels* levels, Py_ssize_t count, uint8_t* found
) noexcept nogil:
    """By the greater level where that decides, and else from the whole table. Both give the same bytes."""
    cdef uint16_t[PIECE + SLACK] missed
    cdef uint32_t[PIECE] cells
    cdef const uint8_t* table = <uint8_t*>lookup.table
    cdef Py_ssize_t k, x, misses = count
    cdef uint16_t stride = lookup.stride
    if HAS_BYTE_SHUFFLES and direct.size:
        misses = read_bytes(direct, levels.greater, count, found, missed)
    if 3 * misses > count:
        for x in range(count):
            cells[x] = <uint32_t>levels.u[x] * stride + levels.v[x]
        fetch(table, cells, count, found)
        return
    for k in range(misses):
        x = missed[k]
        found[x] = table[<uint32_t>levels.u[x] * stride + levels.v[x]]


cdef void look_up_by_greater(
    Lookup* lookup, const ByteTable* direct, Rows rows, Py_ssize_t width, uint8_t* row, gradient_t* kind
) noexcept nogil:
    cdef Levels levels
    cdef Py_ssize_t piece, start
    for piece in range((width + PIECE - 1) // PIECE):
        start = piece * PIECE
        find_levels(lookup[0], rows, start, min(PIECE, width - start), &levels, kind)
        fetch_levels(lookup, direct, &levels, min(PIECE, width - start), row + start)


cdef void look_up_rows(
    Lookup* lookup, const ByteTable* direct, Window* window, Picture* edges, Py_ssize_t top, Py_ssize_t bottom, gradient_t* kind
) noexcept nogil:
    cdef Py_ssize_t y
    cdef Rows rows
    for y in range(top, bottom):
        if gradient_t is float:
            rows = rows_at(window, y, y == top, kind)
        else:
            rows = rows_at(window, y, y == top, <int16_t*>NULL)
        if HAS_BYTE_SHUFFLES and direct.size:
            look_up_by_greater(lookup, direct, rows, edges.width, edges.data + y * edges.width, kind)
        elif edges.itemsize == 1:
            look_up_row(lookup[0], rows, edges.width, <uint8_t*>edges.data + y * edges.width, kind)
        else:
            look_up_row(lookup[0], rows, edges.width, <uint16_t*>window.spare, kind)
            store_words(<uint16_t*>window.spare, edges, y)


def mark(image, int16_t side, int16_t centre, bint absolute, axis_u, axis_v, seen, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image), cells = picture_of(seen, PyBUF_WRITABLE)
    check_region(&picture, top, bottom, 0, picture.width)
    if picture.itemsize != 1 or cells.itemsize != 1:
        raise ValueError("the image and the marks must be 8-bit")
    cdef Lookup lookup = lookup_of(side, centre, axis_u, axis_v, &cells)
    cdef Window window = window_for(&picture, side, centre, absolute)
    cdef uint32_t* found = <uint32_t*>window.spare
    cdef Py_ssize_t x, y
    cdef Rows rows
    with nogil:
        for y in range(top, bottom):
            rows = rows_at(&window, y, y == top, <int16_t*>NULL)
            if absolute:
                find_cells(lookup, rows, picture.width, found, <uint16_t*>NULL)
            else:
                find_cells(lookup, rows, picture.width, found, <int16_t*>NULL)
            for x in range(picture.width):
                cells.data[found[x]] = 1
    free(window.memory)


cdef void find_cells(Lookup lookup, Rows rows, Py_ssize_t width, Target cells, gradient_t* kind) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        (<uint32_t*>cells)[x] = cell_at(&lookup, rows, x, kind)


def look_up(image, int16_t side, int16_t centre, bint absolute, axis_u, axis_v, table, out,
            Py_ssize_t top, Py_ssize_t bottom, bytes direct not None=b"", uint16_t reach=0):
    cdef Picture picture = picture_of(image), surface = picture_of(table), edges = map_for(&picture, out)
    check_region(&picture, top, bottom, 0, picture.width)
    if surface.itemsize != (1 if edges.itemsize == 1 else 2):
        raise ValueError("uint8 output needs a uint8 table, and float32 output a uint16 one")
    cdef Lookup lookup = lookup_of(side, centre, axis_u, axis_v, &surface)
    cdef ByteTable by_greater
    lookup.reach = reach
    fill_byte_table(&by_greater, direct if absolute and edges.itemsize == 1 else b"")
    cdef Window window = window_for(&picture, side, centre, absolute)
    with nogil:
        if picture.itemsize > 1:
            look_up_rows(&lookup, &by_greater, &window, &edges, top, bottom, <float*>NULL)
        elif absolute:
            look_up_rows(&lookup, &by_greater, &window, &edges, top, bottom, <uint16_t*>NULL)
        else:
            look_up_rows(&lookup, &by_greater, &window, &edges, top, bottom, <int16_t*>NULL)
    free(window.memory)


cdef void keep_row(Rows rows, Weights weights, Py_ssize_t width, Target along_x, Target along_y) noexcept nogil:
    """It writes whole vectors, and the next row replaces what lies past its end."""
    cdef Py_ssize_t x
    for x in range((width + VECTOR - 1) & -VECTOR):
        gradients_at(rows, x, weights, <int16_t*>along_x + x, <int16_t*>along_y + x, True)


cdef void widen_by_kept(const int16_t* u, const int16_t* v, Py_ssize_t count, float* ends) noexcept nogil:
    cdef int16_t low_u = 32767, low_v = 32767, high_u = 0, high_v = 0
    cdef Py_ssize_t x
    for x in range(count):
        low_u, low_v, high_u, high_v = min(low_u, u[x]), min(low_v, v[x]), max(high_u, u[x]), max(high_v, v[x])
    widen(ends, low_u, low_v, high_u, high_v)


cdef void levels_of_kept(Lookup lookup, const int16_t* u, const int16_t* v, Py_ssize_t count, Target found) noexcept nogil:
    cdef Levels* levels = <Levels*>found
    cdef uint16_t first, second
    cdef Py_ssize_t x
    for x in range((count + VECTOR - 1) & -VECTOR):
        first, second = whole_level(u[x], lookup.axis_u, True), whole_level(v[x], lookup.axis_v, True)
        levels.u[x], levels.v[x], levels.greater[x] = first, second, greater_within(first, second, lookup.reach)


def look_up_adapted(int16_t side, int16_t centre, double floor, int last_level, table, bytes direct not None,
                    uint16_t reach, image, out):
    cdef Picture picture = picture_of(image), surface = picture_of(table), edges = map_for(&picture, out)
    if picture.itemsize != 1 or surface.itemsize != 1 or edges.itemsize != 1:
        raise ValueError("the image, the table and the output must be 8-bit")
    cdef Py_ssize_t width = picture.width, size = picture.height * width, room = (size + 2 * SLACK) & -SLACK
    cdef Py_ssize_t y, piece, start, measured = 0
    cdef Weights weights = Weights(side, centre)
    cdef float[4] ends = [math.INFINITY, math.INFINITY, 0, 0]
    cdef ByteTable by_greater
    cdef Levels levels
    cdef Lookup lookup
    fill_byte_table(&by_greater, direct)
    cdef Window window = window_for(&picture, side, centre, True)
    cdef void* memory = malloc(2 * room * sizeof(int16_t) + 64)
    cdef int16_t* u = <int16_t*>aligned(memory)
    cdef int16_t* v = u + room
    cdef double high_u, high_v
    try:
        if memory == NULL:
            raise MemoryError()
        with nogil:
            for y in range(picture.height):
                keep_row(rows_at(&window, y, y == 0, <int16_t*>NULL), weights, width, u + y * width, v + y * width)
                # While they are still in the nearest cache.
                if (y + 1) * width >= measured + 2 * PIECE:
                    start, measured = measured, (y + 1) * width & -SLACK
                    widen_by_kept(u + start, v + start, measured - start, ends)
            widen_by_kept(u + measured, v + measured, size - measured, ends)
        if ends[0] > 0 or ends[1] > 0:
            return False
        high_u, high_v = max(<double>ends[2], floor) or 1, max(<double>ends[3], floor) or 1
        lookup = Lookup(
            weights,
            axis_of(0, high_u, last_level / high_u, surface.height),
            axis_of(0, high_v, last_level / high_v, surface.width),
            surface.data,
            surface.width,
            reach,
        )
        with nogil:
            for piece in range((size + PIECE - 1) // PIECE):
                start = piece * PIECE
                levels_of_kept(lookup, u + start, v + start, min(PIECE, size - start), &levels)
                fetch_levels(&lookup, &by_greater, &levels, min(PIECE, size - start), edges.data + start)
        return True
    finally:
        free(memory)
        free(window.memory)
