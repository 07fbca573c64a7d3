"""Built-in steps."""

from collections.abc import Iterator

import sfumato

_STEPS = {
    "read-images": ("files:ReadImages", "The images in files, folders and globs"),
    "write-images": ("files:WriteImages", "A file for each image, in the same tree of folders"),
    "grey": ("filters:Grey", "Conversion to grey"),
    "channel": ("colours:Channel", "One or several channels, by name or number"),
    "colour-space": ("colours:ColourSpace", "Conversion to HSV or Lab, and back to RGB"),
    "invert": ("tones:Invert", "The negative"),
    "gamma": ("tones:Gamma", "Brightness raised to a power"),
    "normalise": ("tones:Normalise", "A stretch between two percentiles"),
    "clahe": ("clahe:Clahe", "Contrast-limited adaptive histogram equalisation"),
    "flat-field": ("tones:FlatField", "Division by the light that fell on each pixel"),
    "subtract-background": ("neighbourhoods:SubtractBackground", "The image less its uneven ground"),
    "arithmetic": ("arithmetic:Arithmetic", "Sum, difference, product, ratio or mask of two images"),
    "median": ("neighbourhoods:Median", "The median of a square window"),
    "morphology": ("neighbourhoods:Morphology", "Erosion, dilation, opening or closing"),
    "blur": ("filters:Blur", "Gaussian blur"),
    "salt-and-pepper": ("noise:SaltAndPepper", "Seeded black and white noise"),
    "gaussian-noise": ("noise:GaussianNoise", "Seeded additive noise"),
    "speckle": ("noise:Speckle", "Seeded multiplicative noise"),
    "estimate-noise": ("denoising:EstimateNoise", "Each image's share of impulses and deviation of noise"),
    "fuzzy-median": ("denoising:FuzzyMedian", "A switching median that removes salt and pepper"),
    "adaptive-bilateral": ("denoising:AdaptiveBilateral", "A bilateral filter that sets its own range"),
    "denoise": ("denoising:Denoise", "Whichever of those two filters each image needs"),
    "resize": ("geometry:Resize", "An antialiased change of size"),
    "crop": ("geometry:Crop", "A rectangle of each image"),
    "pad": ("geometry:Pad", "A border around each image"),
    "flip": ("geometry:Flip", "A mirror image"),
    "rotate": ("geometry:Rotate", "A turn by any angle"),
    "threshold": ("binary:Threshold", "White above a level, which is Otsu's by default"),
    "local-threshold": ("binary:LocalThreshold", "White where a pixel stands out from those around it"),
    "fill-holes": ("binary:FillHoles", "A mask with its holes closed"),
    "thin": ("binary:Thin", "White shapes thinned to lines one pixel wide"),
    "overlay": ("display:Overlay", "An edge map or mask in colour over its image"),
    "contact-sheet": ("display:ContactSheet", "One picture of many images side by side"),
    "split": ("splitting:Split", "The training or the test part of a data set, or of one fold"),
    "train": ("learning:Train", "A trained model, as one ONNX file"),
    "search": ("searching:SearchFilters", "The best filter counts of a small classifier, and its ONNX file"),
    "summarise-searches": ("searching:SummariseSearches", "Accuracy and convergence over many searches"),
    "export": ("learning:Export", "A chain of steps and a model, as one ONNX file"),
    "predict": ("predicting:Predict", "Each image's answer, such as its class, from an ONNX file"),
    "predict-image": ("predicting:PredictImage", "Each image's answer at every pixel, from an ONNX file"),
    "segment": ("segmenting:Segment", "Each image's mask, from a segmenter's ONNX file"),
    "overlay-classes": ("segmenting:OverlayClasses", "A mask's classes in colours over their image"),
    "evaluate-masks": ("segmenting:EvaluateMasks", "IoU and Dice by class, pooled and by image"),
    "fit-segmenter": ("segmenting:FitSegmenter", "A segmenter trained without some images, and its scores"),
    "metrics": ("scores:Metrics", "Each image's statistics, and its agreement with a reference"),
    "accuracy": ("scores:Accuracy", "Accuracy and the confusion of classes, from predictions"),
    "evaluate-edges": ("boundaries:EvaluateEdges", "ODS, OIS and AP of edge maps, by the BSDS500 protocol"),
    "noise-trial": ("noise_trial:NoiseTrial", "The scores and time of one detector under one noise"),
    "precision-recall": ("boundaries:PrecisionRecall", "The curves of several detectors in one plot"),
    "suppress-non-maxima": ("boundaries:SuppressNonMaxima", "An edge map with only its ridges"),
    "prepare-examples": ("study:PrepareExamples", "A model's inputs, made once for many fits"),
    "fit-fold": ("study:FitFold", "The scores of one fit to prepared examples, on those held out"),
    "summarise-study": ("study:SummariseStudy", "Accuracy, ROC and times for each model and input"),
    "significance": (
        "significance:Significance",
        "z-tests and corrected t-tests of inputs against baselines",
    ),
    "train-detector": ("boundaries:TrainDetector", "A detector trained on annotated images, as one file"),
    "learned-edges-grid": ("learned_edges:Grid", "The learned-edges paper's search for its best classifiers"),
    "learned-edges-fold": ("learned_edges:Fold", "Those classifiers on one of its ten splits"),
    "learned-edges-tables": (
        "learned_edges:Tables",
        "Its F-measures, paired tests and predictor importances",
    ),
    "tune": ("tuning:Tune", "The parameters of another graph that give its best metric"),
    "tune-rules": ("tuning:TuneRules", "A fuzzy detector fitted to annotated images, as a rule file"),
    "minimize-function": ("functions:MinimizeFunction", "One optimizer on one shifted standard function"),
    "fuse": ("fusing:Fuse", "A learned Choquet fusion of classifiers, segmenters or edge detectors"),
    "fit-template": ("ablation:FitTemplate", "One fit of the fuzzy-layer paper's network, with its maps"),
    "summarise-ablation": ("ablation:SummariseAblation", "IoU for each placement of fuzzy layers"),
    "read-table": ("tables:ReadTable", "The rows of a CSV file"),
    "write-table": ("tables:WriteTable", "A table, or a whole sweep's, as CSV or JSON"),
    "summarise": ("tables:Summarise", "Means and deviations of a table's columns, by group"),
    "plot": ("tables:Plot", "One column of a table against another, for the report"),
    "infer": ("tables:Infer", "A fuzzy system's outputs for each row of a table"),
}
_ROLES = {
    "read-images": ("reader",),
    "write-images": ("writer",),
    "predict": ("predictor",),
    "predict-image": ("dense predictor",),
    "infer": ("driver of rule bases",),
    "train": ("driver of models",),
    "tune": ("driver of optimizers",),
}


@sfumato.hookimpl
def sfumato_steps() -> Iterator[sfumato.Plugin]:
    for name, (target, summary) in _STEPS.items():
        yield sfumato.Plugin(name, f"{__name__}.{target}", summary, roles=_ROLES.get(name, ()))
    yield sfumato.Plugin(
        "apply-rules",
        "sfumato:FuzzyStep",
        "A rule base on one image or several, giving maps, classes or an image",
        roles=("driver of rule bases on images",),
    )
