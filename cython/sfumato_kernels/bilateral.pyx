"""A bilateral filter whose range deviation follows the local contrast, and the measure of noise that it needs."""

include "window.pxi"
include "operations.pxi"
include "strips.pxi"

cdef extern from "<stdlib.h>" nogil:
    int c_abs "abs"(int value)

# Picks the build of a loop for one plane or for three.
ctypedef fused planes_t:
    uint8_t
    uint32_t

cdef enum:
    ROWS = 32
    CHUNK = 256
    SEGMENT = 32
    OCTAVE = 1 << 23
    FAINTEST = 64 << 23  # The bits of the least weight, since subnormal products would be slow.


cdef struct Chunk:
    float[CHUNK] sharpness, weights, first, second, third


cdef inline void add_variances(const float* row, Py_ssize_t count, Py_ssize_t stride, float* variances) noexcept nogil:
    """81 times each 3x3 window's. The sums are exact for 8-bit levels, and good to a tenth of one for others."""
    cdef float[CHUNK + 8] sums, squares
    cdef float above, middle, below, total
    cdef Py_ssize_t x
    for x in range(count + 8):
        above, middle, below = row[x - 1 - stride], row[x - 1], row[x - 1 + stride]
        sums[x], squares[x] = above + middle + below, above * above + middle * middle + below * below
    for x in range(count):
        total = sums[x] + sums[x + 1] + sums[x + 2]
        variances[x] += <float>9 * (squares[x] + squares[x + 1] + squares[x + 2]) - total * total


cdef inline float weight_of(float nearness, float unlikeness) noexcept nogil:
    """2 to their difference, given in the units of a float's bits. Joining the octaves by lines errs by 3% either way."""
    return float_of(<int32_t>(nearness - float_of(min(bits_of(unlikeness), bits_of(nearness - <float>FAINTEST)))))


cdef inline void add_tap(
    const float* at, Py_ssize_t offset, Py_ssize_t plane, float nearness, float sharpness, float* sums, planes_t* kind
) noexcept nogil:
    cdef float first = at[offset] - at[0], second, third, distance = first * first
    if planes_t is uint32_t:
        second, third = at[plane + offset] - at[plane], at[2 * plane + offset] - at[2 * plane]
        distance += second * second + third * third
    cdef float weight = weight_of(nearness, distance * sharpness)
    sums[0] += weight
    sums[1] += weight * first
    if planes_t is uint32_t:
        sums[2] += weight * second
        sums[3] += weight * third


cdef inline void add_taps(
    const float* row, Py_ssize_t count, Py_ssize_t one, Py_ssize_t other, Py_ssize_t plane, float nearness,
    Chunk* chunk, planes_t* kind,
) noexcept nogil:
    """Four neighbours that are quarter turns apart, and so equally near."""
    cdef float[4] sums
    cdef Py_ssize_t x
    for x in range(count):
        sums[0], sums[1] = chunk.weights[x], chunk.first[x]
        if planes_t is uint32_t:
            sums[2], sums[3] = chunk.second[x], chunk.third[x]
        add_tap(row + x, one, plane, nearness, chunk.sharpness[x], sums, kind)
        add_tap(row + x, -one, plane, nearness, chunk.sharpness[x], sums, kind)
        add_tap(row + x, other, plane, nearness, chunk.sharpness[x], sums, kind)
        add_tap(row + x, -other, plane, nearness, chunk.sharpness[x], sums, kind)
        chunk.weights[x], chunk.first[x] = sums[0], sums[1]
        if planes_t is uint32_t:
            chunk.second[x], chunk.third[x] = sums[2], sums[3]


cdef struct Settings:
    Py_ssize_t radius
    float spatial, spread, epsilon


