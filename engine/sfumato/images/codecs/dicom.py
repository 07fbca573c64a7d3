"""DICOM through pydicom: one file's pixels in their real units, such as Hounsfield's."""

from typing import BinaryIO

import numpy as np

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.arrays import Image, ValueRange, from_bits
from sfumato.images.facts import with_pixel_size
from sfumato.images.formats import NotAnImageError
from sfumato.images.limits import check_size


class DicomReader:
    """Frames are pages. The window that a viewer would apply is not applied."""

    def __init__(self, file: BinaryIO) -> None:
        self._pydicom = require("pydicom", "codecs", "Reading DICOM")
        self._file, self._header = file, self._pydicom.dcmread(file, stop_before_pixels=True)
        if "Rows" not in self._header:
            raise NotAnImageError("this DICOM file holds no image")
        if "PerFrameFunctionalGroupsSequence" in self._header:
            raise InputError("enhanced DICOM, whose frames have scales of their own, is unsupported")

    def page_count(self) -> int:
        return int(self._header.get("NumberOfFrames") or 1)

    def bits(self, page: int) -> int:
        is_whole = not self._is_rescaled and not self._header.get("PixelRepresentation")
        return int(self._header.get("BitsStored", 32)) if is_whole else 32

    @property
    def _is_rescaled(self) -> bool:
        header = self._header
        line = header.get("RescaleSlope") or 1, header.get("RescaleIntercept") or 0
        return line != (1, 0) or "ModalityLUTSequence" in header

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        header, pixels, bits = self._header, self._pydicom.pixels, self.bits(page)
        check_size(header.Columns, header.Rows, max_pixels)
        self._file.seek(0)
        try:
            samples = pixels.pixel_array(self._file, index=page)
        except (RuntimeError, NotImplementedError) as error:  # It lists the packages that would decode it.
            raise InputError(" ".join(str(error).split())) from error
        if header.PhotometricInterpretation == "PALETTE COLOR":
            samples = pixels.apply_color_lut(samples, header)
            bits = 8 * samples.itemsize
        if header.PhotometricInterpretation == "MONOCHROME1":  # Its lowest value is shown white.
            samples = ~samples if samples.dtype.kind == "i" else 2**header.BitsStored - 1 - samples
        if self._is_rescaled:
            samples = pixels.apply_modality_lut(samples, header).astype(np.float32)
        image = from_bits(samples, bits, value_range)
        down, across = header.get("PixelSpacing") or (0, 0)
        return with_pixel_size(image, (across, down, "mm")) if across and down else image
