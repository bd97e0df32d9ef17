"""A user's Keras model gets all that a preset gets."""

import os
import random
import re
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from scipy import ndimage

from mnist_nb.cnn import DigitCNN, apply_block
from mnist_nb.errors import InputError
from mnist_nb.imaging.corruptions import make_corrupted_sets
from mnist_nb.mlp import DigitMLP
from mnist_nb.models.architecture import Architecture, has_batch_norm
from mnist_nb.models.augmentation import RandomAugmentation
from mnist_nb.models.backend import keras
from mnist_nb.models.config import TrainingConfig
from mnist_nb.models.device import describe_device
from mnist_nb.models.estimator import FitResources
from mnist_nb.predict import load_model
from mnist_nb.runs.ablation import STEPS, format_ablation, run_ablation
from mnist_nb.runs.registry import get_factory
from tests.support import run_command

ACTIVATIONS = ["gelu", "tanh", "silu", "elu", "selu", "leaky_relu", "softplus", "mish", "sigmoid", "relu6", "hard_silu"]


def build_residual_model(class_count):
    images = keras.Input((28, 28, 1))
    x = apply_block(images, keras.layers.Conv2D(12, 6, strides=2))
    branch = keras.layers.BatchNormalization()(keras.layers.SeparableConv2D(12, 3, padding="same")(x))
    x = keras.layers.AveragePooling2D(2)(keras.layers.SpatialDropout2D(0.05)(x + keras.activations.tanh(branch)))
    x = keras.layers.Concatenate()([keras.layers.Flatten()(x), keras.layers.GlobalAveragePooling2D()(x)])
    x = keras.layers.LayerNormalization()(keras.layers.Dense(32)(x))
    x = keras.layers.Concatenate()([keras.layers.Activation(name)(x) for name in ACTIVATIONS])
    return keras.Model(images, keras.layers.Dense(class_count)(x))


def build_softmax_model(class_count):
    return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(class_count, activation="softmax")])


def build_tiny_model(class_count):
    layers = [keras.layers.Conv2D(8, 6, 4), keras.layers.BatchNormalization(momentum=0.9), keras.layers.ReLU()]
    layers += [keras.layers.Dropout(0.2), keras.layers.Flatten(), keras.layers.Dense(class_count)]
    return keras.Sequential([keras.Input((28, 28, 1)), *layers])


def test_user_ensemble_trains_exports_and_loads_with_keras_alone(train, held_out, tmp_path):
    model = DigitCNN.from_preset("smoke", build_model=build_residual_model, optimizer="adamw", members=2, epochs=4)
    expected = model.fit(train.images, train.labels).predict_proba(held_out.images)
    assert np.mean(expected.argmax(axis=1) == held_out.labels) > 0.85
    np.testing.assert_allclose(
        load_model(model.save(tmp_path / "model")).predict_proba(held_out.images), expected, atol=1e-4
    )
    graph = onnx.load(tmp_path / "model" / "network.onnx").graph
    assert [port.name for port in (*graph.input, *graph.output) if port.doc_string] == ["images", "probabilities"]
    np.save(tmp_path / "images.npy", held_out.images)
    code = (
        "import sys; sys.modules['mnist_nb'] = None; import keras, numpy as np; "
        "np.save('out.npy', keras.saving.load_model('model/network.keras').predict(np.load('images.npy'), verbose=0))"
    )
    run_command("-c", code, program=sys.executable, cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-4)


def test_softmax_output_optimizer_object_callbacks_and_sample_weights(train, held_out):
    epochs, optimizer = [], keras.optimizers.SGD(0.02, momentum=0.9)
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: epochs.append(logs["val_accuracy"]))
    model = DigitMLP.from_preset("smoke", build_model=build_softmax_model, optimizer=optimizer, epochs=3)
    options = {"validation_data": (held_out.images, held_out.labels), "callbacks": [callback]}
    probabilities = model.fit(train.images, train.labels, sample_weight=train.labels != 3, **options).predict_proba(
        held_out.images
    )
    assert len(epochs) == 3 and epochs[-1] > 0.6 and not optimizer.built
    assert np.median(probabilities.max(axis=1)) > 0.8 and np.mean(probabilities.argmax(axis=1) == 3) < 0.01


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"build_model": lambda class_count: "a model"}, "must return a keras.Model"),
        ({"build_model": lambda class_count: build_tiny_model(3)}, r"must output \(None, 10\)"),
        ({"build_model": build_tiny_model, "layers": "dense8"}, "Give only one"),
        ({"optimizer": "adamm"}, "must be a Keras optimizer"),
    ],
)
def test_invalid_model_is_refused(overrides, cause, train):
    with pytest.raises(InputError, match=cause):
        DigitCNN.from_preset("smoke", **overrides).fit(train.images, train.labels)