cdef void filter_chunk(
    const float* row, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t plane, Settings settings, float* results,
    planes_t* kind,
) noexcept nogil:
    cdef Chunk chunk  # As a local it can alias nothing, without which the colour loop does not vectorise.
    cdef Py_ssize_t planes = 3 if planes_t is uint32_t else 1
    cdef float share, per_square = 0.5 * 1.4426950408889634 * OCTAVE, contrast, nearness
    cdef float scale = per_square / (settings.spread * settings.spread * planes)
    cdef float unit = (127 - 0.0573) * OCTAVE  # The shift makes the mean error of a weight 0.
    cdef Py_ssize_t x, down, right
    memset(chunk.sharpness, 0, sizeof(chunk.sharpness))
    for x in range(planes):
        add_variances(row + x * plane, count, stride, chunk.sharpness)
    for x in range(count):
        if planes_t is uint32_t:
            chunk.second[x] = chunk.third[x] = 0
        contrast = root(magnitude(chunk.sharpness[x]) * <float>(1.0 / (81 * planes))) + settings.epsilon
        chunk.sharpness[x], chunk.weights[x], chunk.first[x] = contrast * contrast * scale, 1, 0
    for down in range(settings.radius + 1):
        for right in range(1, settings.radius + 1):
            x = down * down + right * right
            if x <= settings.radius * settings.radius:
                nearness = max(unit - x * per_square / (settings.spatial * settings.spatial), <float>FAINTEST)
                add_taps(row, count, down * stride + right, right * stride - down, plane, nearness, &chunk, kind)
    for x in range(count):
        share = <float>1 / chunk.weights[x]
        results[x] = row[x] + chunk.first[x] * share
        if planes_t is uint32_t:
            results[CHUNK + x] = row[plane + x] + chunk.second[x] * share
            results[2 * CHUNK + x] = row[2 * plane + x] + chunk.third[x] * share


