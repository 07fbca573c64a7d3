"""Built-in tasks."""

import sfumato


@sfumato.hookimpl
def sfumato_tasks() -> list[sfumato.Plugin]:
    return [
        sfumato.Plugin(
            "classify", f"{__name__}.classify:Classify", "A class for each image.", roles=("default task",)
        ),
        sfumato.Plugin(
            "segment", f"{__name__}.segment:Segment", "A class for each pixel.", roles=("segmenting task",)
        ),
        sfumato.Plugin("objects", f"{__name__}.objects:Objects", "A number for each object."),
        sfumato.Plugin(
            "edges", f"{__name__}.edges:Edges", "Boundaries that people draw.", roles=("edge task",)
        ),
    ]
