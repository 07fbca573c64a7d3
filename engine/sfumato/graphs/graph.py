"""``sfumato.Graph``."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sfumato.cache.store import Cache
from sfumato.contracts.scripts import origin_of
from sfumato.engine import Engine, default_engine
from sfumato.errors import UsageError
from sfumato.execution.backends import Backend
from sfumato.execution.executor import Executor
from sfumato.execution.outputs import output_of, read_by
from sfumato.execution.pictures import Workplace
from sfumato.execution.run import Run
from sfumato.execution.task import Task
from sfumato.graphs.definition import GraphError, define, read_definition
from sfumato.graphs.given import is_data, step_that_gives
from sfumato.graphs.planning import Planner, parted
from sfumato.graphs.values import Values
from sfumato.images.limits import DEFAULT_TILE_PIXELS
from sfumato.located_yaml import is_graph_file
from sfumato.ownership import check_destination, claim
from sfumato.threads import available_cores

if TYPE_CHECKING:
    from sfumato.optimization.minimize import Optimum

PathLike = str | os.PathLike[str]


class Graph:
    """Steps and what flows between them. The arguments are the keys of a graph file.

    >>> graph = Graph(sweep={"sigma": [1, 2]})
    >>> images = graph.add("images", "read-images", path="photo.jpg")
    >>> edges = graph.add("edges", "fuzzy-sobel", graph.add("smooth", "blur", images, sigma="${sigma}"))
    >>> scores = graph.add("scores", "metrics", edges)
    >>> graph.run().table(scores)["sigma"]
    [1, 2]
    """

    def __init__(
        self,
        steps: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        presets: Mapping[str, Mapping[str, Any]] | None = None,
        sweep: Mapping[str, Any] | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.definition = define({"steps": steps, "params": params, "presets": presets, "sweep": sweep})
        self.engine = engine or default_engine()
        self.source: Path | None = None
        """The file that it was loaded from."""
        self.name, self.folder = "graph", Path.cwd()

    @classmethod
    def load(cls, source: PathLike, engine: Engine | None = None) -> "Graph":
        """A graph file, whose paths are relative to it, or a recipe, which works in the current folder."""
        graph, name = cls(engine=engine), os.fspath(source)
        if graph.engine.names_a_file(name) or (name not in graph.engine.registry and Path(name).is_file()):
            graph.source = Path(name)
            graph.name, graph.folder = graph.source.stem, graph.source.absolute().parent
        else:
            graph.source, graph.name = graph.engine.registry.find(name, "recipe").load(), name
        assert graph.source
        try:
            graph.definition = read_definition(graph.source)
        except GraphError as error:
            raise UsageError(error.located(graph.source)) from None
        return graph

    def add(self, name: str, use: Any, /, *inputs: Any, collect: Any = None, **parameters: Any) -> str:
        """Add a step and return its name. ``use`` is a name, a file, a function, a class or an instance.

        The inputs are steps' names, in order or in one dict by the name of each input. An input, or ``use``,
        may also be data: an array, a list of arrays, ``Images``, a ``Table`` or a pandas frame.

        >>> def halve(image: sfumato.Image) -> sfumato.Image:
        ...     return image // 2
        >>> graph = Graph()
        >>> halved = graph.add("halved", halve, np.array([[2, 8]], np.uint8))
        >>> graph.run().arrays(halved)
        [array([[1, 4]], dtype=uint8)]
        """
        steps: Any = [self._step_for(one, f"{name}-input-{n}") for n, one in enumerate(inputs, 1)]
        if len(steps) == 1 and isinstance(steps[0], dict):
            steps = {port: self._step_for(one, f"{name}-{port}") for port, one in steps[0].items()}
        use = step_that_gives(use) if is_data(use) else use
        self.definition.add(name, {"use": use, "from": steps, "with": parameters, "collect": collect})
        return name

    def _step_for(self, given: Any, name: str) -> Any:
        return self.add(name, given) if is_data(given) and not isinstance(given, dict) else given

    def check(self, params: Mapping[str, Any] | None = None) -> None:
        """Raise ``UsageError`` with every fault that can be found without reading an image."""
        self._plan(params)

    def _plan(self, params: Mapping[str, Any] | None) -> tuple[Values, list[Task]]:
        try:
            values = Values(self.definition, params or {})
        except GraphError as error:
            raise UsageError(error.located(self.source)) from None
        planner = Planner(self.definition, values, self.engine, self.folder)
        return values, planner.plan(self.source)

    def run(
        self,
        params: Mapping[str, Any] | None = None,
        *,
        only: str | Sequence[str] = (),
        dry_run: bool = False,
        cache: bool | PathLike | Cache = True,
        report: bool | PathLike = True,
        threads: int | None = None,
        scheduler: Any = None,
        per_machine: int = 1,
        tile_pixels: int = DEFAULT_TILE_PIXELS,
        progress: bool = False,
        publish: bool = True,
        overwrite: bool = False,
    ) -> Run:
        """Do whatever is not cached. A failed image or step is in ``run.failures``, and the rest goes on.

        ``only`` names the steps that are wanted. ``report`` is the page's path; by default a graph from a
        file writes ``NAME.report.html``. ``scheduler`` is a Dask address or client, on whose machines
        ``per_machine`` exclusive steps may run at once. Without ``publish``, no table or model is
        copied out of the cache. ``overwrite`` lets steps and the report replace files that Sfumato did not
        write, though never an input.
        """
        start = time.perf_counter()
        counts = {"threads": threads, "per_machine": per_machine, "tile_pixels": tile_pixels}
        for name, value in counts.items():
            if value is not None and value < 1:
                raise UsageError(f"{name} must be at least 1, not {value}")
        values, tasks = self._plan(params)
        page = self._page(report, tasks, overwrite)
        tasks, left_out = parted(tasks, [only] if isinstance(only, str) else only)
        scratch = None
        if cache is False:
            # Workers must reach it, and they can reach the graph's folder.
            scratch = tempfile.TemporaryDirectory(prefix=".sfumato-", dir=self.folder if scheduler else None)
            store = Cache(scratch.name)
        else:
            store = cache if isinstance(cache, Cache) else Cache(None if cache is True else cache)
        workplace = Workplace(store, cache is not False, threads or available_cores(), tile_pixels)
        with ExitStack() as stack:
            stack.enter_context(store.in_use())
            backend: Backend | None = None
            if scheduler is not None and not dry_run:
                from sfumato.execution.cluster import Cluster, client_of

                backend = cluster = Cluster(stack.enter_context(client_of(scheduler)), per_machine)
                cluster.check({task.plugin for task in tasks}, store.root)
            options: dict[str, Any] = {
                "dry": dry_run,
                "publishes": publish,
                "previews": page is not None and not dry_run,
                "progress": progress,
                "overwrite": overwrite,
                "also_read": self._reads(tasks),
            }
            executor = Executor(tasks, self.engine, workplace, backend, left_out=left_out, **options)
            executor.run()
            run = Run(executor, values.params, time.perf_counter() - start, scratch)
            if page and not dry_run:
                from sfumato.reports.page import write_report

                write_report(self, run, page)
                run.report = page
        return run

    def _reads(self, tasks: list[Task], seen: tuple[str, ...] = ()) -> list[Any]:
        """Whatever may name a file that a run reads, also through a graph that a step tunes."""
        origins = filter(None, map(origin_of, {task.plugin for task in tasks}))
        code = [Path(source.path) for origin in origins for source in origin.script.files]
        reads = [self.source, *code, *read_by(tasks)]
        for value in {value for value in reads if isinstance(value, str)}.difference(seen):
            if is_graph_file(Path(value)):
                with suppress(UsageError):  # It may lack parameters that only the step gives it.
                    inner = Graph.load(value, self.engine)
                    reads += inner._reads(inner._plan(None)[1], (*seen, value))
        return reads

    def _page(self, report: bool | PathLike, tasks: list[Task], overwrite: bool) -> Path | None:
        if report is False or (report is True and not self.source):
            return None
        page = self.folder / f"{self.name}.report.html" if report is True else Path(report).absolute()
        record, reads = page.with_suffix(".json"), self._reads(tasks)
        check_destination(page, (".html",), reads)
        claim([page, record] if report is True else [record], reads, overwrite)
        if record in map(output_of, tasks):
            raise UsageError(f"a step writes {record}, where the run's record goes; choose another --report")
        return page

    def tune(
        self, space: Mapping[str, Any], params: Mapping[str, Any] | None = None, **options: Any
    ) -> "Optimum":
        """Search for the parameters that give the best ``maximize`` or ``minimize``, a "step.column".

        Nothing is written but the cache, through which the same call resumes. Other keywords are
        ``cache``, ``threads``, ``scheduler`` and those of ``sfumato.minimize``, except ``log``.

        >>> graph = Graph()
        >>> smooth = graph.add("smooth", "blur", graph.add("images", "read-images", path="photo.jpg"))
        >>> scores = graph.add("scores", "metrics", graph.add("edges", "sobel", smooth))
        >>> best = graph.tune({"smooth.sigma": (0.5, 5)}, minimize="scores.mean", budget=4)
        >>> graph.run(best.x).ok
        True
        """
        from sfumato.graphs.tuning import tune_graph

        return tune_graph(self, space, params or {}, **options)

    def values_of(self, params: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Each parameter's value, after ``params`` and the preset."""
        return self._plan(params)[0].params

    def check_output(
        self, path: Path, suffixes: tuple[str, ...], params: Mapping[str, Any] | None = None
    ) -> None:
        """Refuse a further file to write if the graph reads it, or writes it too."""
        tasks = self._plan(params)[1]
        check_destination(path, suffixes, self._reads(tasks))
        for task in tasks:
            if (output := output_of(task)) and output.resolve() == path.resolve():
                raise UsageError(f"the step {task.label} writes {path} too; choose another output")

    def needed_for(self, step: str, params: Mapping[str, Any] | None = None) -> list[Task]:
        """The checked tasks of a step and of what it needs."""
        return parted(self._plan(params)[1], [step])[0]

    def export(
        self,
        path: PathLike,
        params: Mapping[str, Any] | None = None,
        *,
        step: str | None = None,
        size: tuple[int, int] | None = None,
    ) -> Path:
        """Write the chain that ends in ``step`` as one ONNX file. A graph with one chain needs no name.

        With a ``size``, which is (width, height), the file is as from ``export_fixed``.
        """
        from sfumato.export.fixed import SUFFIXES, fixed_afterwards
        from sfumato.graphs.exporting import export_graph

        check_destination(Path(path), SUFFIXES, self._reads(tasks := self._plan(params)[1]))
        with fixed_afterwards(Path(path), size) as written:
            export_graph(self, tasks, written, params, step)
        return Path(path)
