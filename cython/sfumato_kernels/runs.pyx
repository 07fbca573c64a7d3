"""Sums and extremes over runs of pixels, in an order that is the same for every pixel."""

from libc.math cimport INFINITY

import numpy as np

cdef enum:
    # As many as stay in registers while a run goes by.
    LANES = 32

cdef enum Join:
    SUM, LEAST, GREATEST

cdef struct Runs:
    const Py_ssize_t* offsets
    Py_ssize_t count, length
    Join among


cdef inline double joined(Join join, double first, double second) noexcept nogil:
    if join == SUM:
        return first + second
    if join == LEAST:
        return first if first < second else second
    return first if first > second else second


cdef inline void join_lanes(Join join, Runs runs, const double* corner, double* out, Py_ssize_t lanes) noexcept nogil:
    cdef double[LANES] results
    cdef const double* values
    cdef Py_ssize_t lane, run, place
    for run in range(runs.count):
        for lane in range(lanes):
            results[lane] = -0.0 if join == SUM else INFINITY if join == LEAST else -INFINITY
        for place in range(run * runs.length, (run + 1) * runs.length):
            values = corner + runs.offsets[place]
            for lane in range(lanes):
                results[lane] = joined(join, results[lane], values[lane])
        if run == 0:
            for lane in range(lanes):
                out[lane] = results[lane] + 0.0  # A plain copy would become a slow string instruction.
        elif runs.among == LEAST:
            for lane in range(lanes):
                out[lane] = joined(LEAST, out[lane], results[lane])
        else:
            for lane in range(lanes):
                out[lane] = joined(GREATEST, out[lane], results[lane])


cdef inline void join_row(Join join, Runs runs, const double* corner, double* out, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t block, x
    if width < LANES:
        for x in range(width):
            join_lanes(join, runs, corner + x, out + x, 1)
        return
    for block in range((width + LANES - 1) // LANES):
        x = min(block * LANES, width - LANES)
        join_lanes(join, runs, corner + x, out + x, LANES)


def join_runs(const double[:, ::1] plane, places, str join, str among):
    if places.ndim != 3 or places.shape[2] != 2 or not places.size or places.min() < 0:
        raise ValueError("the places must be [runs, length, 2], from 0")
    result = np.empty((plane.shape[0] - places[..., 0].max(), plane.shape[1] - places[..., 1].max()))
    cdef double[:, ::1] out = result
    cdef const Py_ssize_t[:, ::1] offsets = np.ascontiguousarray(places @ (plane.shape[1], 1), np.intp)
    names = "add", "minimum", "maximum"
    cdef Join kind = <Join><int>names.index(join)
    cdef Runs runs = Runs(&offsets[0, 0], offsets.shape[0], offsets.shape[1], <Join><int>names.index(among))
    cdef Py_ssize_t y
    with nogil:
        for y in range(out.shape[0]):
            if kind == SUM:
                join_row(SUM, runs, &plane[y, 0], &out[y, 0], out.shape[1])
            elif kind == LEAST:
                join_row(LEAST, runs, &plane[y, 0], &out[y, 0], out.shape[1])
            else:
                join_row(GREATEST, runs, &plane[y, 0], &out[y, 0], out.shape[1])
    return result
