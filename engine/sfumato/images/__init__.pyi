from .overlays import CLASS_COLOURS as CLASS_COLOURS
from .overlays import tinted as tinted