def test_subclass_can_replace_the_builder():
    class TinyCNN(DigitCNN):
        build_model = staticmethod(build_tiny_model)

    assert TinyCNN().build_model is build_tiny_model and TinyCNN().epochs == DigitCNN().epochs


def test_export_that_differs_from_the_model_is_not_kept(train, tmp_path, monkeypatch):
    def replace_softmax(graph):
        next(node for node in graph.node if node.op_type == "Softmax").op_type = "LogSoftmax"

    monkeypatch.setattr("mnist_nb.models.onnx.replace_erfc_nodes", replace_softmax)
    model = DigitMLP.from_preset("smoke", layers="", epochs=1).fit(train.images[:100], train.labels[:100])
    with pytest.raises(InputError, match="outputs differ"):
        model.save(tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("estimator", "preset", "layers"),
    [
        (DigitCNN, "sprint", "conv32x6s2 pool conv64x3 dense128"),
        (DigitCNN, "quick", "conv24x5 pool conv48x3 pool conv96x3 dense128"),
        (DigitCNN, "best", "conv32x5 pool conv48x3 conv64x3 pool conv128x3 dense128"),
        (DigitCNN, "classic", "conv32x5p pool drop25 conv64x3p pool drop25 dense256 drop50"),
        (DigitMLP, "thorough", "dense384 dense256 dense256 dense256 drop10"),
        (DigitMLP, "classic-deep", "linear784 dense50 dense50 dense50"),
    ],
)
def test_builder_has_the_weights_of_its_shorthand(estimator, preset, layers):
    models = (estimator.from_preset(preset, layers=value).get_config(Architecture)(10) for value in (None, layers))
    actual, expected = ([weight.shape for weight in model.weights] for model in models)
    assert actual == expected


@pytest.mark.parametrize("name", ["cnn-sprint", "cnn-thorough", "cnn-pair", "cnn-best", "cnn-classic", "mlp-best"])
def test_each_preset_trains(name, train, held_out):
    kind, preset = name.split("-")
    model = get_factory(kind).from_preset(preset, epochs=2, batch_size=32)
    model.set_params(members=min(model.members, 1 + (preset == "pair")), settling=min(model.settling, 20))
    assert model.fit(train.images[:480], train.labels[:480]).score(held_out.images, held_out.labels) > 0.4


def test_presets_train_and_export_on_jax(competition, tmp_path):
    arguments = ["run", "--data", competition, "--preset", "smoke", "--models", "mlp,cnn", "--out", tmp_path]
    summary = run_command(*arguments, "-p", "cnn.settling=5", env=os.environ | {"KERAS_BACKEND": "jax"}).stdout
    accuracies = [float(line.split()[1].rstrip("%")) for line in summary.splitlines()[1:3]]
    assert min(accuracies) > 80


def test_mixed_precision_leaves_float32_weights_and_no_global_state(train, held_out, monkeypatch):
    monkeypatch.setattr("mnist_nb.models.ensemble.get_fastest_dtype_policy", lambda: "mixed_bfloat16")
    state = random.getstate()
    model = DigitMLP.from_preset("smoke", layers="dense16", muon_rate=0.02).fit(train.images[:640], train.labels[:640])
    assert model.score(held_out.images, held_out.labels) > 0.5
    assert {layer.dtype_policy.name for layer in model.get_network().layers} == {"float32"}
    assert random.getstate() == state and keras.config.dtype_policy().name == "float32"


@pytest.mark.parametrize(("preset", "batch_norm"), [("quick", False), ("classic", True)])
def test_batch_norm_and_initializer_apply_to_any_builder(preset, batch_norm):
    builder = DigitCNN.from_preset(preset).build_model
    model = Architecture(build_model=builder, batch_norm=batch_norm, initializer="RandomNormal")(10)
    assert has_batch_norm(model) == batch_norm != has_batch_norm(builder(10))
    assert model.get_weights()[0].std() == pytest.approx(0.05, rel=0.1)


