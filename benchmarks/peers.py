"""The programs to beat, written as their users write them."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from mnist_nb.arrays import Array
from mnist_nb.data.dataset import Digits
from mnist_nb.models.backend import keras

type Predict = Callable[[Array], Array]  # from images to digits


def scale_images(images: Array) -> Array:
    return images[..., None].astype(np.float32) / 255


def compile_model(layers: list[Any], optimizer: Any = "adam") -> Any:
    model = keras.Sequential([keras.Input((28, 28, 1)), *layers, keras.layers.Dense(10, activation="softmax")])
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def make_predictor(model: Any, preprocess: Callable[[Array], Array] = scale_images) -> Predict:
    return lambda images: model.predict(preprocess(images), verbose=0).argmax(axis=1)


def train_classic_cnn(train: Digits, seed: int) -> Predict:
    """Plain Keras `fit`, fed by `ImageDataGenerator`. Its fit time is the unit T."""
    keras.utils.set_random_seed(seed)
    from tensorflow.keras.preprocessing.image import ImageDataGenerator

    conv, pool, dropout = keras.layers.Conv2D, keras.layers.MaxPool2D, keras.layers.Dropout
    layers = [conv(32, 5, padding="same", activation="relu"), pool(), dropout(0.25)]
    layers += [conv(64, 3, padding="same", activation="relu"), pool(), dropout(0.25)]
    model = compile_model([*layers, keras.layers.Flatten(), keras.layers.Dense(256, activation="relu"), dropout(0.5)])
    x, x_val, y, y_val = train_test_split(scale_images(train.images), train.labels, test_size=0.1, random_state=2)
    generator = ImageDataGenerator(rotation_range=5, zoom_range=0.1, width_shift_range=0.1, height_shift_range=0.1)
    with warnings.catch_warnings(action="ignore"):
        model.fit(generator.flow(x, y, batch_size=250), epochs=10, validation_data=(x_val, y_val), verbose=0)
    return make_predictor(model)


def train_keras_example(train: Digits, seed: int) -> Predict:
    keras.utils.set_random_seed(seed)
    conv, pool = keras.layers.Conv2D, keras.layers.MaxPool2D
    layers = [conv(32, 3, activation="relu"), pool(), conv(64, 3, activation="relu"), pool()]
    model = compile_model([*layers, keras.layers.Flatten(), keras.layers.Dropout(0.5)])
    model.fit(scale_images(train.images), train.labels, batch_size=128, epochs=15, validation_split=0.1, verbose=0)
    return make_predictor(model)


def train_one_cycle(train: Digits, seed: int) -> Predict:
    """Three epochs of the recipe in tuomaso/train_mnist_fast."""
    keras.utils.set_random_seed(seed)
    conv, pool, steps = keras.layers.Conv2D, keras.layers.MaxPool2D, 3 * -(-len(train) // 256)
    rate = keras.optimizers.schedules.CosineDecay(4e-4, 0.7 * steps, warmup_target=0.01, warmup_steps=0.3 * steps)
    layers = [conv(24, 5, activation="relu"), pool(), conv(32, 3, activation="relu"), pool(), keras.layers.Flatten()]
    optimizer = keras.optimizers.Adam(rate, beta_1=0.7, beta_2=0.9)
    model = compile_model([*layers, keras.layers.Dense(256, activation="relu")], optimizer)

    def standardize_images(images: Array) -> Array:
        return (scale_images(images) - 0.1307) / 0.3081

    model.fit(standardize_images(train.images), train.labels, batch_size=256, epochs=3, verbose=0)
    return make_predictor(model, standardize_images)


def train_classic_mlp(train: Digits, seed: int) -> Predict:
    keras.utils.set_random_seed(seed)
    hidden = keras.layers.Dense(784, activation="relu", kernel_initializer="random_normal")
    model = compile_model([keras.layers.Flatten(), hidden])
    model.fit(scale_images(train.images), train.labels, batch_size=200, epochs=10, verbose=0)
    return make_predictor(model)


def train_stock_svc(train: Digits, seed: int) -> Predict:
    model = SVC(random_state=seed).fit(train.images.reshape(-1, 784) / 255, train.labels)
    return lambda images: model.predict(images.reshape(-1, 784) / 255)


PEERS = {
    "classic-cnn": train_classic_cnn,
    "keras-example": train_keras_example,
    "one-cycle": train_one_cycle,
    "classic-mlp": train_classic_mlp,
    "stock-svc": train_stock_svc,
}
