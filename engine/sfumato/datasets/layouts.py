"""Where a data set keeps its truth: in the names of folders, in a table, or in files beside its images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from sfumato.datasets.dataset import Dataset, Pair
from sfumato.errors import InputError, unknown
from sfumato.files import walk
from sfumato.images.finding import (
    Failure,
    Found,
    ImageFile,
    PathLike,
    find_images,
    is_hidden,
    is_marked_as_output,
)
from sfumato.images.idx_sets import check_one_data_set, is_idx_images
from sfumato.images.labels import SPLITS, label_and_split
from sfumato.ownership import LEDGER, Ledger, is_output_folder
from sfumato.spreadsheets import read_table

IMAGE_FOLDERS = {"images"}
TRUTH_FOLDERS = {"masks", "labels", "groundtruth", "ground_truth", "ground-truth", "ground truth"}
STROKE_FOLDERS = {"strokes", "scribbles"}


def scan_classes(root: PathLike) -> Dataset:
    """The data set of a folder for each class, or of IDX files. Each pair's truth is its class.

    That is the first folder below ``root`` that does not name a split.

    >>> list(scan_classes("photos").labels)
    ['circle', 'square']
    """
    root = Path(root)
    if not root.is_dir() and not is_idx_images(root):
        raise InputError(
            f"{root} is neither a folder with a folder for each class, nor an IDX file of images"
        )
    found = find_images([root])
    empty = []
    if found.idx_files:  # Folders around them, such as raw, are no classes.
        read = {file.location for file in found.images}  # Without the copies.
        check_one_data_set(root, map(Path, read.intersection(found.idx_files)))
    else:
        empty = [folder.name for folder in _class_folders(root) if not is_output_folder(folder)]
    return _by_class(found, empty, str(root))


def scan_table(table: PathLike, column: str) -> Dataset:
    """The data set of a CSV file and the images in its folder. Each pair's truth is its cell of ``column``.

    The column "file" has each image's path from that folder, or only its name if no other image has that.
    Folders named train, val and test are splits. An image with no row is passed over.

    >>> sfumato.write_image("apples/1.png", np.zeros((4, 4), np.uint8))
    >>> sfumato.Table([{"file": "1.png", "grams": 182.5}]).save("apples/weights.csv")
    >>> scan_table("apples/weights.csv", "grams")[0].truth
    182.5
    """
    table, rows = Path(table), read_table(table, text=["file"])
    columns = {name.casefold(): name for name in rows.columns}
    for name in ("file", column):
        if name.casefold() not in columns:
            raise InputError(f"{table}: {unknown('column', name, rows.columns)}")
    found = find_images(table.parent)
    by_path, by_name = defaultdict(list), defaultdict(list)
    for file in found.images:
        by_path[file.name].append(file)
        by_name[Path(file.name.name)].append(file)
    pairs, problems = {}, [f"{path}: {cause}" for path, cause in found.failures]
    for name, cell in zip(rows[columns["file"]], rows[columns[column.casefold()]], strict=True):
        path = Path(str(name).replace("\\", "/"))
        files = by_path.get(path) or by_name.get(path, [])
        if len(files) != 1:
            problems.append(f"{table}: {name} names {'several images' if files else 'no image'}")
        elif cell is None or files[0] in pairs:
            problems.append(f"{table}: {name} has {'no value' if cell is None else 'two rows'}")
        else:
            pairs[files[0]] = Pair(files[0], cell, label_and_split(files[0])[1])
    return Dataset(list(pairs.values()), problems, len(found.images) - len(pairs), source=str(table.parent))


def classes_of(files: Sequence[ImageFile], source: str) -> Dataset:
    """The same for images that have been found already."""
    return _by_class(Found(list(files), [], 0), [], source)


def has_class_folders(root: Path) -> bool:
    """Whether ``root`` is laid out as ``scan_classes`` takes it.

    >>> has_class_folders(Path("photos")), has_class_folders(Path("new-photos"))
    (True, False)
    """
    names = {folder.name.casefold() for folder in _class_folders(root)} if root.is_dir() else set()
    if len(names) > 1:
        return not names & TRUTH_FOLDERS
    files = (Path(folder, name) for folder, _, names in walk(root) for name in names)
    return any(map(is_idx_images, files if root.is_dir() else [root]))


def _by_class(found: Found, further_labels: Sequence[str], source: str) -> Dataset:
    pairs, passed_over, classless = [], found.strays, set()
    for file in found.images:
        label, split = label_and_split(file)
        if label is not None:
            pairs.append(Pair(file, label, split))
        elif split in ("train", "validation"):
            classless.add(file.path.parent)
        else:  # A cover picture, or test images without answers.
            passed_over += 1
    problems = [f"{path}: {cause}" for path, cause in found.failures]
    for folder in sorted(classless):
        problems.append(f"{folder} names a split, not a class; put its images in class folders, or rename it")
    labels = sorted({*further_labels, *(pair.truth for pair in pairs)})
    return Dataset(pairs, problems, passed_over, labels, source)


def _class_folders(root: Path, below: Path = Path()) -> list[Path]:
    found = []
    for folder in (root / below).iterdir():
        name = below / folder.name
        foreign = is_hidden(folder.name) or folder.name == "__pycache__"
        if folder.is_dir() and not foreign and not is_marked_as_output(folder, name):
            found += _class_folders(root, name) if folder.name.casefold() in SPLITS else [folder]
    return found


def folders_named(root: Path, names: set[str]) -> Iterator[Path]:
    """The folders with one of these names, in any letter case, in ``root`` or in its splits."""
    if not root.is_dir():
        return
    for folder in sorted(root.iterdir()):
        if folder.name.casefold() in names and folder.is_dir():
            yield folder
        elif folder.name.casefold() in SPLITS:
            yield from folders_named(folder, names)


def has_images_beside_truth(root: Path, names: set[str] = TRUTH_FOLDERS) -> bool:
    return any(folders_named(root, IMAGE_FOLDERS)) and any(folders_named(root, names))


def find_below(root: Path, names: set[str], is_truth: bool = False) -> Found:
    """The files in the folders that ``folders_named`` gives, or in all of ``root`` if there are none.

    They are named from ``root`` without that folder, so images/val/a.jpg and val/images/a.jpg are val/a.jpg.
    """
    everything = Found([], [], 0)
    for folder in list(folders_named(root, names)) or [root]:
        found = _with_matlab(folder) if is_truth else find_images(folder)
        if is_truth and folder != root:
            found = _without_own_output(found)
        splits = folder.relative_to(root).parent
        everything = Found(
            everything.images
            + [file._replace(relative=str(splits / file.relative)) for file in found.images],
            everything.failures + found.failures,
            everything.strays + found.strays,
        )
    return everything


def find_truth(root: Path) -> Found:
    """The truth images and .mat files of a data set, of a folder of them, or the one file named.

    >>> len(find_truth(Path("roads")).images)
    10
    """
    found = find_below(root, TRUTH_FOLDERS, is_truth=True)
    if any(folders_named(root, IMAGE_FOLDERS)) and not any(folders_named(root, TRUTH_FOLDERS)):
        # The photographs would pass for one more annotator's truth.
        cause = "it has images, but no masks, labels or groundtruth; name the folder of the truth itself"
        found.failures.append(Failure(root, cause))
    return found


def _without_own_output(found: Found) -> Found:
    """Predictions that were written where truth belongs would score their own model as perfect."""
    ledger_of = cache(Ledger)
    for file in found.images:
        if ledger_of(file.path.parent).origin(file.path.name):
            cause = f"Sfumato wrote it, so it is not taken for truth; if it is, delete {LEDGER} beside it"
            return found._replace(failures=[*found.failures, Failure(file.path, cause)])
    return found


def _with_matlab(root: Path) -> Found:
    if root.suffix.lower() == ".mat" and root.is_file():
        return Found([ImageFile(str(root), None, root.name)], [], 0)
    matlab = []
    for folder, inner, names in walk(root, followlinks=True):
        real = Path(folder).resolve()
        inner[:] = sorted(
            name
            for name in inner
            if not (is_hidden(name) or real.is_relative_to(Path(folder, name).resolve()))
        )
        for name in sorted(names):
            path = Path(folder, name)
            if path.suffix.lower() == ".mat" and not is_hidden(name) and path.is_file():
                matlab.append(ImageFile(str(path), None, str(path.relative_to(root))))
    found = find_images(root)
    failures = [failure for failure in found.failures if not (matlab and failure.path == root)]
    return Found(found.images + matlab, failures, found.strays - len(matlab))
