"""Built-in rule bases, and the standard words that any rule base can use."""

from collections.abc import Iterator
from pathlib import Path

import sfumato

_RULES = Path(__file__).with_name("rules")

GRADIENTS = {
    "sobel": "the two Sobel gradients",
    "prewitt": "the two Prewitt gradients",
    "mg": "four morphological gradients",
}
GRADED = "Two rules on the Prewitt gradients; strong edges keep their order"
FORMS = {
    "": "The published rules on {}",
    "-monotone": "Rules on {}; a stronger edge never scores lower",
    "-type2": "The published rules on {}, with type-2 terms",
}


@sfumato.hookimpl
def sfumato_fuzzy_systems() -> Iterator[sfumato.Plugin]:
    yield sfumato.Plugin(
        "standard-vocabulary",
        f"{__name__}.standard:VOCABULARY",
        "Term shapes, operators, hedges, defuzzifiers and pixel features",
    )
    yield sfumato.Plugin("fgsa-rules", _RULES / "fgsa.yaml", "The controller of fuzzy gravitational search")
    yield sfumato.Plugin("fgsa-tuned", _RULES / "fgsa-tuned.yaml", "The same, tuned on standard functions")
    yield sfumato.Plugin("enhance-contrast", _RULES / "enhance-contrast.yaml", "Fuzzy contrast enhancement")
    yield sfumato.Plugin("fuzzy-graded-rules", _RULES / "fuzzy-graded.yaml", GRADED)
    for gradient, inputs in GRADIENTS.items():
        for form, summary in FORMS.items():
            name = f"fuzzy-{gradient}{form}"
            yield sfumato.Plugin(f"{name}-rules", _RULES / f"{name}.yaml", summary.format(inputs))
