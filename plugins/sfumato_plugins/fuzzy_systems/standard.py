"""The standard vocabulary."""

import sfumato
from sfumato_plugins.fuzzy_systems import defuzzifiers, features, operators, shapes

VOCABULARY = sfumato.Vocabulary(
    shapes=shapes.SHAPES,
    inverses=shapes.INVERSES,
    roles=shapes.ROLES,
    operators=operators.T_NORMS | operators.S_NORMS,
    hedges=operators.HEDGES,
    defuzzifiers=defuzzifiers.DEFUZZIFIERS,
    activations=operators.ACTIVATIONS,
    features=features.FEATURES,
    feature_sets=features.FEATURE_SETS,
)
