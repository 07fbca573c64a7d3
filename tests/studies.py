"""Steps that let a test watch and upset a run. A module of its own, so that other processes can import it."""

import errno
import os
import signal
import time
from pathlib import Path

import numpy as np

import sfumato
from sfumato import Images, Result, Table
from sfumato.ownership import LEDGER


def note(what):
    """Append a line to the log that ``$STUDY_LOG`` names."""
    with Path(os.environ["STUDY_LOG"]).open("a") as log:
        log.write(f"{what}\n")


def armed(name):
    """True once, in whichever process asks first, after the test has made this file beside the log."""
    try:
        Path(os.environ["STUDY_LOG"]).with_name(name).unlink()
    except FileNotFoundError:
        return False
    return True


class Shift(sfumato.ImageStep):
    version = "1"

    by: int = 1
    seconds: float = 0.0

    def apply(self, image):
        note(f"shift {self.by}")
        time.sleep(self.seconds)
        return image + np.uint8(self.by)


class Fragile(sfumato.Writer):
    """Half way through the file of an image whose first pixel is ``at``, meets the fault that is armed."""

    at: int = 5
    suffix = ".raw"
    version = "1"

    def write(self, file, image):
        note(f"write {os.getpid()}")
        time.sleep(0.03)
        file.write(image[:1].tobytes())
        file.flush()
        if image.flat[0] == self.at:
            if armed("kill") or Path(os.environ["STUDY_LOG"]).with_name("poison").exists():
                os.kill(os.getpid(), signal.SIGKILL)
            if armed("interrupt"):
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.2)
            if armed("full"):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        file.write(image[1:].tobytes())


class Fit(sfumato.Step):
    version = "1"
    exclusive = True
    provides = ("level", "weights")

    seed: int = 0
    seconds: float = 0.0
    path: sfumato.OutputPath | None = None

    def run(self, images: Images, *, folder: Path) -> Result:
        note(f"fit {self.seed}")
        start = time.time()
        time.sleep(self.seconds)
        if armed(f"fail-{self.seed}"):
            raise RuntimeError("diverged")
        level = (np.mean([image.mean() for _, image in images]) + self.seed) / 255
        (folder / "weights.txt").write_text(str(level))
        timing = Table([{"start": start, "end": time.time()}] if self.seconds else [])
        return Result(
            values={"level": level}, files={"weights": folder / "weights.txt"}, tables={"timing": timing}
        )


class Count(sfumato.Step):
    """Counts to three, one number an attempt if it is interrupted."""

    version = "1"
    resumes = True

    def run(self, *, folder: Path) -> Table:
        while (reached := len(list(folder.iterdir()))) < 3:
            (folder / str(reached)).touch()
            note(f"count {reached}")
            if armed("interrupt"):
                raise KeyboardInterrupt
            if armed("kill"):
                os.kill(os.getpid(), signal.SIGKILL)
        return Table([{"reached": reached}])


class Workshop:
    """A folder with eight flat 6x9 photos, whose grey levels are their numbers."""

    def __init__(self, folder, monkeypatch):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("STUDY_LOG", str(folder / "log"))
        monkeypatch.setenv(
            "PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
        )
        for level in range(8):
            self.photo(f"photos/{level}.png", level)

    def photo(self, name, level):
        sfumato.write_image(name, np.full((6, 9), level, np.uint8))

    def graph(self, **keys):
        graph = sfumato.Graph(**keys)
        graph.add("images", "read-images", path="photos")
        return graph

    def log(self):
        """The lines noted since the last call, sorted."""
        lines = Path("log").read_text().splitlines() if Path("log").exists() else []
        Path("log").write_text("")
        return sorted(lines)

    def contents(self, folder):
        return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != LEDGER}
