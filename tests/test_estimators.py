"""scikit-learn's contract for the three estimators, and the tutorials' faults that they must not repeat."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_array, check_is_fitted

from mnist_nb.cnn import DigitCNN
from mnist_nb.mlp import DigitMLP
from mnist_nb.predict import load_model
from mnist_nb.preprocessing import Crop, Deskew, Scale, Standardize, crop_images
from mnist_nb.runs.presets import PRESETS
from mnist_nb.svm import DigitSVM

ESTIMATORS = {DigitSVM: 0.95, DigitMLP: 0.86, DigitCNN: 0.9}  # with their lowest accuracy after 1,500 images


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request, train):
    return request.param.from_preset("smoke", random_state=np.int64(1)).fit(train.images, train.labels)


def test_accuracy_is_above_the_floor(fitted, held_out):
    assert fitted.score(held_out.images, held_out.labels) > ESTIMATORS[type(fitted)]
    assert set(PRESETS) <= set(fitted.presets)


def test_prediction_is_the_most_probable_class_even_below_one_half(fitted, held_out):
    mixed = held_out.images // 2 + held_out.images[::-1] // 2
    probabilities = fitted.predict_proba(mixed)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (probabilities.max(axis=1) < 0.5).any()
    np.testing.assert_array_equal(fitted.predict(mixed), probabilities.argmax(axis=1))


def test_prediction_depends_on_neither_input_form_nor_batch(fitted, held_out):
    expected = fitted.predict_proba(held_out.images)
    for form in (held_out.images[..., None] / 255, pd.DataFrame(held_out.images.reshape(-1, 784))):
        np.testing.assert_array_equal(fitted.predict_proba(form), expected)
    np.testing.assert_allclose(fitted.predict_proba(held_out.images[3]), expected[3:4], atol=1e-4)


def test_clone_is_unfitted_and_learns_the_same_from_string_labels(fitted, train, held_out):
    with pytest.raises(NotFittedError):
        (copy := clone(fitted)).predict(held_out.images)
    copy.fit(train.images, train.labels.astype(str))
    np.testing.assert_array_equal(copy.predict_proba(held_out.images), fitted.predict_proba(held_out.images))
    np.testing.assert_array_equal(copy.predict(held_out.images), fitted.predict(held_out.images).astype(str))
    assert copy.score(held_out.images, held_out.labels) == fitted.score(held_out.images, np.eye(10)[held_out.labels])


def test_saved_and_pickled_models_agree(fitted, held_out, tmp_path):
    expected = fitted.predict_proba(held_out.images)
    for copy in (load_model(fitted.save(tmp_path / "model")), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_allclose(copy.predict_proba(held_out.images), expected, atol=1e-4)


def test_subset_of_digits_has_its_own_columns_and_is_saved_with_ten(fitted, train, held_out, tmp_path):
    pair, scored = (part[np.isin(part.labels, [3, 8])] for part in (train, held_out))
    model = clone(fitted).fit(pair.images, pair.labels)
    probabilities = model.predict_proba(scored.images)
    assert model.classes_.tolist() == [3, 8] and roc_auc_score(scored.labels, probabilities[:, 1]) > 0.95
    assert log_loss(scored.labels, probabilities) < 0.69
    saved = load_model(model.save(tmp_path / "model")).predict_proba(scored.images)
    np.testing.assert_allclose(saved[:, [3, 8]], probabilities, atol=1e-4)


def test_standardize_works_in_a_pipeline(fitted, train, held_out):
    pipeline = make_pipeline(Standardize(), clone(fitted)).fit(train.images, train.labels)
    assert pipeline.score(held_out.images, held_out.labels) > fitted.score(held_out.images, held_out.labels) - 0.03


def test_grid_search_with_string_labels_finds_the_best_candidate(train):
    pipeline = make_pipeline(Crop(), Deskew(), DigitSVM.from_preset("smoke"))
    grid = {"crop__level": [0.3], "digitsvm__components": [2, 40, 1]}
    search = GridSearchCV(pipeline, grid, scoring="accuracy", cv=2, error_score="raise")
    search.fit(train.images[:600], train.labels[:600].astype(str))
    assert search.best_params_["digitsvm__components"] == 40 and search.best_score_ > 0.85


def test_calibration_and_soft_voting_work_on_a_subset_of_digits(train, held_out):
    subset, scored = (part[np.isin(part.labels, [4, 7, 9])] for part in (train, held_out))
    svm, linear = DigitSVM.from_preset("smoke"), make_pipeline(Scale(), LogisticRegression(max_iter=500))
    for model in (CalibratedClassifierCV(svm, cv=2), VotingClassifier([("a", svm), ("b", linear)], voting="soft")):
        model.fit(subset.images.reshape(-1, 784), subset.labels)
        assert model.score(scored.images.reshape(-1, 784), scored.labels) > 0.9


class PaddedSVM(DigitSVM):
    """scikit-learn's checks use a few features, so each is drawn as the intensity of one pixel."""

    def _draw_images(self, X):
        rows = check_array(X)
        images = np.zeros((len(rows), 784), np.uint8)
        images[:, 100 : 100 + rows.shape[1]], images[:, 400] = (128 + 10 * rows).clip(0, 255), 255
        return images, rows.shape[1]

    def fit(self, X, y):
        if y is None:
            raise ValueError("requires y to be passed, but the target y is None")
        images, feature_count = self._draw_images(X)
        super().fit(images, y)
        self.n_features_in_ = feature_count
        return self

    def predict_proba(self, X):
        check_is_fitted(self, "model_")
        images, feature_count = self._draw_images(X)
        if feature_count != self.n_features_in_:
            raise ValueError(
                f"X has {feature_count} features, but PaddedSVM is expecting {self.n_features_in_} features as input"
            )
        return super().predict_proba(images)


