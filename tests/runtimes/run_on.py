"""Run files on one runtime, in an environment without Sfumato: python run_on.py RUNTIME MODEL...

MODEL.npz holds the inputs. The first output goes to MODEL.RUNTIME.npy, and a refusal to MODEL.RUNTIME.txt.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np


def openvino(path, inputs):
    import openvino

    # Its default on recent processors is bfloat16.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return openvino.Core().compile_model(path, "CPU", settings)(inputs)[0]


def opencv(path, inputs):
    import cv2

    network = cv2.dnn.readNetFromONNX(str(path))
    for name, array in inputs.items():
        network.setInput(cv2.Mat(array, wrap_channels=False), name)
    return network.forward()


def tract(path, inputs):
    import tract

    model = tract.onnx().load(str(path)).into_model().into_runnable()
    return model.run(list(inputs.values()))[0].to_numpy()


def web(path, inputs):
    feeds = {name: [array.dtype.name, array.ravel().tolist(), array.shape] for name, array in inputs.items()}
    script = Path(__file__).with_name("run_on_web.mjs").read_text()
    command = ["node", "--input-type=module", "--eval", script, path]
    found = subprocess.run(command, input=json.dumps(feeds), capture_output=True, text=True, cwd=sys.prefix)
    if found.returncode:
        raise RuntimeError(found.stderr[-300:])
    values, shape = json.loads(found.stdout)
    return np.reshape(np.array(values, float), shape)


def litert(path, inputs):
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(str(path.with_suffix(".tflite"))).get_signature_runner()
    return next(iter(run(**inputs).values()))


if __name__ == "__main__":
    runtime, *models = sys.argv[1:]
    run = {function.__name__: function for function in (openvino, opencv, tract, web, litert)}[runtime]
    for model in map(Path, models):
        try:
            np.save(
                model.with_suffix(f".{runtime}.npy"), run(model, dict(np.load(model.with_suffix(".npz"))))
            )
        except ImportError:
            raise
        except Exception as error:
            model.with_suffix(f".{runtime}.txt").write_text(" ".join(str(error).split()))
