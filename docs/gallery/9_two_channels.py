"""Two stains of one specimen.

An OME-TIFF's channels come with their names and the size of a pixel, and each goes its own way. See
[channels and stacks](../channels.md). The cells are drawn.
"""

import numpy as np
import tifffile

import sfumato
from sfumato.images import pixel_size_of

rng = np.random.default_rng(3)
rows, columns = np.indices((300, 300))
centres = (np.indices((5, 5)).reshape(2, -1).T + rng.uniform(0.15, 0.85, (25, 2))) * 60
distances = np.sort([np.hypot(rows - row, (columns - column) * 0.85) for row, column in centres], axis=0)
nuclei = 3000 / (1 + np.exp((distances[0] - 11).clip(max=30)))
membranes = 350 * np.exp(-(((distances[1] - distances[0]) / 4) ** 2))
stains = rng.poisson([nuclei + 100, membranes + 60]).astype(np.uint16)
about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
tifffile.imwrite("cells.ome.tif", stains, metadata=about)

cells = sfumato.read_image("cells.ome.tif")
dapi, gfp = (sfumato.read_image("cells.ome.tif", channel=name) for name in ("DAPI", "GFP"))
mask = sfumato.apply(dapi, "threshold")
walls = sfumato.apply(sfumato.apply(sfumato.apply(gfp, "blur"), "threshold"), "thin")
size = pixel_size_of(mask)
pictures = [
    ("both channels", cells),
    ("DAPI", dapi),
    ("GFP", gfp),
    (f"nuclei: {np.count_nonzero(mask) * size.x * size.y:,.0f} square microns", mask),
    ("outlines of the nuclei", sfumato.detect(dapi)),
    ("walls over DAPI", sfumato.apply(dapi, "overlay", walls, colour="yellow")),
]
sfumato.write_image("two_channels.jpg", sfumato.contact_sheet(pictures, columns=3, side=300))
