import numpy as np

from dpm3d.inference.refiner import azimuth_density
from dpm3d.labelling import azimuth_head
from dpm3d.labelling.azimuth_head import crop_features, fit_and_predict
from dpm3d.structures import viewpoints
from support.samples import texture


def made_features(azimuths, noise=0.5):
    """Of crops and of their mirror images: harmonics of the azimuth, mixed at random."""
    random = np.random.default_rng(0)
    angles = np.radians(np.stack([azimuths, -azimuths]))[..., None] * [1, 2, 3]
    tokens = np.concatenate([np.cos(angles), np.sin(angles)], axis=2) @ random.normal(size=(6, 50))
    return (tokens + 3 + noise * random.normal(size=tokens.shape)).astype(np.float32)


def predict(plain, mirrored, answers):
    return fit_and_predict(np.stack([plain + mirrored, plain - mirrored], 1), answers, np.zeros(len(answers)))


def ridge_on_both(plain, mirrored, answers):
    """The obvious way: one regression on both crops' tokens, with each mirror image as a further example."""
    inputs = np.block([[plain, mirrored], [mirrored, plain]]).astype(float)
    inputs -= inputs.mean(axis=0)
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    kernel, azimuths = inputs @ inputs.T + 0.1, np.r_[answers, -answers]
    known = np.isfinite(azimuths)
    targets = azimuth_density.soft_targets(azimuths[known], np.zeros(known.sum()), 1)
    duals = np.linalg.solve(kernel[known][:, known] + 0.1 * np.eye(known.sum()), targets)
    basis = np.vstack(azimuth_head._BASES)
    harmonics = kernel[: len(plain), known] @ duals @ basis.T / targets[0].sum()
    log_densities = (harmonics * np.tile(azimuth_head._HARMONIC_WEIGHTS, 2)) @ basis
    return azimuth_density.estimate(log_densities.astype(np.float32), 1)[0]


def test_it_equals_ridge_regression_with_mirrored_examples_and_leaves_one_out():
    truth = np.random.default_rng(1).uniform(0, 360, 40)
    features, answers = made_features(truth, noise=2), np.where(np.arange(40) < 12, truth, np.nan)
    predicted = predict(*features, answers).azimuths
    assert viewpoints.distance(predicted, ridge_on_both(*features, answers))[12:].max() < 0.1
    answers[3] = np.nan
    assert viewpoints.distance(predicted[3], ridge_on_both(*features, answers)[3]) < 0.1


def test_left_sides_teach_right_sides():
    truth = np.arange(5.0, 360, 10)
    predicted = predict(*made_features(truth), np.where(truth < 180, truth, np.nan)).azimuths
    assert viewpoints.distance(predicted, truth).max() < 15


def test_it_asks_about_each_unknown_view_before_any_known_one():
    truth = np.repeat([0.0, 90, 180], 10)
    answers = np.where(np.arange(30) < 4, truth, np.nan)
    questions = predict(*made_features(truth), answers).questions
    assert sorted(questions) == list(range(4, 30))
    assert sorted(truth[questions[:2]]) == [90, 180]


def test_mirroring_a_picture_keeps_the_sum_and_negates_the_difference(networks):
    pixels = texture(0, 160, 120)
    [plain] = crop_features(pixels, np.array([[20.0, 20, 110, 100]]))
    [mirrored] = crop_features(pixels[:, ::-1].copy(), np.array([[50.0, 20, 140, 100]]))
    assert np.corrcoef(plain[0], mirrored[0])[0, 1] > 0.99
    assert np.corrcoef(plain[1], mirrored[1])[0, 1] < -0.8
