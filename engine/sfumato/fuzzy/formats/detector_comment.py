"""A detector's binding in another tool's file, as a comment that only Sfumato reads."""

import json
import re
from dataclasses import asdict, replace

import numpy as np

from sfumato.fuzzy.expressions import (
    Expression,
    Name,
    format_expression,
    parse_expression,
    parts_of,
    with_names,
)
from sfumato.fuzzy.formats.native import read_binding
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.parts import Input, Term
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem

_COMMENT = re.compile(r"^[ \t]*(?:%|#|//) *sfumato detector:(.*)$", re.MULTILINE)
_PROBES = 257


def detector_comment(system: FuzzySystem, marker: str) -> str:
    """The line that keeps the binding, and the terms that follow each image's ``low``."""
    if system.binding is None:
        return ""
    constants = dict(system.constants)
    terms = {
        variable.name: {
            term.name: format_expression(with_names(term.expression, lambda n: constants.get(n.name, n)))
            for term in variable.terms
            if Name("low") in parts_of(term.expression)
        }
        for variable in system.inputs
    }
    keys = {key: value for key, value in asdict(system.binding).items() if value is not None}
    return f"{marker} sfumato detector: {json.dumps(keys | {'terms': terms})}\n"


def with_detector(system: FuzzySystem, text: str) -> FuzzySystem:
    """Undo what lowering did to a detector. A term that was edited since stays as the file has it."""
    comment = _COMMENT.search(text)
    if comment is None:
        return system
    with at(text.count("\n", 0, comment.start()) + 1, "the detector's comment"):
        try:
            keys = json.loads(comment[1])
            adaptive = {
                (variable, name): parse_expression(expression)
                for variable, terms in keys.pop("terms", {}).items()
                for name, expression in terms.items()
            }
        except (ValueError, AttributeError, TypeError, RecursionError):
            raise DefinitionError("it is damaged; convert the detector again, or remove the line") from None

        def restored(variable: Input, term: Term) -> Term:
            original = adaptive.get((variable.name, term.name))
            if original is not None and _agree(system, variable, original, term.expression):
                return replace(term, expression=original)
            return term

        inputs = tuple(replace(v, terms=tuple(restored(v, term) for term in v.terms)) for v in system.inputs)
        return replace(system, inputs=inputs, binding=read_binding(keys))


def _agree(system: FuzzySystem, variable: Input, first: Expression, second: Expression) -> bool:
    with np.errstate(all="ignore"):
        x = np.linspace(*variable.range, _PROBES)
        scope = Inference(system, dict.fromkeys(system.input_names, x)).scope(variable)
        return bool(np.allclose(scope.value(first, x), scope.value(second, x), rtol=0, atol=1e-9))
