"""Detectors as C, on 8-bit grey frames of any size.

A frame is taken in strips of one row and a fixed length. That bounds the memory, and gives the loops the
constant counts that compilers need to vectorise them at -O2.
"""

from collections.abc import Hashable, Sequence
from string import Template
from typing import NamedTuple

import numpy as np

from sfumato.detection import surfaces
from sfumato.detection.plan import Plan
from sfumato.detection.smoothing import Smoothing
from sfumato.formulas.formula import Value, varying
from sfumato.formulas.program import halo_of, pixel_offsets
from sfumato.formulas.to_c import CPrinter, Operand, indented

_STRIP = 256

PROTOTYPE = "void {name}_detect(const uint8_t *grey, uint8_t *edges, int width, int height)"

_LOAD = Template("""\
/* `count` pixels of row y, from column `left`. Borders repeat the edge pixel. */
static void ${name}_load(const uint8_t *grey, long width, long height,
    long left, long y, long count, uint8_t *row)
{
    const uint8_t *source = grey + (y < 0 ? 0 : y < height ? y : height - 1) * (int64_t)width;
    const long inside = width - left < count ? width - left : count;
    const uint8_t first = source[0], last = source[width - 1];
    long k = 0;
    for (; k < -left; k++) row[k] = first;
    for (; k + 16 <= inside; k += 16) {
        uint8_t block[16];
        for (int j = 0; j < 16; j++) block[j] = source[left + k + j];
        for (int j = 0; j < 16; j++) row[k + j] = block[j];
    }
    for (; k < inside; k++) row[k] = source[left + k];
    for (; k < count; k++) row[k] = last;
}
""")
_BLUR = Template("""\
/* The same of the blurred frame. The weights are 256ths. */
static void ${name}_load_blurred(const uint8_t *grey, long width, long height,
    long left, long y, long count, uint8_t *row)
{
    static const uint16_t weights[$taps] = {$weights};
    uint8_t line[$wide];
    uint16_t down[$wide], across[$span];
    y = y < 0 ? 0 : y < height ? y : height - 1;
    for (int k = 0; k < $wide; k++) down[k] = 128;
    for (int tap = 0; tap < $taps; tap++) {
        ${name}_load(grey, width, height, left - $radius, y + tap - $radius, $wide, line);
        for (int k = 0; k < $wide; k++) down[k] = (uint16_t)(down[k] + weights[tap] * line[k]);
    }
    for (int k = 0; k < $span; k++) across[k] = 128;
    for (int tap = 0; tap < $taps; tap++) {
        for (int k = 0; k < $span; k++) {
            across[k] = (uint16_t)(across[k] + weights[tap] * (down[k + tap] >> 8));
        }
    }
    for (long k = 0; k < count; k++) {
        row[k] = (uint8_t)(across[left + k < 0 ? -left : left + k < width ? k : width - 1 - left] >> 8);
    }
}
""")
_MEASURE = Template("""\
typedef struct {
$members
} ${name}_strip;

/* The features of $strip pixels of row y, from column `left`. */
static void ${name}_measure(const uint8_t *grey, long width, long height,
    long left, long y, ${name}_strip *strip)
{
    uint8_t window[$rows][$span];
    for (int row = 0; row < $rows; row++) {
        ${name}_$read(grey, width, height, left - $halo, y + row - $halo, $strip + 2 * $halo, window[row]);
    }
    for (int k = 0; k < $strip; k++) {
$statements
    }
}
""")
_EACH_STRIP = Template("""\
for (long y = 0; y < height; y++) {
    for (long left = 0; left < width; left += $strip) {
        const int count = width - left < $strip ? (int)(width - left) : $strip;
        ${name}_measure(grey, width, height, left, y, &strip);
$statements
    }
}""")
_TARGET = "uint8_t *target = edges + y * (int64_t)width + left;"


class Scaling(NamedTuple):
    """Each feature's high: fixed, or else its greatest size in the frame and at least its floor."""

    highs: Sequence[float] | None
    floors: Sequence[float]


class _Frames:
    """The functions that measure features, and the loops over them."""

    def __init__(self, name: str, printer: CPrinter, features: Sequence[Value], blur: Smoothing) -> None:
        self._name, self._printer, halo = name, printer, halo_of(features)
        window: dict[Hashable, Operand] = {
            (down, right): Operand(f"window[{halo + down}][k + {halo + right}]", "uint8_t", (0, 255))
            for down, right in pixel_offsets(features)
        }
        lines, results = printer.statements(features, window)
        types = ["int16_t" if result.bounds else printer.real for result in results]
        lines += [f"strip->f{i}[k] = ({types[i]}){result.text};" for i, result in enumerate(results)]
        self.features = [Operand(f"strip.f{i}[k]", types[i], r.bounds) for i, r in enumerate(results)]
        span, weights = _whole_vectors(_STRIP + 2 * halo), [*blur.weights[:0:-1], *blur.weights]
        sizes = {"name": name, "strip": _STRIP, "halo": halo, "rows": 2 * halo + 1, "span": span}
        self._functions = [_LOAD.substitute(sizes)]
        if blur.radius:
            taps = {"taps": len(weights), "weights": ", ".join(map(str, weights)), "radius": blur.radius}
            self._functions.append(
                _BLUR.substitute(sizes | taps, wide=_whole_vectors(span + 2 * blur.radius))
            )
        members = indented([f"{kind} f{index}[{_STRIP}];" for index, kind in enumerate(types)])
        read = "load_blurred" if blur.radius else "load"
        self._functions.append(
            _MEASURE.substitute(sizes, members=members, read=read, statements=indented(lines, 2))
        )

    def each_strip(self, lines: Sequence[str]) -> str:
        return _EACH_STRIP.substitute(name=self._name, strip=_STRIP, statements=indented(lines, 2))

    def exactly(self, strength: Value, inputs: dict[Hashable, Operand]) -> str:
        """The loops that write ``strength``, a formula in 0..1 of the features ``varying(i)``."""
        lines, (level,) = self._printer.statements(
            [strength * 255 + 0.5], inputs | dict(enumerate(self.features))
        )
        return self.each_strip([_TARGET, _for("count", [*lines, f"target[k] = (uint8_t){level.text};"])])

    def definitions(self, body: Sequence[str]) -> list[str]:
        lines = [f"{self._name}_strip strip;", "if (width < 1 || height < 1) return;", *body]
        detect = f"{PROTOTYPE.format(name=self._name)}\n{{\n{indented(lines)}\n}}\n"
        return [*self._printer.tables, *self._functions, detect]


