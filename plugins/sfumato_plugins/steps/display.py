"""Pictures to look at."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import PIL.Image
import PIL.ImageColor

import sfumato
from sfumato import Image, Images, ImageStep, InputError, OutputPath, Result, Step, UsageError, about
from sfumato.images import channel_names, is_labels, to_picture, with_channels
from sfumato_plugins.steps.files import WriteImages


class Overlay(ImageStep):
    """The result is uint8 RGB. The brighter the mask, the more of the colour. Labels have their own."""

    colour: Annotated[str, about("A name or #rrggbb.")] = "red"
    opacity: Annotated[float, about("Of the colour where the mask is white.", ge=0, le=1)] = 1.0

    def prepare(self) -> None:
        self._paint  # noqa: B018

    @cached_property
    def _paint(self) -> tuple[int, ...]:
        try:
            return PIL.ImageColor.getrgb(self.colour)[:3]
        except ValueError:
            raise UsageError(f"colour {self.colour!r} is neither a name, such as red, nor #rrggbb") from None

    @property
    def halo(self) -> int:
        return 0

    def apply(self, image: Image, mask: Image) -> Image:
        check_same_size(image, mask)
        painted = PIL.Image.fromarray(to_picture(image)).convert("RGB")
        paint: Any
        if is_labels(mask):
            paint, share = PIL.Image.fromarray(to_picture(mask)), (mask > 0) * np.uint8(255)
        else:
            paint, share = self._paint, sfumato.to_uint8(sfumato.to_grey(mask))
        painted.paste(paint, mask=PIL.Image.fromarray(share).point(lambda level: round(level * self.opacity)))
        rgb = np.array(painted)
        # Or else it would take over the names of three channels.
        return with_channels(rgb, channel_names(rgb))


def check_same_size(first: Image, second: Image) -> None:
    if first.shape[:2] != second.shape[:2]:
        sizes = " and ".join(f"{image.shape[1]}x{image.shape[0]}" for image in (first, second))
        raise InputError(f"the images differ in size: {sizes}")


class ContactSheet(Step):
    """One set of images fills a grid. With several, each image has a row and each set a column."""

    provides = ("sheet",)

    path: Annotated[OutputPath | None, about("An image file. Default: only in the report.")] = None
    count: Annotated[int, about("How many images to show, spread evenly over the set.", ge=1, le=400)] = 12
    columns: Annotated[int, about("Of the grid, for one set.", ge=1, le=40)] = 4
    side: Annotated[int, about("Of each picture, in pixels.", ge=16, le=2048)] = 256

    def prepare(self) -> None:
        self._suffix  # noqa: B018

    @cached_property
    def _suffix(self) -> str:
        name = Path(self.path or "sheet.png")
        if WriteImages(path=str(name)).suffix != name.suffix:
            raise UsageError(f"{name} must be the name of an image file, such as sheet.png")
        return name.suffix

    def run(self, images: Images, *others: Images, folder: Path) -> Result:
        count = min(self.count, len(images))
        shown = images.select(index * len(images) // count for index in range(count))
        titles = [other.step for other in others]

        def shrunk(*pictures: Image) -> list[Any]:
            return [sfumato.thumbnail(picture, self.side) for picture in pictures]

        cells = [
            cell
            for file, row in shown.map(shrunk, *others)
            for cell in zip([file.relative, *titles], row, strict=True)
        ]
        if not cells:
            raise InputError("there is no image to show")
        sheet = sfumato.contact_sheet(
            cells, 1 + len(others) if others else min(self.columns, count), self.side
        )
        sfumato.write_image(path := folder / f"sheet{self._suffix}", sheet)
        return Result(files={"sheet": path})
