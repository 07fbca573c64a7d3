"""The terms and surface of a rule base.

These are the published fuzzy Sobel rules. The dip where both gradients are fairly strong is why each
published [detector](../detectors.md#fuzzy-detectors) has a monotone form.
"""

import sfumato

sfumato.FuzzySystem.load("fuzzy-sobel").plot("rules.png")
