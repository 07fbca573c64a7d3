"""Telling two colours apart, in two rules.

The inputs bind by their names, and the term for red lies across 0, since
[hue goes round](../colour-rules.md#hue-goes-round). Photograph: `astronaut`, by NASA, public domain.
"""

import skimage.data

import sfumato

hues = {"orange": "trapezoid(4, 9, 20, 28)", "red": "trapezoid(330, 345, 2, 7)"}
degree = {"defuzzifier": "weighted_sum", "terms": {"present": 1}}
rules = sfumato.FuzzySystem.define(
    inputs={
        "hue": {"range": [0, 360], "terms": hues},
        "saturation": {"range": [0, 1], "terms": {"vivid": "ramp(0.4, 0.6)"}},
        "value": {"range": [0, 1], "terms": {"dark": "ramp(0.35, 0.2)", "bright": "ramp(0.35, 0.6)"}},
    },
    outputs={"suit": degree, "stripes": degree},
    rules=[
        "if hue is orange and saturation is vivid and value is bright then suit is present",
        "if hue is red and saturation is vivid and value is not dark then stripes is present",
    ],
)
photo = sfumato.thumbnail(skimage.data.astronaut(), 300)
pictures = [("photograph", photo), *sfumato.apply(photo, rules).items()]
sfumato.write_image("colour.png", sfumato.contact_sheet(pictures, columns=3, side=300))
