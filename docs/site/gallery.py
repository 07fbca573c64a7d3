"""The gallery. Each script's docstring is its title and caption, and it writes one picture where it runs."""

import contextlib
import re
import runpy
from pathlib import Path


def write_gallery(folder: Path) -> Path:
    entries = [_entry(script) for script in sorted(folder.glob("*.py"))]
    opening = "# Gallery\n\nEach picture is made by the script below it. Most need the `analysis` extra.\n"
    (page := folder / "index.md").write_text("\n".join([opening, *entries]), "utf-8")
    return page


def _entry(script: Path) -> str:
    (place := script.with_suffix("")).mkdir()
    with contextlib.chdir(place):
        title, caption = runpy.run_path(str(script), run_name="__main__")["__doc__"].split("\n", 1)
    (picture,) = (path for path in place.iterdir() if path.suffix in (".png", ".jpg", ".svg"))
    code = re.sub(r'^""".*?"""\s*', "", script.read_text("utf-8"), count=1, flags=re.DOTALL)
    title = title.removesuffix(".")
    return f"## {title}\n\n![{title}]({place.name}/{picture.name})\n{caption}\n```python\n{code}```\n"
