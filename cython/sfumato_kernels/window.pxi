# The rows around the current one, as grey levels in 0..255, with the image's borders repeated.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free

cdef extern from *:
    # A target may be an operand, but only element for element, so loops need no aliasing checks.
    ctypedef void* Target "void* __restrict"

ctypedef fused level_t:
    int16_t
    float

ctypedef fused sample_t:
    uint8_t
    uint16_t
    float

cdef enum:
    # Loops run whole vectors, so they may read this many elements past the end of a row.
    SLACK = 64
    VECTOR = 32
    RED = 19595
    GREEN = 38470
    BLUE = 7471


cdef struct Picture:
    uint8_t* data
    Py_ssize_t height, width, channels, itemsize


cdef Picture picture_of(array, int flags=0) except *:
    """The layout of a C-contiguous [H, W] or [H, W, 3] array, which the caller keeps alive."""
    cdef Py_buffer view
    cdef Picture picture
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | flags)
    cdef bint usable = view.len > 0 and (view.ndim == 2 or view.ndim == 3 and view.shape[2] == 3)
    if usable:
        picture = Picture(<uint8_t*>view.buf, view.shape[0], view.shape[1], 1 if view.ndim == 2 else 3, view.itemsize)
    PyBuffer_Release(&view)
    if not usable or picture.itemsize not in (1, 2, 4):
        raise ValueError("expected a non-empty [H, W] or [H, W, 3] array of uint8, uint16 or float32")
    return picture


cdef Picture map_for(Picture* image, out) except *:
    cdef Picture edges = picture_of(out, PyBUF_WRITABLE)
    if edges.height != image.height or edges.width != image.width or edges.channels != 1 or edges.itemsize == 2:
        raise ValueError("the output must be uint8 or float32, of the image's height and width")
    return edges


cdef check_region(Picture* image, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right):
    if not (0 <= top < bottom <= image.height and 0 <= left < right <= image.width):
        raise ValueError("the region is empty or outside the image")


cdef inline void* aligned(void* memory) noexcept nogil:
    return <void*>((<uintptr_t>memory + 63) & ~<uintptr_t>63)


cdef inline uint16_t grey_of(uint16_t red, uint16_t green, uint16_t blue) noexcept nogil:
    """Pillow's L conversion, with each weight split into two bytes so that the sums fit 16 bits."""
    cdef uint16_t high = red * (RED >> 8) + green * (GREEN >> 8) + blue * (BLUE >> 8)
    cdef uint16_t low = red * (RED & 255) + green * (GREEN & 255) + blue * (BLUE & 255)
    return <uint16_t>(high + (low >> 8) + 128) >> 8


cdef inline void convert_run(const sample_t* source, bint colour, Py_ssize_t width, level_t* row) noexcept nogil:
    cdef Py_ssize_t x
    cdef float red = <float>RED / 65536, green = <float>GREEN / 65536, blue = <float>BLUE / 65536
    cdef float unit = 1.0 / 257 if sample_t is uint16_t else 255.0
    if sample_t is uint8_t:
        if colour:
            for x in range(width):
                row[x] = <int16_t>grey_of(source[3 * x], source[3 * x + 1], source[3 * x + 2])
        else:
            for x in range(width):
                row[x] = source[x]
    elif level_t is float:
        if colour:
            for x in range(width):
                row[x] = (source[3 * x] * red + source[3 * x + 1] * green + source[3 * x + 2] * blue) * unit
        else:
            for x in range(width):
                row[x] = source[x] * unit


cdef void convert_row(const sample_t* source, bint colour, Py_ssize_t width, level_t* row) noexcept nogil:
    """The last vector overlaps the one before, since on a narrow image a remainder costs more than the rest."""
    cdef Py_ssize_t last = width - VECTOR
    convert_run(source, colour, width if last < 0 else width & -VECTOR, row)
    if last > 0 and width % VECTOR:
        convert_run(source + last * (3 if colour else 1), colour, VECTOR, row + last)


cdef struct Window:
    Picture* image
    void* memory
    uint8_t* rows
    uint8_t* spare
    Py_ssize_t halo, stride, ring


cdef Window open_window(Picture* image, Py_ssize_t halo, Py_ssize_t level_size) except *:
    """A ring of at least 2 * halo + 1 rows, and a spare one. The caller frees ``memory``."""
    cdef Py_ssize_t margin = (halo * level_size + 63) // 64 * 64
    cdef Py_ssize_t stride = margin + ((image.width + halo + SLACK) * level_size + 63) // 64 * 64
    # A power of two, since a division for each row shows on narrow images.
    cdef Py_ssize_t ring = 1
    while ring <= 2 * halo:
        ring *= 2
    cdef void* memory = calloc((ring + 1) * stride + 64, 1)
    if memory == NULL:
        raise MemoryError()
    cdef uint8_t* rows = <uint8_t*>aligned(memory) + margin
    return Window(image, memory, rows, rows + ring * stride, halo, stride, ring)


cdef inline void* window_row(Window* window, Py_ssize_t y) noexcept nogil:
    return window.rows + ((y + window.halo) & (window.ring - 1)) * window.stride


cdef void load_row(Window* window, Py_ssize_t y, level_t* row) noexcept nogil:
    cdef Picture* image = window.image
    cdef Py_ssize_t x, width = image.width
    cdef uint8_t* source = image.data + min(max(y, 0), image.height - 1) * width * image.channels * image.itemsize
    if image.itemsize == 1:
        convert_row(<uint8_t*>source, image.channels == 3, width, row)
    elif image.itemsize == 2:
        convert_row(<uint16_t*>source, image.channels == 3, width, row)
    else:
        convert_row(<float*>source, image.channels == 3, width, row)
    for x in range(window.halo):
        row[-1 - x] = row[0]
        row[width + x] = row[width - 1]


cdef inline void move_window(Window* window, Py_ssize_t y, bint first, level_t* kind) noexcept nogil:
    """Centre the window on row y. Unless it is the first, the window must stand on the row above."""
    cdef Py_ssize_t row
    for row in range(y - window.halo if first else y + window.halo, y + window.halo + 1):
        load_row(window, row, <level_t*>window_row(window, row))


cdef struct Rows:
    const void* above
    const void* middle
    const void* below


cdef inline Rows rows_at(Window* window, Py_ssize_t y, bint first, level_t* kind) noexcept nogil:
    """For a halo of 1. It loads a row early, since reading one that was only just stored stalls."""
    cdef Py_ssize_t row
    for row in range(y - 1 if first else y + 2, y + 3):
        load_row(window, row, <level_t*>window_row(window, row))
    return Rows(window_row(window, y - 1), window_row(window, y), window_row(window, y + 1))


cdef inline uint8_t byte_of_word(uint16_t word) noexcept nogil:
    return <uint16_t>(word - (word >> 8) + 128) >> 8


cdef void store_words(const uint16_t* words, Picture* edges, Py_ssize_t y) noexcept nogil:
    """Write a row of edge strengths that are in 0..65535."""
    cdef Py_ssize_t x, width = edges.width
    cdef uint8_t* bytes = <uint8_t*>edges.data + y * width
    cdef float* floats = <float*>edges.data + y * width
    if edges.itemsize == 1:
        for x in range(width):
            bytes[x] = byte_of_word(words[x])
    else:
        for x in range(width):
            floats[x] = words[x] * <float>(1.0 / 65535)
