"""Finding a colour, in three rules.

The inputs bind by their names, and the term for the suit's colour lies across 0, since
[hue goes round](../colour-rules.md#hue-goes-round). Photograph: `astronaut`, by NASA, public domain.
"""

import skimage.data

import sfumato

rules = sfumato.FuzzySystem.define(
    inputs={
        "hue": {"range": [0, 360], "terms": {"orange": "trapezoid(345, 5, 20, 30)"}},
        "saturation": {"range": [0, 1], "terms": {"vivid": "ramp(0.35, 0.6)"}},
        "value": {"range": [0, 1], "terms": {"dark": "ramp(0.45, 0.2)"}},
    },
    outputs={"suit": {"terms": {"absent": 0, "present": 1}}},
    rules=[
        "if hue is orange and saturation is vivid and value is not dark then suit is present",
        "if hue is not orange or saturation is not vivid then suit is absent",
        "if value is dark then suit is absent",
    ],
)
photo = sfumato.thumbnail(skimage.data.astronaut(), 300)
classes = sfumato.apply(photo, rules, gives="classes")
pictures = [
    ("photograph", photo),
    ("the three rules", sfumato.detect(photo, rules)),
    ("as classes", sfumato.apply(photo, "overlay", classes * 255, colour="cyan")),
]
sfumato.write_image("colour.png", sfumato.contact_sheet(pictures, columns=3, side=300))
