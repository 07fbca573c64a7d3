"""Tables of predictions, as ``sfumato predict`` writes them: a row for each image."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sfumato.datasets.dataset import Dataset
from sfumato.errors import InputError, UsageError
from sfumato.images.finding import ImageFile
from sfumato.spreadsheets import read_table
from sfumato.tables import Row, Table

_FILE_COLUMNS = ("file", "name", "filename", "path", "image")
LABEL_COLUMNS = ("label", "predicted", "prediction")
"""Those in which a table may have a predicted class."""


def nested(row: Row) -> Row:
    """As JSON has it: the columns p(CLASS) of a table are one mapping, "probabilities"."""
    shares = {column[2:-1]: cell for column, cell in row.items() if column.lower().startswith("p(")}
    others = {column: cell for column, cell in row.items() if not column.lower().startswith("p(")}
    return others | {"probabilities": shares} if shares else others


def flattened(row: Row) -> Row:
    """The reverse of ``nested``."""
    if not isinstance(shares := row.get("probabilities"), dict):
        return row
    others = {column: cell for column, cell in row.items() if column != "probabilities"}
    return others | {f"p({label})": share for label, share in shares.items()}


def refuse_training_images(dataset: Dataset) -> None:
    splits = sorted({pair.split for pair in dataset if pair.split})
    if "train" in splits and len(splits) > 1:
        raise UsageError(
            f"{dataset.source} holds the splits {', '.join(splits)}, and training images would inflate the "
            "score; give the folder of one split, or its IDX file"
        )


def read_answers(predictions: Any, dataset: Dataset) -> tuple[list[Row], int]:
    """The row for each pair of the data set, and how many other rows there were."""
    if not isinstance(predictions, str | os.PathLike) or Path(predictions).is_dir():
        raise UsageError(
            f"{dataset.source} has one answer for each image, so {predictions} must be one .csv, .json or "
            ".onnx file; for another task, name it with --task"
        )
    path = Path(predictions)
    rows = [_with_lower_case_columns(flattened(row)) for row in _rows_in(path)]
    named = []
    for number, row in enumerate(rows, 1):
        file = next((row[column] for column in _FILE_COLUMNS if row.get(column) is not None), None)
        if file is None or any(row[column] is None for column in LABEL_COLUMNS if column in row):
            raise InputError(f"{path}, prediction {number}: it needs a value for its file and its answer")
        named.append((str(file), row.get("page")))
    places = _places([pair.image for pair in dataset], named, path)
    return [rows[place] for place in places], len(rows) - len(places)


def _rows_in(path: Path) -> list[Row]:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() != ".json":
        return read_table(path, text=(*_FILE_COLUMNS, *LABEL_COLUMNS)).rows
    try:
        document = json.loads(path.read_text("utf-8-sig"))
        return Table(document["predictions"] if isinstance(document, dict) else document).rows
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path} is not JSON as 'sfumato predict' writes it") from None


def _with_lower_case_columns(row: Row) -> Row:
    """A class in brackets keeps its case."""
    parts = ((column.partition("("), cell) for column, cell in row.items())
    return {name.casefold() + bracket + label: cell for (name, bracket, label), cell in parts}


def _places(files: Sequence[ImageFile], named: Sequence[tuple[str, Any]], source: Path) -> list[int]:
    """By the longest end of their paths that only one image and one prediction share, so folders may move."""
    ends: dict[tuple[Any, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    paths = [(str(file.path.absolute()), file.page) for file in files]
    for side, entries in enumerate([paths, named]):
        for place, (path, page) in enumerate(entries):
            for end in _ends(path, page):
                ends[end][side].append(place)
    places = []
    for file, (path, page) in zip(files, paths, strict=True):
        images, predictions = next((ends[end] for end in _ends(path, page) if ends[end][1]), ([], []))
        if len(images) != 1 or len(predictions) != 1:
            cause = "several predictions" if len(images) == 1 else "no prediction of its own"
            raise InputError(
                f"{source} has {cause} for {file.location}; predict exactly the folder that is scored"
            )
        places.append(predictions[0])
    return places


def _ends(path: str, page: Any) -> list[tuple[Any, ...]]:
    parts = [part.removeprefix("'") for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    return [(page, *parts[start:]) for start in range(len(parts))]
