"""A trainable detector that has no trained file is fitted to samples, so that the other checks can run."""

from sfumato.contracts.detector import UNTRAINED, TrainableDetector
from sfumato.errors import InputError, UsageError
from sfumato.kit.checks.check import CannotRun, Subject, annotated, check, demand
from sfumato.trained_file import FORMAT_VERSION, Header, write_trained


def is_untrained(subject: Subject) -> bool:
    given = {**subject.entry.plugin.defaults, **subject.settings}
    return issubclass(subject.plugin, TrainableDetector) and not (
        subject.plugin.shipped or given.get("weights")
    )


@check("Return a dict of arrays of numbers or text, and draw from np.random.default_rng(seed).", basic=True)
def fit(subject: Subject) -> None:
    """It learns from a few images, and the same again from the same seed"""
    first, second = subject.lasting_folder / "first.npz", subject.lasting_folder / "second.npz"
    for path in first, second:
        untrained = subject.create(weights=UNTRAINED)
        try:
            arrays = untrained.fit(annotated(4), 0)
        except (InputError, UsageError) as error:
            raise CannotRun(
                f"it refuses the samples ({error}); give parameters or weights with --set"
            ) from None
        fixed = {name: value for name, value in untrained.parameters.items() if name != "weights"}
        write_trained(path, Header(FORMAT_VERSION, subject.name, fixed, {}), arrays)
    demand(first.read_bytes() == second.read_bytes(), "a second fit learns something else")
    subject.settings = {**subject.settings, "weights": str(first)}
