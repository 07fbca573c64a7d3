"""``sfumato.search``."""

import hashlib
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from sfumato.cache.keys import Keys
from sfumato.datasets.dataset import LoadOptions
from sfumato.datasets.seen import SeenPictures
from sfumato.engine import Engine, default_engine
from sfumato.filter_search.limits import MARKS_WITHIN_A_LIMIT, Limits
from sfumato.filter_search.outcome import SearchResult, filters_text
from sfumato.filter_search.plan import SearchPlan
from sfumato.filter_search.rounds import Rounds, leader
from sfumato.filter_search.setting import Setting
from sfumato.images.arrays import ValueRange
from sfumato.images.channels import ChannelChoice
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.optimization.log import LogWriter, as_json
from sfumato.optimization.loop import pool_of, run_search
from sfumato.optimization.trials import Trials
from sfumato.ownership import check_destination, claim, leftovers, make_output_folder, record
from sfumato.progress import progress_bar
from sfumato.runtime.sessions import load_runtime
from sfumato.threads import available_cores
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.fitting import FitOptions
from sfumato.training.trained import Trained

_COMPANIONS = {"report": ".report.html", "test_images": ".test.csv", "controller": ".controller.yaml"}


def search(
    data: Any,
    optimizer: str | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    workers: Any = None,
    progress: bool = True,
    report: bool = False,
    overwrite: bool = False,
    channel: ChannelChoice | None = None,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> SearchResult:
    """Find the filter counts of a small classifier, train the winner, and score it once on the test part.

    ``data`` is what ``train`` takes. ``output`` is an .onnx file, or a folder in which one is named after
    the data; trials are logged beside it, and the same call resumes a killed search. ``workers`` is a number
    of threads (one for each core by default), an ``Executor``, or a Dask client or address; it never changes
    the result. Other keywords are the fields of ``SearchPlan``, such as ``trials``, ``experiment`` and
    ``seed``, or else parameters of the model, the detector or the optimizer, as are ``settings``.

    The test images' scores, the controller if there is one and, with ``report``, a page are written beside
    the model. ``overwrite`` lets these replace files that Sfumato did not write.

    >>> found = search("faces", "random", trials=2, layers=1, size=8, epochs=1, progress=False)
    >>> len(found.filters), 0 <= found.test_accuracy <= 1
    (1, True)
    """
    options |= settings or {}
    names = SearchPlan.schema()["properties"].keys() - {"optimizer", "settings"}
    own = {name: options.pop(name) for name in names if name in options}
    engine = engine or default_engine()
    own.setdefault("model", engine.name_for("default model to search"))
    own["optimizer"] = engine.name_for("optimizer of filter counts") if optimizer is None else optimizer
    own["settings"] = options
    plan = engine.configure(SearchPlan, own, "search")
    loading, start = LoadOptions(value_range, max_pixels, progress, channel=channel), time.perf_counter()
    path = None if output is None else Path(output)
    load_runtime()
    if path:
        check_destination(path / "model.onnx" if _is_folder(path) else path)
    with pool_of(available_cores() if workers is None else workers) as pool:
        dataset = plan.configured().learner.task.dataset(data, loading)
        setting = Setting.of(plan, dataset)
        counts = setting.learner.dataset.counts
        path, log = _paths(path, Path(dataset.source), setting.identity) if path else (None, None)
        if path:
            companions = {name: path.with_suffix(suffix) for name, suffix in _COMPANIONS.items()}
            wanted = {"report": report, "test_images": plan.test != 0, "controller": setting.controller}
            companions = {name: file for name, file in companions.items() if wanted[name]}
            chosen = [*companions.values()] if path == Path(output or "") else [path, *companions.values()]
            reads = [plan.parameters, setting.model.parameters]
            check_destination(path, reads=reads)
            claim(chosen, reads, overwrite)
            make_output_folder(path.parent)
        trials, points = _run_trials(setting, pool, log, progress)

    winner = leader(trials.ended) or trials.best  # If all failed, that says why.
    if progress:
        if trials.resumed:
            print(f"{log}: {trials.resumed} of {trials.count} trials were there already", file=sys.stderr)
        print(f"Training the winner, {filters_text(winner)}, with the validation images", file=sys.stderr)
    trained = _final_fit(setting, winner.x["filters"], path, progress)
    rules = setting.controller.system(points[winner.number]) if setting.controller else None
    fitness = setting.trainer.fitness
    found = SearchResult(plan, trained, trials.ended, winner, rules, counts, fitness, log, trials.resumed)
    if path:
        found.export(path)
        record(path)
        Checkpoint.path_beside(path).unlink(missing_ok=True)
    found.seconds = time.perf_counter() - start
    if path:
        _write_companions(found, companions)
        found.leftovers = _earlier_results(path, list(found.files.values()))
    return found


def _write_companions(found: SearchResult, paths: dict[str, Path]) -> None:
    writers: dict[str, Callable[[Path], object]] = {"report": found.report}
    if found.test_accuracy is not None:
        writers["test_images"] = found.test_table.save
    if found.controller:
        writers["controller"] = found.controller.save
    for name, path in paths.items():
        if name in writers:
            writers[name](path)
            record(path)
            found.files[name] = path


def _earlier_results(model: Path, companions: list[Path]) -> list[str]:
    """What other searches left in the folder under this name, whatever their tags."""
    name = re.sub(r"-[0-9a-f]{8}$", "", model.stem)
    ours = re.compile(re.escape(name) + r"(-[0-9a-f]{8})?\..+")
    return [path for path in leftovers(model.parent, [model, *companions]) if ours.fullmatch(Path(path).name)]


def _run_trials(
    setting: Setting, pool: Executor | None, log: Path | None, progress: bool
) -> tuple[Trials, list[list[Any]]]:
    plan, trainer = setting.plan, setting.trainer
    code = Keys(plan.engine, None).of(plan).hex() if log else None
    timed = {**setting.identity, "code": code, "machine": platform.node()}
    times = Checkpoint(log.with_suffix(".times"), timed) if log else None
    limits = Limits(trainer.family, setting.learner, plan.max_kb, plan.max_ms, times)
    with progress_bar(progress, "search", plan.trials, "trial") as show:
        trials = Trials(pool, LogWriter(log, setting.identity, code) if log else None, once=True, watch=show)
        rounds = Rounds(trials, trainer, limits, setting.controller, setting.stop_early)
        try:
            run_search(setting.optimizer, setting.space, plan.trials, plan.seed, rounds.judge)
        finally:
            trainer.abandoned = True
    return trials, rounds.points


def _final_fit(setting: Setting, filters: list[int], output: Path | None, progress: bool) -> Trained:
    plan, learner = setting.plan, setting.learner
    pairs = (p._replace(split="train") if p.split == "validation" else p for p in learner.dataset)
    learner.use(learner.dataset.with_pairs(pairs))
    learner.holdout = learner.holdout._replace(validation=0.0)
    learner.model = setting.model.changed(filters=filters, keep="last")
    images = learner.dataset.counts["train"]
    with progress_bar(progress, "winner", learner.model.epochs_for(images) * images, "image") as show:
        trained = Trained(learner, learner.learn(FitOptions(plan.seed, False, output, show)), plan.seed)
    trained.score()
    if plan.max_kb:
        trained.seen = SeenPictures.of(trained.seen.marks, MARKS_WITHIN_A_LIMIT)
    return trained


def _is_folder(output: Path) -> bool:
    return output.is_dir() or not output.suffix


def _paths(output: Path, data: Path, identity: Any) -> tuple[Path, Path]:
    """The model and the log. Each search has a log of its own, so that none is in another's way."""
    tag = hashlib.sha256(as_json(identity)).hexdigest()[:8]
    if _is_folder(output):
        output /= f"{data.resolve().name.split('.')[0] or 'search'}-{tag}.onnx"
    return output, output.with_name(f"{output.stem.removesuffix(f'-{tag}')}-{tag}.trials.jsonl")