@parametrize_with_checks([PaddedSVM(features="raw", components=0, gamma=0.003)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [DigitMLP(), DigitCNN()], ids=type)
def test_scikit_learn_checks_that_need_no_data(estimator):
    from sklearn.utils import estimator_checks

    names = "parameters_default_constructible no_attributes_set_in_init get_params_invariance set_params estimator_repr"
    for name in names.split():
        getattr(estimator_checks, f"check_{name}")(type(estimator).__name__, estimator)


def test_hard_example_selection_changes_almost_no_prediction(mnist, monkeypatch):
    train, images = mnist.train[:12_000], mnist.test.images[:2000]
    selected = DigitSVM().fit(train.images, train.labels).predict(images)
    monkeypatch.setattr("mnist_nb.svm.select_hard_examples", lambda svc, rows, *_, **__: np.arange(len(rows)))
    assert np.mean(selected == DigitSVM().fit(train.images, train.labels).predict(images)) > 0.998


def test_kernel_ridge_beats_the_hinge_loss_and_is_saved_whole(train, mnist, tmp_path):
    hinge, squared = (DigitSVM.from_preset(preset).fit(train.images, train.labels) for preset in ("quick", "best"))
    images, labels = mnist.train.images[-5000:], mnist.train.labels[-5000:]
    assert squared.score(images, labels) > hinge.score(images, labels) > 0.98
    saved = load_model(squared.save(tmp_path / "model"))
    np.testing.assert_allclose(saved.predict_proba(images), squared.predict_proba(images), atol=1e-4)


def test_equation_limit_leaves_out_the_easiest_images(mnist, held_out, monkeypatch):
    monkeypatch.setattr("mnist_nb.models.rbf_svm.MAX_EQUATIONS", 3500)
    svm = DigitSVM.from_preset("best").fit(mnist.train.images[:20_000], mnist.train.labels[:20_000])
    assert len(svm.model_.svm.support_vectors) == 3500 and svm.score(held_out.images, held_out.labels) > 0.985


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_virtual_copies_add_support_vectors(loss, train, held_out):
    plain, virtual = (DigitSVM(loss=loss, virtual_copies=n).fit(train.images, train.labels) for n in (0, 2))
    assert len(virtual.model_.svm.support_vectors) > len(plain.model_.svm.support_vectors)
    assert virtual.score(held_out.images, held_out.labels) > 0.97


def test_kernel_ridge_handles_duplicate_images(train, held_out):
    repeated = train[np.arange(2000) % 40]
    svm = DigitSVM.from_preset("best", C=1e9).fit(repeated.images, repeated.labels)
    assert svm.score(held_out.images, held_out.labels) > 0.6


def test_raw_pixels_score_about_a_tenth(train, held_out):
    svm = DigitSVM.from_preset("classic", features="raw").fit(train.images[:400], train.labels[:400])
    assert svm.score(held_out.images, held_out.labels) < 0.15


def test_crop_handles_the_last_images_blank_images_and_ink_at_the_border(held_out):
    images = held_out.images[:53].copy()
    images[0], images[1] = 0, np.pad(np.full((3, 3), 255), (0, 25))
    cropped = crop_images(images)
    assert set(np.unique(cropped)) == {0, 255} and not cropped[0].any() and cropped[1].all()
    np.testing.assert_array_equal(cropped[-3:], crop_images(images[-3:]))
