"""Salt and pepper: counting it, and a fuzzy switching median that replaces it. Each channel is by itself."""

include "window.pxi"
include "operations.pxi"
include "strips.pxi"
include "isolation.pxi"
include "acquittal.pxi"

cdef enum:
    ROWS = 128
    CHUNK = 512
    OUTSIDE = 128
    FARTHEST = 7
    REFINING = 3  # How far the two interpolations look, together.


cdef struct Settings:
    Levels levels
    Shapes shapes
    Py_ssize_t reach
    float doubtful, certain
    bint refine


cdef void code_row(const sample_t* row, Py_ssize_t count, Levels levels, Target coded, Target suspected) noexcept nogil:
    cdef sample_t white = <sample_t>levels.white, dark = <sample_t>levels.dark, light = <sample_t>levels.light
    cdef Py_ssize_t x
    for x in range(count):
        (<uint8_t*>coded)[x] = (DARK if row[x] <= dark else 0) | (LIGHT if row[x] >= light else 0)
        (<uint8_t*>suspected)[x] = (DARK if row[x] == 0 else 0) | (LIGHT if row[x] >= white else 0)


cdef inline sample_t usable(const sample_t* at, const uint8_t* suspect, Py_ssize_t offset, uint8_t* odd) noexcept nogil:
    """Suspects stand in as black and white by turns, which leaves the median of the others in the middle."""
    cdef sample_t value = at[offset], stand_in = <sample_t>white_of(at) if odd[0] else <sample_t>0
    odd[0] ^= 255 if suspect[offset] else 0
    return stand_in if suspect[offset] else value


cdef inline void order(sample_t* a, sample_t* b) noexcept nogil:
    a[0], b[0] = least(a[0], b[0]), most(a[0], b[0])


cdef inline sample_t halfway(sample_t a, sample_t b) noexcept nogil:
    if sample_t is float:
        return (a + b) * <float>0.5
    else:
        return (a + b + 1) >> 1


