"""cnn-i as a plain Keras script would have it."""

import sfumato


def plain_cnn_i(channels=3):
    _, keras = sfumato.training.load_tensorflow()
    layers = [keras.Input((150, 150, channels)), keras.layers.Rescaling(1 / 255)]
    for filters in (40, 40, 60, 60):
        layers += [keras.layers.Conv2D(filters, 3, activation="relu"), keras.layers.MaxPooling2D()]
    layers += [keras.layers.Flatten(), keras.layers.Dropout(0.45)]
    layers += [keras.layers.Dense(units, "relu") for units in (300, 250)] + [keras.layers.Dense(7, "softmax")]
    return keras.Sequential(layers)