cdef void filter_strip(
    const sample_t* image, sample_t* out, Strip* strip, Settings settings, float* planes, Py_ssize_t plane, planes_t* kind
) noexcept nogil:
    cdef Py_ssize_t channels = 3 if planes_t is uint32_t else 1, width = strip.count, x, y, part, count
    cdef float[3 * CHUNK] results
    cdef const sample_t* source
    cdef sample_t* result
    cdef float* row
    for y in range(max(strip.first - strip.halo, 0), min(strip.last + strip.halo, strip.height)):
        source, row = image + y * width * channels, planes + start_of(strip, y)
        for x in range(width):
            row[x] = source[channels * x]
            if planes_t is uint32_t:
                row[plane + x], row[2 * plane + x] = source[3 * x + 1], source[3 * x + 2]
    for x in range(channels):
        repeat_borders[float](strip, planes + x * plane, strip.halo)
    for y in range(strip.first, strip.last):
        for part in range((width + CHUNK - 1) // CHUNK):
            row, count = planes + start_of(strip, y) + part * CHUNK, min(width - part * CHUNK, CHUNK)
            filter_chunk(row, (count + 15) // 16 * 16, strip.stride, plane, settings, results, kind)
            result = out + (y * width + part * CHUNK) * channels
            for x in range(count):
                result[channels * x] = rounded(magnitude(results[x]), image)
                if planes_t is uint32_t:
                    result[3 * x + 1] = rounded(magnitude(results[CHUNK + x]), image)
                    result[3 * x + 2] = rounded(magnitude(results[2 * CHUNK + x]), image)


cdef void filter_planes(Picture* image, uint8_t* out, Strip* strip, Settings settings, float* planes, Py_ssize_t plane, planes_t* kind) noexcept nogil:
    if image.itemsize == 1:
        filter_strip(<uint8_t*>image.data, <uint8_t*>out, strip, settings, planes, plane, kind)
    elif image.itemsize == 2:
        filter_strip(<uint16_t*>image.data, <uint16_t*>out, strip, settings, planes, plane, kind)
    else:
        filter_strip(<float*>image.data, <float*>out, strip, settings, planes, plane, kind)


def smooth(image, Settings settings, out, Py_ssize_t top, Py_ssize_t bottom):
    cdef Picture picture = picture_of(image), result = twin_of(&picture, out)
    check_region(&picture, top, bottom, 0, picture.width)
    if not (settings.radius >= 1 and settings.spatial > 0 and settings.spread > 0):
        raise ValueError("the radius and the deviations must be above 0")
    cdef Strip strip = strip_for(&picture, 1, settings.radius, settings.radius)
    cdef Py_ssize_t plane = (min(ROWS, bottom - top) + 2 * strip.halo) * strip.stride + SLACK
    cdef float* planes = <float*>calloc(plane * picture.channels, sizeof(float))
    if planes == NULL:
        raise MemoryError()
    with nogil:
        strip.last = top
        while strip.last < bottom:
            strip.first, strip.last = strip.last, min(strip.last + ROWS, bottom)
            if picture.channels == 1:
                filter_planes(&picture, result.data, &strip, settings, planes, plane, <uint8_t*>NULL)
            else:
                filter_planes(&picture, result.data, &strip, settings, planes, plane, <uint32_t*>NULL)
    free(planes)


cdef inline int32_t roughness_at(const sample_t* at, Py_ssize_t step, Py_ssize_t stride) noexcept nogil:
    """The size of Immerkaer's response, a second difference down of second differences across."""
    cdef int16_t small
    if sample_t is uint8_t:
        small = (at[-stride - step] + at[step - stride] + at[stride - step] + at[stride + step] + 4 * at[0]
                 - 2 * (at[-step] + at[step] + at[-stride] + at[stride]))
        return <uint16_t>c_abs(small)
    else:
        return <int32_t>((65535 / white_of(at)) * magnitude(<float>(
            at[-stride - step] + at[step - stride] + at[stride - step] + at[stride + step] + 4 * at[0]
            - 2 * (at[-step] + at[step] + at[-stride] + at[stride]))))


cdef inline void file_segment(const sample_t* at, Py_ssize_t count, Py_ssize_t step, Py_ssize_t stride, double* counts, int32_t bins) noexcept nogil:
    cdef int32_t total = 0
    cdef uint8_t clipped = 0
    cdef sample_t dark = <sample_t>(white_of(at) / 16), light = <sample_t>white_of(at) - dark
    cdef Py_ssize_t x
    for x in range(count):
        total += roughness_at(at + x, step, stride)
        clipped += (at[x] <= dark) | (at[x] >= light)
    cdef float mean = total * ((<float>257 if sample_t is uint8_t else <float>1) / count)
    # A float's leading bits are a logarithmic scale, here of 32 bins to the octave.
    cdef int32_t bin = min(max((bits_of(mean) >> 18) - (127 << 5), 0), bins - 1)
    counts[(bins if 8 * clipped > count else 0) + bin] += 1


def roughness(const sample_t[:, ::1] image, Py_ssize_t channels, Py_ssize_t left, Py_ssize_t right,
              Py_ssize_t top, Py_ssize_t bottom):
    import numpy as np

    if channels < 1:
        raise ValueError("there must be a channel")
    histogram = np.zeros((2, 20 * 32))
    cdef double[:, ::1] counts = histogram
    cdef Py_ssize_t y, part, stride = image.shape[1], bins = counts.shape[1]
    left, right = max(left, 1) * channels, min(right * channels, stride - channels)
    cdef Py_ssize_t pitch = SEGMENT * channels  # Colour has no more to tell than grey.
    with nogil:
        for y in range(max(top, 1), min(bottom, image.shape[0] - 1)):
            for part in range((right - left + pitch - SEGMENT) // pitch):
                file_segment(&image[y, left + part * pitch], SEGMENT, channels, stride, &counts[0, 0], bins)
            if 0 < right - left < SEGMENT:
                file_segment(&image[y, left], right - left, channels, stride, &counts[0, 0], bins)
    return histogram
