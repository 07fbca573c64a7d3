from .finding import ObjectFinder as ObjectFinder
from .measuring import ObjectMeasurer as ObjectMeasurer
from .truth import true_objects as true_objects
from .zones import ZONES as ZONES
from .zones import labels_from_zones as labels_from_zones
from .zones import labels_from_zones_in_bands as labels_from_zones_in_bands
from .zones import zones_of as zones_of
