"""The contract of a model whose result is a rule base over pixels, and no network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import Component
from sfumato.errors import PluginError
from sfumato.images.arrays import Image

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem


class RuleModel(Component):
    """A model for the task that segments. Implement ``fit``; ``sfumato train`` writes its rule file.

    >>> class FewRules(RuleModel):
    ...     def fit(self, images, targets, labels, seed, progress):
    ...         return sfumato.learn.learn_pixel_rules(images, targets, labels, max_rules=4, seed=seed)
    >>> FewRules.plugin_kind
    'model'
    """

    plugin_kind: ClassVar[str] = "model"

    def fit(
        self,
        images: Sequence[Image],
        targets: Sequence[NDArray[np.uint8]],
        labels: Sequence[str],
        seed: int,
        progress: bool,
    ) -> "FuzzySystem":
        """Rules that give classes, with the ``labels`` as their output's terms.

        A target holds each pixel's place in ``labels``, or 255. Each item is read when it is asked for.
        """
        raise PluginError(
            f"{type(self).__name__} must define fit(self, images, targets, labels, seed, progress)"
        )
