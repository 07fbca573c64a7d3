from .c_means import FuzzyCMeans as FuzzyCMeans
from .estimators import RuleClassifier as RuleClassifier
from .estimators import RuleRegressor as RuleRegressor
from .from_table import LearnedRules as LearnedRules
from .from_table import learn_rules as learn_rules
from .pixel_rules import learn_pixel_rules as learn_pixel_rules
