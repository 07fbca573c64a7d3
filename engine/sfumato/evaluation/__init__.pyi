from .benchmark import BenchmarkSettings as BenchmarkSettings
from .classes import brier_score as brier_score
from .edge_scores import draw_curves as draw_curves
from .edges import score_edge_maps as score_edge_maps
from .masks import class_map_for_model as class_map_for_model
from .masks import score_class_numbers as score_class_numbers
from .masks import score_mask_files as score_mask_files
