"""The four morphological gradients of an image: their extremes, and a table lookup on all four.

The gradient along a direction is hypot(centre - one neighbour, centre - the opposite one). Directions come
in the order vertical, horizontal, diagonal, antidiagonal.
"""

include "window.pxi"
include "operations.pxi"
include "byte_table.pxi"

cdef enum:
    GROUP = 16
    CHUNK = 64
    BATCH = 16
    COARSE_BITS = 3
    COARSENESS = 1 << COARSE_BITS


cdef inline float square(Rows rows, Py_ssize_t x, int direction) noexcept nogil:
    cdef int right = (direction > 0) - 2 * (direction == 3)
    cdef float centre = (<float*>rows.middle)[x]
    cdef float before = centre - (<float*>(rows.middle if direction == 1 else rows.above))[x - right]
    cdef float after = centre - (<float*>(rows.middle if direction == 1 else rows.below))[x + right]
    return before * before + after * after


cdef struct Lanes:
    # The bits of the running extremes, for each place in a vector. They become one only after the last row.
    int32_t[4][GROUP] lows, highs


cdef inline void widen_lanes(Rows rows, Py_ssize_t start, Py_ssize_t count, Target running) noexcept nogil:
    cdef Lanes* lanes = <Lanes*>running
    cdef Py_ssize_t k
    cdef int direction
    cdef int32_t[4] squares
    for k in range(count):
        for direction in range(4):
            squares[direction] = bits_of(square(rows, start + k, direction))
        for direction in range(4):
            lanes.lows[direction][k] = min(lanes.lows[direction][k], squares[direction])
            lanes.highs[direction][k] = max(lanes.highs[direction][k], squares[direction])


