"""Readable rules in the place of a network."""

from collections.abc import Sequence
from typing import Annotated, Any

import sfumato
from sfumato import FuzzySystem, Image, RuleModel, about


class Rules(RuleModel):
    """Rules over a few colours and local features, from masks or strokes. It needs the learn extra."""

    max_rules: Annotated[int, about("Each class needs one.", ge=2, le=256)] = 16
    max_features: Annotated[int, about("The most inputs that the rules may read.", ge=1, le=32)] = 8

    def prepare(self) -> None:
        sfumato.require("scipy", "learn", "Learning rules")

    def fit(
        self,
        images: Sequence[Image],
        targets: Sequence[Any],
        labels: Sequence[str],
        seed: int,
        progress: bool,
    ) -> FuzzySystem:
        return sfumato.learn.learn_pixel_rules(
            images,
            targets,
            labels,
            max_rules=self.max_rules,
            max_features=self.max_features,
            seed=seed,
            progress=progress,
            vocabulary=self.engine.vocabulary,
        )
