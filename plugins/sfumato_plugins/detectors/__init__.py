"""Built-in detectors."""

from collections.abc import Iterator

import sfumato
from sfumato_plugins.fuzzy_systems import FORMS, GRADED, GRADIENTS

_ROLES = {"fuzzy-sobel": ("default detector to tune",)}


@sfumato.hookimpl
def sfumato_detectors() -> Iterator[sfumato.Plugin]:
    yield sfumato.Plugin(
        "fuzzy-graded",
        "sfumato:FuzzyDetector",
        GRADED,
        {"rules": "fuzzy-graded-rules"},
        roles=("default detector",),
    )
    for gradient, inputs in GRADIENTS.items():
        for form, summary in FORMS.items():
            name = f"fuzzy-{gradient}{form}"
            target = f"{__name__}.type2:Type2Detector" if form == "-type2" else "sfumato:FuzzyDetector"
            yield sfumato.Plugin(
                name, target, summary.format(inputs), {"rules": f"{name}-rules"}, roles=_ROLES.get(name, ())
            )
    yield sfumato.Plugin(
        "fuzzy",
        "sfumato:FuzzyDetector",
        "Any rule base, bound to pixel features",
        roles=("detector of rule files",),
    )
    yield sfumato.Plugin("sobel", f"{__name__}.crisp:Sobel", "Sobel gradient magnitude")
    yield sfumato.Plugin("prewitt", f"{__name__}.crisp:Prewitt", "Prewitt gradient magnitude")
    yield sfumato.Plugin(
        "mg", f"{__name__}.crisp:MorphologicalGradient", "Sum of four morphological gradients"
    )
    yield sfumato.Plugin("roberts", f"{__name__}.crisp:Roberts", "Roberts cross magnitude")
    yield sfumato.Plugin("laplacian", f"{__name__}.crisp:Laplacian", "Absolute four-neighbour Laplacian")
    yield sfumato.Plugin("edge-net", f"{__name__}.edge_net:EdgeNet", "Contours from a small trained network")
    yield sfumato.Plugin(
        "choquet-fusion",
        "sfumato:FusedDetector",
        "A learned fusion of other detectors",
        roles=("fusion of detectors",),
    )
    yield sfumato.Plugin(
        "onnx", "sfumato:OnnxDetector", "A trained or exported .onnx file", roles=("detector of ONNX files",)
    )
    yield sfumato.Plugin(
        "learned-edges", f"{__name__}.learned.detector:LearnedEdges", "A trainable classifier on any edge map"
    )
    for name, (target, summary) in {
        "hfcm": ("Hfcm", "For noisy images: denoising, then a trainable fuzzy cognitive map"),
        "hfcm-published": ("PublishedHfcm", "hfcm with the paper's bilateral filter alone"),
        "feature-svm": ("FeatureSvm", "A support vector machine on hfcm's features"),
        "feature-svm-weighted": ("WeightedFeatureSvm", "The same with its classes balanced"),
    }.items():
        yield sfumato.Plugin(name, f"{__name__}.hfcm:{target}", summary)
    yield sfumato.Plugin(
        "canny",
        f"{__name__}.canny:Canny",
        "Canny's thin binary edges",
        first_defaults={"sigma": 1.0, "low": 0.1, "high": 0.2},
    )
