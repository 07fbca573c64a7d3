"""Crisp, fuzzy and learned edges.

Fuzzy rules bring out faint edges, and a network passes over texture. See
[choosing a detector](../choosing-a-detector.md). Photograph: `coffee`, by Rachel Michetti, CC0.
"""

import skimage.data

import sfumato

photo = skimage.data.coffee()[:, 100:500]
names = ["sobel", "fuzzy-graded", "fuzzy-mg", "learned-edges", "edge-net"]
pictures = [("photograph", photo), *((name, sfumato.detect(photo, name)) for name in names)]
sfumato.write_image("detectors.jpg", sfumato.contact_sheet(pictures, columns=3, side=300))
