"""Copies of an image whose rows, columns or channels run in another order. NumPy moves them one sample at a time."""

include "window.pxi"

from cpython.buffer cimport PyBUF_STRIDES
from libc.stdlib cimport llabs
from libc.string cimport memcpy

ctypedef fused word_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    PIECE = 512
    TILE_WIDTH = 64


cdef struct View:
    const uint8_t* data
    Py_ssize_t height, width, channels, itemsize
    Py_ssize_t row_step, step, channel_step  # in samples


cdef View view_of(array) except *:
    """The layout of an aligned [H, W] or [H, W, C] array with any strides, which the caller keeps alive."""
    cdef Py_buffer buffer
    cdef View view
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    cdef Py_ssize_t size = buffer.itemsize
    cdef bint usable = buffer.len > 0 and buffer.ndim in (2, 3) and size in (1, 2, 4)
    if usable:
        view = View(<uint8_t*>buffer.buf, buffer.shape[0], buffer.shape[1], 1, size, buffer.strides[0] // size, buffer.strides[1] // size, 1)
        if buffer.ndim == 3:
            view.channels, view.channel_step = buffer.shape[2], buffer.strides[2] // size
    PyBuffer_Release(&buffer)
    if not usable or not array.flags.aligned:
        raise ValueError("expected a non-empty, aligned [H, W] or [H, W, C] array with samples of 1, 2 or 4 bytes")
    return view


cdef void reverse(const word_t* last, Py_ssize_t count, Target target) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        (<word_t*>target)[k] = last[-k]


cdef void swap_red_and_blue(const word_t* pixels, Py_ssize_t count, Target target) noexcept nogil:
    cdef word_t* swapped = <word_t*>target
    cdef Py_ssize_t x
    for x in range(count):
        swapped[3 * x], swapped[3 * x + 1], swapped[3 * x + 2] = pixels[3 * x + 2], pixels[3 * x + 1], pixels[3 * x]


cdef void mirror_colours(const word_t* first, Py_ssize_t width, word_t* row) noexcept nogil:
    """In two passes, since each vectorises and the two together do not."""
    cdef word_t[3 * PIECE] backwards
    cdef Py_ssize_t piece, start, count
    for piece in range((width + PIECE - 1) // PIECE):
        start = piece * PIECE
        count = min(PIECE, width - start)
        reverse(first - 3 * start + 2, 3 * count, backwards)
        swap_red_and_blue(&backwards[0], count, row + 3 * start)


cdef void copy_in_tiles(View view, word_t* out) noexcept nogil:
    """After a quarter turn, a narrow tile reads the same lines of the cache for many rows."""
    cdef Py_ssize_t tile, y, x, k, count
    cdef Py_ssize_t width = TILE_WIDTH if llabs(view.step) > llabs(view.row_step) else view.width
    cdef const word_t* source
    cdef word_t* row
    for tile in range((view.width + width - 1) // width):
        count = min(width, view.width - tile * width)
        for y in range(view.height):
            source = <word_t*>view.data + y * view.row_step + tile * width * view.step
            row = out + (y * view.width + tile * width) * view.channels
            if view.channels == 1:
                for x in range(count):
                    row[x] = source[x * view.step]
            elif view.channels == 3 and view.channel_step == 1:
                for x in range(count):
                    memcpy(row + 3 * x, source + x * view.step, 3 * sizeof(word_t))
            else:
                for k in range(view.channels):
                    for x in range(count):
                        row[x * view.channels + k] = source[x * view.step + k * view.channel_step]


cdef void copy_rows(View view, word_t* out) noexcept nogil:
    cdef Py_ssize_t y, count = view.width * view.channels
    cdef const word_t* source
    for y in range(view.height):
        source = <word_t*>view.data + y * view.row_step
        if view.step == view.channels and view.channel_step == 1:
            memcpy(out + y * count, source, count * sizeof(word_t))
        elif view.step == -1 and view.channels == 1:
            reverse(source, count, out + y * count)
        elif view.step == view.channels == 3 and view.channel_step == -1:
            swap_red_and_blue(source - 2, view.width, out + y * count)
        elif view.step == -3 and view.channels == 3 and view.channel_step == 1:
            mirror_colours(source, view.width, out + y * count)
        else:
            copy_in_tiles(view, out)
            return


def copy(image, out):
    cdef View view = view_of(image), target = view_of(out)
    if out.shape != image.shape or target.itemsize != view.itemsize or not out.flags.carray:
        raise ValueError("the output must be C-contiguous, of the image's shape and type")
    with nogil:
        if view.itemsize == 1:
            copy_rows(view, <uint8_t*>target.data)
        elif view.itemsize == 2:
            copy_rows(view, <uint16_t*>target.data)
        else:
            copy_rows(view, <uint32_t*>target.data)


cdef void grey_row(const uint8_t* pixels, bint blue_first, Py_ssize_t count, Target target) noexcept nogil:
    cdef uint8_t* row = <uint8_t*>target
    cdef Py_ssize_t x
    if blue_first:
        for x in range(count):
            row[x] = grey_of(pixels[3 * x + 2], pixels[3 * x + 1], pixels[3 * x])
    else:
        for x in range(count):
            row[x] = grey_of(pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2])


def grey(image, out):
    cdef View view = view_of(image)
    cdef Picture target = picture_of(out, PyBUF_WRITABLE)
    cdef bint blue_first = view.channel_step == -1
    if view.itemsize != 1 or view.channels != 3 or abs(view.channel_step) != 1 or (view.step != 3 and view.width > 1):
        raise ValueError("expected 8-bit colours that lie side by side")
    if (target.height, target.width, target.channels, target.itemsize) != (view.height, view.width, 1, 1):
        raise ValueError("the output must be uint8, of the image's height and width")
    # One long row leaves only one remainder that is too short for a vector.
    if view.row_step == 3 * view.width:
        view.height, view.width = 1, view.height * view.width
    cdef Py_ssize_t y
    with nogil:
        for y in range(view.height):
            grey_row(view.data + y * view.row_step - 2 * blue_first, blue_first, view.width, target.data + y * view.width)
