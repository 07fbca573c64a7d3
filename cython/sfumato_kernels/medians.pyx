"""The median of a square window, built bit by bit from counts, which vectorise where sorting does not."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t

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
