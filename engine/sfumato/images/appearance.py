"""From stored samples to what a viewer shows: orientation, transparency, palettes and inks."""

import io
import struct
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

_ORIENTATION_TAG = 274
# White, and so opaque, where 16 bits hold 8, 10, 12 or 14: all of those bits, or 8 of them shifted up.
_SHALLOW_TOPS = (255, 1020, 1023, 4080, 4095, 16320, 16383)
_MODE_OF_SAMPLES = {"1": "L", "La": "LA", "RGBa": "RGBA", "PA": "RGBA"} | dict.fromkeys(
    ["P", "RGBX", "YCbCr", "HSV", "LAB"], "RGB"
)


def white_of(samples: NDArray[Any]) -> int:
    return 1 if samples.dtype.kind == "f" else int(np.iinfo(samples.dtype).max)


def upright(samples: NDArray[Any], orientation: object) -> NDArray[Any]:
    """A view with an EXIF orientation applied. Viewers ignore values other than 1 to 8."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return samples


def on_white(colour: NDArray[Any], alpha: NDArray[Any], premultiplied: bool = False) -> NDArray[Any]:
    """``[H, W, C]`` colour under ``[H, W, 1]`` opacity, over a white background."""
    white, opaque = white_of(colour), white_of(alpha)
    if (
        colour.dtype == alpha.dtype == np.uint16
        and alpha.max() in _SHALLOW_TOPS
        and colour.max() <= alpha.max()
    ):
        white = opaque = int(alpha.max())
    if alpha.min() == opaque:
        return colour
    if colour.dtype.kind == "f":
        alpha = np.divide(alpha, opaque, dtype=np.float32)
        blend = (colour if premultiplied else colour * alpha) + (1 - alpha)
    elif premultiplied:
        return np.asarray(np.minimum(colour, alpha) + (white - alpha))
    else:
        blend = (
            white
            - (np.multiply(white - colour, alpha, dtype=f"u{2 * colour.itemsize}") + white // 2) // white
        )
    return np.asarray(np.minimum(blend, white), colour.dtype)


def keyed(samples: NDArray[Any], transparent: Any) -> NDArray[Any]:
    """The samples with an alpha channel that hides one colour, as PNG's tRNS chunk asks."""
    samples = np.atleast_3d(samples)
    visible = (samples != np.array(transparent)).any(axis=2)
    return np.dstack([samples, visible * samples.dtype.type(white_of(samples))])


def from_inks(cmyk: NDArray[Any], profile: bytes | None) -> NDArray[Any]:
    """RGB from CMYK: 8-bit sRGB through an ICC profile, or else by taking each ink as a perfect filter."""
    white = white_of(cmyk)
    if profile:
        from PIL import ImageCms

        inks = np.rint(cmyk * np.float32(255 / white)).astype(np.uint8)
        image = PIL.Image.frombytes("CMYK", cmyk.shape[1::-1], inks.tobytes())
        try:
            srgb = ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB"))
        except ImageCms.PyCMSError:
            pass  # Viewers, too, ignore a profile that is damaged or is not for CMYK.
    rgb = np.multiply(white - cmyk[..., :3], white - cmyk[..., 3:], dtype=np.float32) / white
    return np.asarray(rgb if white == 1 else np.rint(rgb), cmyk.dtype)


def orientation_of(image: PIL.Image.Image) -> object:
    try:
        return image.getexif().get(_ORIENTATION_TAG)
    except (SyntaxError, ValueError, struct.error):
        return None  # Damaged metadata does not spoil the pixels.


def pillow_samples(image: PIL.Image.Image) -> NDArray[Any]:
    """The upright samples of a PIL image of any mode, as grey, grey and alpha, RGB or RGBA."""
    image.load()  # First, because Pillow turns a TIFF as it loads it, and then drops the tag.
    orientation = orientation_of(image)
    if image.mode == "P" and image.has_transparency_data:
        return upright(np.asarray(image.convert("RGBA")), orientation)
    mode = _MODE_OF_SAMPLES.get(image.mode)
    samples = np.asarray(image.convert(mode) if mode else image)
    if image.mode == "CMYK":
        samples = from_inks(samples, image.info.get("icc_profile"))
    elif image.mode == "I" and image.format == "PPM":
        samples = samples.astype(np.uint16)  # Pillow widens 16-bit PGM.
    elif "transparency" in image.info and image.mode in ("1", "L", "I;16", "RGB"):
        samples = keyed(samples, image.info["transparency"])
    return upright(samples, orientation)
