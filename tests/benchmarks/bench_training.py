"""Training cnn-i on the guitars beside a plain Keras script."""

import time

import sfumato
from benchmarks.keras_peer import plain_cnn_i
from benchmarks.measuring import data_folder, print_table

EPOCHS = 2
guitars = data_folder() / "guitars"
_, keras = sfumato.training.load_tensorflow()


def plain_keras():
    network = plain_cnn_i()
    network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    train, validation = keras.utils.image_dataset_from_directory(
        guitars,
        image_size=(150, 150),
        batch_size=60,
        validation_split=0.1,
        subset="both",
        seed=0,
        verbose=False,
    )
    network.fit(train, validation_data=validation, epochs=EPOCHS, shuffle=False, verbose=0)


trainers = {
    "Plain float32 Keras, RGB": plain_keras,
    "`sfumato.train`, RGB, the paper's recipe": lambda: sfumato.train(
        guitars, "cnn-i", epochs=EPOCHS, recipe="paper", progress=False
    ),
    "`sfumato.train`, fuzzy-sobel, with augmentation and Muon": lambda: sfumato.train(
        guitars, "cnn-i", "fuzzy-sobel", epochs=EPOCHS, progress=False
    ),
}
times = {}
for name, trainer in trainers.items():
    wall, cpu = time.perf_counter(), time.process_time()
    trainer()
    times[name] = time.perf_counter() - wall, time.process_time() - cpu
plain_wall, plain_cpu = next(iter(times.values()))
print_table(
    [f"Reading and {EPOCHS} epochs", "Seconds", "Speed", "CPU seconds", "Speed by those"],
    [
        [name, f"{wall:.1f}", f"{plain_wall / wall:.1f}x", f"{cpu:.1f}", f"{plain_cpu / cpu:.1f}x"]
        for name, (wall, cpu) in times.items()
    ],
)
