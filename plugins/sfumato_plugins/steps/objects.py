"""Finding and measuring objects."""

from sfumato.objects import ObjectFinder, ObjectMeasurer


class FindObjects(ObjectFinder):
    """It needs no settings. Given a second image, of labels, it grows those outwards instead."""


class MeasureObjects(ObjectMeasurer):
    """Its inputs: labels; the picture, for intensities; and other labels, for the column ``parent``."""