def test_muon_matches_a_numpy_reference():
    from mnist_nb.models.optimizers import Muon

    def orthogonalize(update):  # the same polynomial, applied to the singular values directly
        left, values, right = np.linalg.svd(update.reshape(-1, update.shape[-1]), full_matrices=False)
        values /= np.linalg.norm(values)
        for _ in range(3):
            values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
        return (left * values @ right).reshape(update.shape)

    rng, shapes = np.random.default_rng(0), [(3, 3, 2, 4), (3, 8), (8,), (8, 2)]
    expected = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    variables, adam_variables = ([keras.Variable(value) for value in values] for values in (expected, expected[2:]))
    muon, adam, buffers = Muon(5.0, 0.1, learning_rate=0.01), keras.optimizers.Adam(0.01), [0, 0]
    for _ in range(4):
        gradients = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
        muon.apply(list(map(keras.ops.convert_to_tensor, gradients)), variables)
        adam.apply(list(map(keras.ops.convert_to_tensor, gradients[2:])), adam_variables)
        for index in (0, 1):
            buffers[index] = 0.9 * buffers[index] + gradients[index]
            expected[index] = expected[index] - 0.05 * (
                orthogonalize(0.9 * buffers[index] + gradients[index]) + 0.1 * expected[index]
            )
    for variable, value in zip(variables, [*expected[:2], *adam_variables], strict=True):
        np.testing.assert_allclose(variable.numpy(), np.asarray(value), atol=1e-4)


def test_augmentation_matches_scipy(held_out):
    images = held_out.images[:8]
    actual = RandomAugmentation(rotation=20, zoom=0.2, shear=0.3, shift=3)(images, np.random.default_rng(0))
    limits = np.array([np.radians(20), 0.2, 0.2, 0.3, 3, 3])
    draws = np.random.default_rng(0).uniform(-limits, limits, (8, 6))
    for image, warped, (angle, zoom_x, zoom_y, shear, x, y) in zip(images, actual, draws, strict=True):
        cos, sin = np.cos(angle), np.sin(angle)
        matrix = np.array([[(1 + zoom_y) * cos, sin], [shear - sin, (1 + zoom_x) * cos]])  # in (row, column) order
        offset = 13.5 + np.array([y, x]) - matrix @ [13.5, 13.5]
        expected = ndimage.affine_transform(image.astype(float), matrix, offset, order=1, mode="grid-constant")
        np.testing.assert_allclose(warped, expected, atol=0.01)


