"""Which folders of a data set hold only our own output."""

from pathlib import Path

from sfumato.images.finding import find_images, is_marked_as_output
from sfumato.ownership import is_output_folder, make_output_folder


def make_own_folder(folder: Path, name: Path) -> None:
    make_output_folder(folder)


def is_own_folder(folder: Path, name: Path) -> bool:
    if not is_output_folder(folder):
        return is_marked_as_output(folder, name)
    found = find_images(folder.parents[len(name.parts) - 1])
    return not any(image.name.is_relative_to(name) for image in found.images)
