"""The options of a search, declared once for the function, the command and the step."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from sfumato.contracts.component import Component, about
from sfumato.contracts.filter_model import MOST_FILTERS, MOST_LAYERS, FilterModel
from sfumato.contracts.optimizer import Optimizer
from sfumato.errors import UsageError, check_known
from sfumato.filter_search.controller import LAST_EXPERIMENT
from sfumato.training.image_learner import ImageLearner
from sfumato.training.train import learner_for

_PAPER_AGENTS = 15

_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]


class Configured(NamedTuple):
    optimizer: Optimizer
    learner: ImageLearner


class SearchPlan(Component):
    """Under ``recipe=paper``, unset options are the paper's: whole trainings, judged by their error.

    >>> SearchPlan.configure({"optimizer": "random", "model": "filter-net", "trials": "8"}).trials
    8
    """

    optimizer: Annotated[str, about("An optimizer plugin.")]
    experiment: Annotated[
        int, about("0 searches the counts; 1 to 16 a fuzzy controller of them.", ge=0, le=LAST_EXPERIMENT)
    ] = 0
    layers: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=MOST_LAYERS)] | None,
        about("Convolutions. Default: the model's, which is 3 or, by the paper's recipe, 2."),
    ] = None
    trials: Annotated[int, about("Candidates to try, repeated ones included.", ge=1, le=100_000)] = 64
    seed: Annotated[int, about("Fixes the split, the search and every training.", ge=0, lt=2**32)] = 0
    model: Annotated[str, about("A model plugin that is a FilterModel.")]
    detector: Annotated[
        str | None,
        about("The network's input: rgb, grey, a detector or a rule file. Default: as the images are."),
    ] = None
    test: Annotated[
        float, about("Share of each class for the test, if there is no test folder.", ge=0, lt=1)
    ] = 0.4
    validation: Annotated[
        float, about("Share of the rest that judges the trials, if there is no val folder.", gt=0, lt=1)
    ] = 0.2
    most_filters: Annotated[int, about("In any layer.", ge=1, le=MOST_FILTERS)] = 100
    max_kb: Annotated[_Positive | None, about("A limit on the ONNX file, in thousands of bytes.")] = None
    max_ms: Annotated[_Positive | None, about("A limit on its time for one image on one CPU thread.")] = None
    trial_images: Annotated[
        Annotated[int, msgspec.Meta(ge=1)] | None,
        about(
            "Images that a trial sees in all. Default: about 5,000 or, if epochs is set, that many passes."
        ),
    ] = None
    fitness: Annotated[
        Literal["brier", "error"] | None,
        about("What judges a trial on the validation images. Default: brier."),
    ] = None
    stop_early: Annotated[
        bool | None, about("Stop a trial that, a third of the way, trails most earlier ones. Default: true.")
    ] = None
    settings: Annotated[
        dict[str, Any],
        about("Parameters of the model, of the detector and, as optimizer.KEY, of the optimizer."),
    ] = msgspec.field(default_factory=dict)

    def prepare(self) -> None:
        self.configured()

    def configured(self, plain: str = "rgb", longest_side: int | None = None) -> Configured:
        """Unless the user says otherwise, the input is ``plain`` and images are not enlarged."""
        kind = self.engine.registry.find(self.model, "model").load()
        if not issubclass(kind, FilterModel):
            raise UsageError(f"the model {self.model} has no filter counts to search; use filter-net")
        optimizer, settings = self._shared_out(self.settings, kind)
        named = {key.removeprefix("model.") for key in settings}
        if "filters" in named:
            raise UsageError("filters is what the search finds; set layers or most_filters instead")
        if self.detector is None and kind.default_input == "rgb":  # No detector can claim a name.
            known = {*kind.__struct_fields__, *self._optimizer_fields, *SearchPlan.schema()["properties"]}
            check_known("parameter", sorted(named), known)
        detector = self.detector or (plain if kind.default_input == "rgb" else None)
        model = learner_for(self.model, detector, settings=settings, engine=self.engine).model
        assert isinstance(model, FilterModel)
        settings["model.filters"] = [self.most_filters] * (self.layers or len(model.filters))
        if longest_side and "size" not in named:
            settings["model.size"] = min(model.size, longest_side)
        learner = learner_for(self.model, detector, settings=settings, engine=self.engine)
        if not (isinstance(learner, ImageLearner) and learner.task.stratified):
            raise UsageError(f"the model {self.model} is no classifier")
        if learner.model.recipe == "paper" and "agents" in self._optimizer_fields:
            optimizer.setdefault("agents", _PAPER_AGENTS)
        return Configured(self.engine.create("optimizer", self.optimizer, optimizer), learner)

    @property
    def _optimizer_fields(self) -> tuple[str, ...]:
        return tuple(self.engine.registry.find(self.optimizer, "optimizer").load().__struct_fields__)

    def _shared_out(self, settings: Mapping[str, Any], model: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The optimizer's parameters, and the others."""
        own = set(self._optimizer_fields) - set(model.__struct_fields__)
        keys = [key for key in settings if key in own or key.startswith("optimizer.")]
        optimizer = {key.removeprefix("optimizer."): settings[key] for key in keys}
        return optimizer, {key: value for key, value in settings.items() if key not in keys}