cdef void widen_extremes(Rows rows, Py_ssize_t left, Py_ssize_t right, Lanes* running) noexcept nogil:
    cdef Py_ssize_t group
    # A copy of its own stays in registers.
    cdef Lanes lanes = running[0]
    if right - left < GROUP:
        widen_lanes(rows, left, right - left, running)
        return
    for group in range((right - left - 1) // GROUP):
        widen_lanes(rows, left + group * GROUP, GROUP, &lanes)
    widen_lanes(rows, right - GROUP, GROUP, &lanes)
    running[0] = lanes


def extremes(image, Py_ssize_t left, Py_ssize_t right, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image)
    check_region(&picture, top, bottom, left, right)
    cdef Lanes lanes
    cdef Py_ssize_t y, k, direction
    for direction in range(4):
        for k in range(GROUP):
            lanes.lows[direction][k], lanes.highs[direction][k] = bits_of(math.INFINITY), 0
    cdef Window window = open_window(&picture, 1, sizeof(float))
    with nogil:
        for y in range(top, bottom):
            widen_extremes(rows_at(&window, y, y == top, <float*>NULL), left, right, &lanes)
    free(window.memory)
    for direction in range(4):
        for k in range(1, GROUP):
            lanes.lows[direction][0] = min(lanes.lows[direction][0], lanes.lows[direction][k])
            lanes.highs[direction][0] = max(lanes.highs[direction][0], lanes.highs[direction][k])
    return (
        [math.sqrt(float_of(lanes.lows[k][0])) for k in range(4)],
        [math.sqrt(float_of(lanes.highs[k][0])) for k in range(4)],
    )


cdef struct Lookup:
    float[4] squared_scales
    float last_level
    const uint32_t* pairs
    const uint16_t* surface
    const uint16_t* direct
    int32_t levels, direct_levels, width, last_cell


cdef inline int32_t level_of(float scaled_square, float last) noexcept nogil:
    cdef float level = root(scaled_square)
    return <int32_t>((level if level < last else last) + <float>0.5)


cdef inline int32_t greatest_level(Lookup* lookup, Rows rows, Py_ssize_t x) noexcept nogil:
    cdef float greatest = square(rows, x, 0) * lookup.squared_scales[0]
    cdef int direction
    for direction in range(1, 4):
        greatest = max(greatest, square(rows, x, direction) * lookup.squared_scales[direction])
    return level_of(greatest, lookup.last_level)


cdef inline void find_greatest_levels(Lookup* lookup, Rows rows, Py_ssize_t start, Target levels) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(GROUP):
        (<int32_t*>levels)[k] = greatest_level(lookup, rows, start + k)


cdef void look_up_each_direction(
    Lookup lookup, Rows rows, const Py_ssize_t* starts, Py_ssize_t groups, uint16_t* words
) noexcept nogil:
    """The general way, for the groups at ``starts``. Stage by stage, so that no load waits for a store."""
    cdef uint32_t[4][BATCH * GROUP] found
    cdef uint16_t[2 * BATCH * GROUP] keys
    cdef Py_ssize_t group, k
    cdef int direction
    for group in range(groups):
        for k in range(GROUP):
            for direction in range(4):
                found[direction][group * GROUP + k] = level_of(
                    square(rows, starts[group] + k, direction) * lookup.squared_scales[direction], lookup.last_level
                )
    for direction in range(4):
        for k in range(groups * GROUP):
            found[direction][k] = (lookup.pairs + direction * lookup.levels)[<int32_t>found[direction][k]]
    for k in range(2 * groups * GROUP):
        keys[k] = max(
            (<uint16_t*>found[0])[k], (<uint16_t*>found[1])[k], (<uint16_t*>found[2])[k], (<uint16_t*>found[3])[k]
        )
    for k in range(groups * GROUP):
        found[0][k] = min(<uint32_t>keys[2 * k] * lookup.width + keys[2 * k + 1], <uint32_t>lookup.last_cell)
    for group in range(groups):
        for k in range(GROUP):
            words[starts[group] + k] = lookup.surface[found[0][group * GROUP + k]]


cdef inline bint all_below(const int32_t* levels, int32_t limit) noexcept nogil:
    """Two levels to a word: the addition sets the top bit of each one that reaches the limit."""
    cdef uint64_t both = 0x100000001ULL, reached = 0
    cdef Py_ssize_t k
    for k in range(GROUP // 2):
        reached |= (<const uint64_t*>levels)[k] + both * (0x80000000ULL - limit)
    return not reached & both * 0x80000000ULL


cdef void look_up_row(Lookup lookup, Rows rows, Py_ssize_t width, uint16_t* words) noexcept nogil:
    """Each turn finds one group's levels and fetches an earlier group's, so vector and scalar work overlap."""
    cdef int32_t[CHUNK] ring
    cdef int32_t* levels
    cdef Py_ssize_t[BATCH] starts
    cdef Py_ssize_t waiting = 0
    cdef Py_ssize_t group, k, start, groups = (width + GROUP - 1) // GROUP, lag = CHUNK // GROUP - 1
    for group in range(groups + lag):
        if group < groups:
            find_greatest_levels(&lookup, rows, group * GROUP, ring + (<size_t>group * GROUP) % CHUNK)
        start = (group - lag) * GROUP
        if start < 0:
            continue
        levels = ring + <size_t>start % CHUNK
        for k in range(GROUP):
            words[start + k] = lookup.direct[levels[k]]
        # Groups with a strong edge are noted without a branch, and done again in batches.
        starts[waiting] = start
        waiting += not all_below(levels, lookup.direct_levels)
        if waiting == BATCH:
            look_up_each_direction(lookup, rows, starts, waiting, words)
            waiting = 0
    look_up_each_direction(lookup, rows, starts, waiting, words)


cdef void find_coarse_levels(Lookup lookup, Rows rows, Py_ssize_t start, Py_ssize_t count, Target levels) noexcept nogil:
    cdef Py_ssize_t x
    for x in range((count + VECTOR - 1) & -VECTOR):
        (<uint16_t*>levels)[x] = (greatest_level(&lookup, rows, start + x) + COARSENESS // 2) >> COARSE_BITS


cdef void look_up_bytes(
    Lookup* lookup, const ByteTable* coarse, Rows rows, Py_ssize_t width, uint16_t* words, uint8_t* row
) noexcept nogil:
    """Most pixels are read from ``coarse``. The groups that hold the others go the general way."""
    cdef uint16_t[PIECE + SLACK] levels, missed
    cdef Py_ssize_t[PIECE] starts
    cdef Py_ssize_t piece, start, count, misses, groups, k, x, previous
    for piece in range((width + PIECE - 1) // PIECE):
        start = piece * PIECE
        count = min(PIECE, width - start)
        find_coarse_levels(lookup[0], rows, start, count, levels)
        misses = read_bytes(coarse, levels, count, row + start, missed)
        groups, previous = 0, -1
        for k in range(misses):
            x = start + (missed[k] & -GROUP)
            starts[groups] = x
            groups += x != previous
            previous = x
        for k in range((groups + BATCH - 1) // BATCH):
            look_up_each_direction(lookup[0], rows, starts + k * BATCH, min(BATCH, groups - k * BATCH), words)
        for k in range(misses):
            row[start + missed[k]] = byte_of_word(words[start + missed[k]])


def look_up(image, scales, pairs, surface, direct, int direct_levels, bytes coarse not None, out,
            Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image), edges = map_for(&picture, out)
    cdef Picture keys = picture_of(pairs), cells = picture_of(surface), by_greatest = picture_of(direct)
    check_region(&picture, top, bottom, 0, picture.width)
    if keys.height != 4 or keys.itemsize != 4 or cells.itemsize != 2:
        raise ValueError("expected a table of pairs for each direction, and a surface")
    if by_greatest.width != keys.width or by_greatest.itemsize != 2:
        raise ValueError("expected a direct entry for each level")
    cdef Lookup lookup
    cdef Py_ssize_t k, y
    cdef double scale
    for k in range(4):
        scale = scales[k]
        lookup.squared_scales[k] = scale * scale
    lookup.pairs, lookup.levels, lookup.last_level = <uint32_t*>keys.data, keys.width, keys.width - 1
    lookup.surface, lookup.width = <uint16_t*>cells.data, cells.width
    lookup.last_cell = cells.height * cells.width - 1
    lookup.direct, lookup.direct_levels = <uint16_t*>by_greatest.data, direct_levels
    cdef ByteTable bytes_by_greatest
    fill_byte_table(&bytes_by_greatest, coarse if edges.itemsize == 1 else b"")
    cdef Window window = open_window(&picture, 1, sizeof(float))
    cdef uint16_t* words = <uint16_t*>window.spare
    cdef Rows rows
    with nogil:
        for y in range(top, bottom):
            rows = rows_at(&window, y, y == top, <float*>NULL)
            if bytes_by_greatest.size:
                look_up_bytes(&lookup, &bytes_by_greatest, rows, picture.width, words, edges.data + y * picture.width)
            else:
                look_up_row(lookup, rows, picture.width, words)
                store_words(words, &edges, y)
    free(window.memory)