cdef sample_t wider_median(const sample_t* at, const uint8_t* suspect, Strip* strip, Py_ssize_t reach) noexcept nogil:
    """The median of the nearest ring that has a usable pixel. If none has, black or white by majority."""
    cdef sample_t[8 * FARTHEST] found
    cdef Py_ssize_t[4] offsets
    cdef Py_ssize_t ring, along, k, j, count = 0, balance = 0, step = strip.channels, stride = strip.stride
    for ring in range(1, reach + 1):
        for along in range(-ring, ring):
            offsets[0], offsets[1] = along * step - ring * stride, along * stride + ring * step
            offsets[2], offsets[3] = -offsets[0], -offsets[1]
            for k in range(4):
                balance += (suspect[offsets[k]] == LIGHT) - (suspect[offsets[k]] == DARK)
                if not suspect[offsets[k]]:
                    j = count
                    while j and found[j - 1] > at[offsets[k]]:
                        found[j] = found[j - 1]
                        j -= 1
                    found[j] = at[offsets[k]]
                    count += 1
        if count:
            return halfway(found[(count - 1) // 2], found[count // 2])
    return at[0] if balance == 0 else <sample_t>white_of(at) if balance > 0 else <sample_t>0


cdef void fill_chunk(const sample_t* row, const uint8_t* suspects, Strip* strip, Py_ssize_t reach, sample_t* out, Py_ssize_t count) noexcept nogil:
    """Give each suspect the median of its usable neighbours."""
    # As locals these alias nothing, without which the loop does not vectorise.
    cdef sample_t[CHUNK] filled
    cdef uint8_t[CHUNK] lonely
    cdef Py_ssize_t x, step = strip.channels, stride = strip.stride
    cdef sample_t a, b, c, d, e, f, g, h, own
    cdef uint8_t odd, low, high
    for x in range((count + 31) // 32 * 32):
        odd = 0
        a, b = usable(row + x, suspects + x, -step, &odd), usable(row + x, suspects + x, step, &odd)
        c, d = usable(row + x, suspects + x, -stride, &odd), usable(row + x, suspects + x, stride, &odd)
        e, f = usable(row + x, suspects + x, -stride - step, &odd), usable(row + x, suspects + x, step - stride, &odd)
        g, h = usable(row + x, suspects + x, stride - step, &odd), usable(row + x, suspects + x, stride + step, &odd)
        order(&a, &b); order(&c, &d); order(&a, &c); order(&b, &d); order(&b, &c)
        order(&e, &f); order(&g, &h); order(&e, &g); order(&f, &h); order(&f, &g)
        # Two sorted fours, one reversed, part into the lower four and the upper four.
        order(&a, &h); order(&b, &g); order(&c, &f); order(&d, &e)
        d, e = most(most(a, b), most(c, d)), least(least(e, f), least(g, h))
        own = row[x]
        d = halfway(e if odd else d, e)
        filled[x] = d if suspects[x] else own
        span_around(suspects + x, step, stride, &low, &high)
        lonely[x] = least(low, suspects[x]) != 0
    memcpy(out, filled, count * sizeof(sample_t))
    cdef uint8_t* found = <uint8_t*>memchr(lonely, 1, count)
    while found != NULL:
        x = found - lonely
        out[x] = wider_median(row + x, suspects + x, strip, reach)
        found = <uint8_t*>memchr(found + 1, 1, count - x - 1)


cdef inline sample_t interpolated(const sample_t* at, Py_ssize_t step, Py_ssize_t stride, bint wide) noexcept nogil:
    """The side neighbours less some of the corners and, if wide, of the samples beyond: this follows a curved surface."""
    cdef sample_t a = at[-stride - step], b = at[step - stride], c = at[stride - step], d = at[stride + step]
    cdef sample_t left = at[-step], right = at[step], above = at[-stride], below = at[stride], low, high
    cdef sample_t e = at[-2 * step], f = at[2 * step], g = at[-2 * stride], h = at[2 * stride]
    cdef int16_t small, side = 13 if wide else 12, corner = 3 if wide else 4, beyond = 2 if wide else 0  # In 32nds.
    cdef int32_t large
    cdef float real
    span_beside(at, step, stride, &low, &high)
    if sample_t is uint8_t:
        small = side * (left + right + above + below) - corner * (a + b + c + d) - beyond * (e + f + g + h) + 16
        return <uint8_t>min(max(<int16_t>(small >> 5), <int16_t>low), <int16_t>high)
    elif sample_t is uint16_t:
        large = side * (left + right + above + below) - corner * (a + b + c + d) - beyond * (e + f + g + h) + 16
        return <uint16_t>min(max(large >> 5, <int32_t>low), <int32_t>high)
    else:
        real = side * (left + right + above + below) - corner * (a + b + c + d) - beyond * (e + f + g + h)
        return least(most(real * <float>(1.0 / 32), low), high)


cdef inline void refine_rows(const sample_t* guesses, const uint8_t* suspects, Strip* strip, Py_ssize_t around, bint wide, sample_t* out) noexcept nogil:
    """Interpolate the suspects afresh, in the strip's own rows and `around` more on either side."""
    cdef sample_t[CHUNK] results
    cdef sample_t own, guess
    cdef Py_ssize_t x, count, step = strip.channels, stride = strip.stride
    cdef Py_ssize_t at = start_of(strip, max(strip.first - around, 0)), end = start_of(strip, min(strip.last + around, strip.height))
    while at < end:
        count = min(end - at, CHUNK)
        for x in range((count + 31) // 32 * 32):
            own, guess = guesses[at + x], interpolated(guesses + at + x, step, stride, wide)
            results[x] = guess if suspects[at + x] else own
        memcpy(out + at, results, count * sizeof(sample_t))
        at += count


cdef void blend_chunk(
    const sample_t* row, const sample_t* filled, const uint8_t* suspects, Strip* strip, Settings settings,
    sample_t* out, Py_ssize_t count,
) noexcept nogil:
    cdef sample_t[CHUNK] results, spans
    cdef Py_ssize_t x, step = strip.channels, stride = strip.stride
    cdef sample_t low, high, own, span, certain = <sample_t>settings.certain
    cdef uint8_t doubtful = 0
    cdef float noisy, zero = 0, one = 1, slope = one / (settings.certain - settings.doubtful)
    for x in range((count + 31) // 32 * 32):
        own, results[x] = row[x], filled[x]
        span_around(row + x, step, stride, &low, &high)
        span = most(high, own) - least(low, own)  # A suspect is at one end of this span.
        spans[x] = span = span if suspects[x] else <sample_t>white_of(row)
        doubtful |= span <= certain
    if doubtful:
        for x in range((count + 31) // 32 * 32):
            noisy = one - (settings.certain - spans[x]) * slope
            noisy = noisy if noisy > zero else zero
            noisy = noisy if noisy < one else one
            results[x] = rounded(row[x] * (one - noisy) + results[x] * noisy, row)
    memcpy(out, results, count * sizeof(sample_t))


cdef void filter_strip(const sample_t* image, sample_t* out, Strip* strip, Settings* settings, uint8_t* memory, Py_ssize_t size) noexcept nogil:
    cdef sample_t* pixels = <sample_t*>memory
    cdef sample_t* filled = pixels + size
    cdef sample_t* spare = filled + size
    cdef uint8_t* codes = <uint8_t*>(spare + size)
    cdef uint8_t* suspects = codes + size
    cdef Py_ssize_t y, at, block, k, count = strip.count, height = strip.height, near = settings.reach + REFINING
    # What lies outside the image is in no run, and is never usable.
    memset(codes, 0, size)
    memset(suspects, OUTSIDE, size)
    for y in range(max(strip.first - strip.halo, 0), min(strip.last + strip.halo, height)):
        at = start_of(strip, y)
        code_row(image + y * count, count, settings.levels, codes + at, suspects + at)
        if strip.first - near <= y < strip.last + near:
            memcpy(pixels + at, image + y * count, count * sizeof(sample_t))
    repeat_borders(strip, pixels, 1)
    acquit(codes, suspects, strip, near, settings.shapes, <uint8_t*>spare)
    for y in range(max(strip.first - REFINING, 0), min(strip.last + REFINING, height)):
        at = start_of(strip, y)
        for block in range((count + CHUNK - 1) // CHUNK):
            k = at + block * CHUNK
            fill_chunk(pixels + k, suspects + k, strip, settings.reach, filled + k, min(at + count - k, CHUNK))
    if settings.refine:
        repeat_borders(strip, filled, REFINING)
        refine_rows(filled, suspects, strip, 2, False, spare)
        repeat_borders(strip, spare, 2)
        refine_rows(spare, suspects, strip, 0, True, filled)
    for y in range(strip.first, strip.last):
        at = start_of(strip, y)
        for block in range((count + CHUNK - 1) // CHUNK):
            k = at + block * CHUNK
            blend_chunk(pixels + k, filled + k, suspects + k, strip, settings[0], out + y * count + block * CHUNK,
                        min(at + count - k, CHUNK))


def replace(image, Settings settings, out, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image), result = twin_of(&picture, out)
    check_region(&picture, top, bottom, 0, picture.width)
    if not (2 <= settings.reach <= FARTHEST and settings.doubtful < settings.certain):
        raise ValueError("the reach is out of range, or the differences are out of order")
    cdef Strip strip = strip_for(&picture, picture.channels, settings.reach + REFINING + extent_of(settings.shapes), settings.reach)
    cdef Py_ssize_t rows = min(ROWS, bottom - top) + 2 * strip.halo + 1
    cdef Py_ssize_t size = (rows * strip.stride + 2 * BLOCK + 63) // 64 * 64
    cdef uint8_t* memory = <uint8_t*>calloc(size, 3 * picture.itemsize + 2)
    if memory == NULL:
        raise MemoryError()
    with nogil:
        strip.last = top
        while strip.last < bottom:
            strip.first, strip.last = strip.last, min(strip.last + ROWS, bottom)
            if picture.itemsize == 1:
                filter_strip(<uint8_t*>picture.data, <uint8_t*>result.data, &strip, &settings, memory, size)
            elif picture.itemsize == 2:
                filter_strip(<uint16_t*>picture.data, <uint16_t*>result.data, &strip, &settings, memory, size)
            else:
                filter_strip(<float*>picture.data, <float*>result.data, &strip, &settings, memory, size)
    free(memory)