def _whole_vectors(count: int) -> int:
    return -(-count // 16) * 16


def _for(count: object, lines: Sequence[str]) -> str:
    return f"for (int k = 0; k < {count}; k++) {{\n{indented(lines)}\n}}"


def of_formula(name: str, strength: Value) -> list[str]:
    """The definitions for a formula of the pixels that is in 0..1."""
    frames = _Frames(name, CPrinter(name, np.float32), [strength], Smoothing(0))
    return frames.definitions([frames.exactly(varying(0), {})])


def of_rules(name: str, plan: Plan, blur: Smoothing, scaling: Scaling, exact: bool) -> list[str]:
    """The definitions for a rule base. Like the kernels, it reads a table of two features where it can."""
    response, printer = plan.response, CPrinter(name, plan.response.precision)
    frames, count = _Frames(name, printer, response.formulas, blur), len(response.features)
    body = [] if scaling.highs else _scan(frames, printer, scaling.floors)
    scales: dict[Hashable, Operand] = {}
    for index in range(count):
        high = printer.literal(scaling.highs[index]) if scaling.highs else f"high{index}"
        scales["high", index] = Operand(high, printer.real)
        scales["low", index] = Operand(printer.literal(0) if scaling.highs else f"low{index}", printer.real)
    surface = None if exact else surfaces.feature_surface(response, np.dtype(np.uint8))
    infers = not surface or (response.uses_lows and not scaling.highs)
    if surface:
        signs = [feature.signed for feature in response.features]
        lookup = _lookup(frames, printer, surface, signs, scales, adapts=not scaling.highs)
        # The table is for lows of 0, which nearly every photograph has.
        from_zero = " && ".join(f"low{i} <= {printer.literal(surfaces.NEGLIGIBLE_LOW)}" for i in range(count))
        body += [f"if ({from_zero}) {{", indented([*lookup, "return;"]), "}"] if infers else lookup
    if infers:
        body.append(frames.exactly(plan.exact_formula([varying(index) for index in range(count)]), scales))
    return frames.definitions(body)


def _scan(frames: _Frames, printer: CPrinter, floors: Sequence[float]) -> list[str]:
    """A first pass, which declares each feature's high, and its low as a share of that."""
    before, padding, widening, after = [], [], [], []
    for i, (value, kind, _) in enumerate(frames.features):
        least, most, real = f"least{i}", f"most{i}", printer.real
        top = "INT16_MAX" if kind == "int16_t" else printer.literal(np.inf)
        before.append(f"{kind} {least} = {top}, {most} = -{top};")
        padding.append(f"for (int k = count; k < {_STRIP}; k++) {value} = strip.f{i}[0];")
        widening.append(f"{least} = {value} < {least} ? {value} : {least};")
        widening.append(f"{most} = {value} > {most} ? {value} : {most};")
        floor = printer.literal(floors[i])
        after += [
            f"{real} high{i} = {most} > -{least} ? ({real}){most} : -({real}){least};",
            f"if (high{i} < {floor}) high{i} = {floor};",
            f"if (high{i} == 0) high{i} = 1;",
            f"const {real} low{i} = {least} > 0 ? ({real}){least} / high{i} : 0;",
            f"(void)low{i};",
        ]
    return [*before, frames.each_strip([*padding, _for(_STRIP, widening)]), *after]


def _lookup(
    frames: _Frames,
    printer: CPrinter,
    surface: surfaces.Surface,
    signs: Sequence[bool],
    scales: dict[Hashable, Operand],
    adapts: bool,
) -> list[str]:
    rows, columns = (last + 1 for last in surface.last_levels)
    before, lines = [f"int32_t cells[{_STRIP}];"], []
    for i, (feature, last, signed) in enumerate(
        zip(frames.features, surface.last_levels, signs, strict=True)
    ):
        real, zero, top = printer.real, last / 2 if signed else 0, printer.literal(last)
        before.append(f"const {real} scale{i} = {printer.literal(last - zero)} / {scales['high', i].text};")
        level = f"{printer.number(feature)} * scale{i} + {printer.literal(zero + 0.5)}"
        lines.append(f"{real} level{i} = {level};")
        # A whole number is sure to be inside the table if its high was measured.
        if not (adapts and feature.bounds and (signed or feature.bounds[0] >= 0)):
            lines.append(f"level{i} = level{i} > 0 ? level{i} : 0;")
            lines.append(f"level{i} = level{i} < {top} ? level{i} : {top};")
    lines.append(f"cells[k] = (int32_t)level0 * {columns} + (int32_t)level1;")
    reading = f"target[k] = {printer.table(surface.table[:rows, :columns])}[cells[k]];"
    return [*before, frames.each_strip([_for(_STRIP, lines), _TARGET, _for("count", [reading])])]
