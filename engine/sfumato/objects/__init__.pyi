from .finding import ObjectFinder as ObjectFinder
from .measuring import ObjectMeasurer as ObjectMeasurer
