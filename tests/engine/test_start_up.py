import subprocess
import sys


def test_a_first_detection_imports_nothing_for_files_or_training():
    program = "import sys, numpy, sfumato; sfumato.detect(numpy.zeros((8, 8))); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    needless = {"sfumato.datasets", "sfumato.images.codecs", "sfumato.execution", "sfumato.ownership"}
    assert not (needless | {"json", "logging", "concurrent.futures"}) & set(done.stdout.split())
