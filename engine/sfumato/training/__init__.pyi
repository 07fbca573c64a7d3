from .backend import load_tensorflow as load_tensorflow
from .batches import ImageBatches as ImageBatches
from .batches import Prepared as Prepared
from .fitting import FitOptions as FitOptions
from .fitting import fit as fit
from .fitting import policy_for as policy_for
from .network import Network as Network
from .train import learner_for as learner_for