def test_batches_cover_every_image_with_no_float_copy_of_the_set(mnist):
    from mnist_nb.models.batches import AugmentedBatches

    tracemalloc.start()
    batches = AugmentedBatches(mnist.train.images, [np.arange(60_000)], TrainingConfig(), RandomAugmentation(), seed=0)
    indices = np.concatenate([batches[index][1] for index in range(len(batches))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(indices) == set(range(60_000)) and len(indices) < 60_000 + len(batches)
    assert peak < mnist.train.images.nbytes / 4


def test_per_pixel_scaling_uses_the_training_set_alone(train, held_out):
    model = DigitMLP.from_preset("classic-deep", epochs=1)
    model.fit(train.images, train.labels, validation_data=(held_out.images, held_out.labels))
    np.testing.assert_allclose(model.model_.factory.scaling.mean, train.images.mean(axis=0), rtol=1e-5)


def test_cnn_is_robust_to_low_contrast_and_blur(mnist, held_out):
    model = DigitCNN.from_preset("quick", batch_size=128).fit(mnist.train.images[:8000], mnist.train.labels[:8000])
    corrupted = make_corrupted_sets(held_out.images)
    assert min(model.score(corrupted[name], held_out.labels) for name in ("contrast, 25%", "blur, 1.5 px")) > 0.85


def test_recalibration_uses_unaugmented_images_and_changes_no_weight(train):
    model = DigitCNN.from_preset("smoke", build_model=build_tiny_model, scaling="unit", shift=12, cooldown=1, epochs=1)
    plain, recalibrated = (
        model.set_params(settling=count).fit(train.images, train.labels).get_network().layers[-1] for count in (0, 60)
    )
    for before, after in zip(plain.trainable_weights, recalibrated.trainable_weights, strict=True):
        np.testing.assert_array_equal(before, after)
    variance = np.var(recalibrated.layers[0](train.images[..., None] / 255), axis=(0, 1, 2))
    assert np.allclose(recalibrated.layers[1].moving_variance, variance, rtol=0.08)
    assert not np.allclose(plain.layers[1].moving_variance, variance, rtol=0.08)


@pytest.mark.parametrize("patience", [0, 3])
def test_resumed_network_matches_uninterrupted_network(patience, train, held_out, tmp_path):
    def fit_until(last_epoch, directory):
        def count_epoch(epoch, logs):
            if epoch > last_epoch:
                raise InterruptedError
            epochs.append(epoch)

        model = DigitCNN.from_preset("smoke", build_model=build_tiny_model, epochs=6, patience=patience)
        misleading = held_out.images[:100], held_out.labels[100:200]  # so the validation loss rises
        callbacks, resources = [keras.callbacks.LambdaCallback(on_epoch_begin=count_epoch)], FitResources(directory)
        return model.fit(
            train.images[:320], train.labels[:320], validation_data=misleading, callbacks=callbacks, resources=resources
        )

    epochs = []
    with pytest.raises(InterruptedError):
        fit_until(1, tmp_path)
    resumed = fit_until(9, tmp_path)
    assert epochs == list(range(4 if patience else 6))
    for actual, expected in zip(
        resumed.to_keras().get_weights(), fit_until(9, None).to_keras().get_weights(), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


def test_ablation_uses_the_builder_that_it_is_given(train):
    def create_model(preset):
        return DigitCNN.from_preset(
            preset, epochs=1, batch_size=32, build_model=build_tiny_model if preset == "quick" else None
        )

    rows = run_ablation(create_model, train[:400], seed_count=1, steps=dict(list(STEPS.items())[1:2]))
    assert rows[0]["tflop"] == 0 and 0 < rows[0]["errors"][0] < 1 and len(format_ablation(rows)) == 1


def test_hard_example_mining_repeats_ambiguous_images_and_not_mislabelled_ones(train):
    images, labels = train.images.copy(), train.labels.copy()
    images[:100] = train.images[:100] // 2 + train.images[100:200] // 2
    labels[200:240] = (labels[200:240] + 5) % 10
    recorded = []

    def record_difficulty(logs):
        recorded.append(callback.model.metrics[-1].metrics[0].difficulty.numpy())

    callback = keras.callbacks.LambdaCallback(on_train_end=record_difficulty)
    model = DigitMLP.from_preset("smoke", layers="dense32", hard_example_fraction=0.5)
    model.fit(images, labels, callbacks=[callback])
    [difficulty] = recorded
    assert difficulty[:100].mean() > 1.5 * max(difficulty[240:-1].mean(), difficulty[200:240].mean())


def test_gpu_prefetching_trains_the_same_network(train, monkeypatch):
    def fit_weights():
        model = DigitMLP.from_preset("smoke", layers="dense8", hard_example_fraction=0.5)
        return model.fit(train.images[:500], train.labels[:500]).model_.members[0].values[-1]

    expected = fit_weights()
    monkeypatch.setattr("mnist_nb.models.prefetching.is_training_on_gpu", lambda: True)
    np.testing.assert_array_equal(fit_weights(), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script")
@pytest.mark.parametrize(
    ("devices", "visible", "expected"),
    [
        (["cpu:0"], "0", "cannot use the Tesla T4 that is present.*extra `gpu`"),
        (["gpu:0"], "0", "^Tesla T4, with tensorflow$"),
        (["cpu:0"], "", "CPU threads?, with tensorflow$"),
    ],
)
def test_device_description_names_an_unusable_gpu(devices, visible, expected, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Tesla T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(keras.distribution, "list_devices", lambda: devices)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert re.search(expected, describe_device())


def test_refit_trains_later_members_on_the_validation_set(mnist):
    digits, options = mnist.train[:300], {"layers": "dense16", "epochs": 1, "members": 2}
    train, validation = digits[:200], digits[200:]

    def fit_model(subset, **arguments):
        return DigitMLP.from_preset("smoke", **options).fit(subset, subset.labels, **arguments)

    model = fit_model(train, validation_data=(validation, validation.labels), refit=True)
    for index, expected in enumerate([fit_model(train), fit_model(digits)]):
        np.testing.assert_array_equal(model.model_.members[index].values[0], expected.model_.members[index].values[0])
    np.testing.assert_array_equal(model.fingerprints_, expected.fingerprints_)
    with pytest.raises(InputError, match="refit needs validation_data"):
        fit_model(train, refit=True)


def test_warm_start_adds_the_members_of_a_larger_ensemble(train):
    options = {"layers": "dense8", "epochs": 1}
    model = DigitMLP(warm_start=True, **options).fit(train.images, train.labels)
    first_member = model.model_.members[0]
    model.set_params(members=2).fit(train.images, train.labels)
    expected = DigitMLP(members=2, **options).fit(train.images, train.labels)
    assert model.model_.members[0] is first_member
    np.testing.assert_array_equal(model.predict_proba(train.images), expected.predict_proba(train.images))


def test_overflowing_weights_count_as_divergence(train):
    with pytest.raises(InputError, match="diverged"):
        DigitMLP.from_preset("smoke", learning_rate=1e12).fit(train.images, train.labels)


def test_model_saved_by_a_callback_needs_no_custom_layer(train, tmp_path):
    saver = keras.callbacks.ModelCheckpoint(path := tmp_path / "epoch.keras")
    model = DigitCNN(layers="conv4x5 pool dense8", epochs=1).fit(train.images, train.labels, callbacks=[saver])
    images = train.images[:20].astype(np.float32)
    np.testing.assert_allclose(keras.saving.load_model(path, compile=False)(images), model.get_network()(images))
