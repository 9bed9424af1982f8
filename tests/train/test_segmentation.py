import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from lssdet_edge import LssDetError, Segmenter, models
from lssdet_edge.bundle import Bundle
from lssdet_edge.datasets.masks import masked_sample
from lssdet_edge.evaluation.mask_metrics import evaluate_masks
from lssdet_edge.evaluation.noise import add_noise
from lssdet_edge.imaging.blobs import split
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.limits import NOISES
from lssdet_edge.sonar.synthetic import generate
from lssdet_edge.train.checkpoint import State
from lssdet_edge.train.mask_batches import MaskBatches
from lssdet_edge.train.request import TrainingRequest
from tests.samples import write_masks


def sample_of(image, mask):
    return masked_sample(image, list(split(Strip(0, 0, mask))))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    write_masks(folder / "train", 20)
    write_masks(folder / "test", 5, first_seed=100)
    return folder


def test_the_figures_are_equation_15():
    truth, scores = np.zeros((100, 100), bool), np.full((100, 100), 0.05, np.float32)
    truth[10:20, 10:30] = truth[60:70, 60:70] = True
    scores[10:20, 15:35], scores[40:45, 80:90], scores[90, 5] = 0.9, 0.6, 0.7  # a hit, a false contact and a speck
    result = evaluate_masks([sample_of(scores, truth)], lambda sample: [Strip(0, 0, sample.image)], min_area=4)
    tp, fp, fn, tn = 150, 100, 150, 9600
    above, level = np.greater.outer(scores[truth], scores[~truth]), np.equal.outer(scores[truth], scores[~truth])
    shares = {"SP": tn / (tn + fp), "SE": 0.5, "accuracy": 0.975, "Jaccard": 0.375, "AUC": (above + level / 2).mean()}
    shares |= dict.fromkeys(("Dice", "Dice per image"), 2 * tp / (2 * tp + fp + fn))
    counts = {"targets": 2, "contacts found": 1, "false contacts": 1}
    assert result.summary(0.5) == pytest.approx(
        {name: 100 * share for name, share in shares.items()} | counts, abs=0.006
    )
    assert result.summary(0.8)["false contacts"] == 0
    assert 0.6 < result.best_threshold() < 0.9


@pytest.mark.parametrize("kind", NOISES)
def test_noise_has_the_stated_ratio(kind):
    image = generate(1500, 1500)[0] // 2 + np.uint8(60)
    noise = add_noise(image, kind, 35, np.random.default_rng(0)) - image.astype(float)
    assert 10 * np.log10(np.mean(image**2.0) / np.mean(noise**2)) == pytest.approx(35, abs=0.5)


def test_masks_follow_their_patches_through_augmentation():
    mask = generate(400, 300)[1]
    batches = MaskBatches([sample_of(np.where(mask, 250, 25).astype(np.uint8), mask)], batch=8, seed=0)
    overlaps = []
    for tiles, masks in map(batches.__getitem__, range(4)):
        for tile, truth in zip(tiles.float(), masks > 0.5, strict=True):
            if truth.sum() > 300:
                bright = tile > (tile[truth].median() + tile[tile > 0].median()) / 2
                overlaps.append(float((bright & truth).sum() / (bright | truth).sum()))
    assert len(overlaps) > 20
    assert np.median(overlaps) > 0.9


def test_a_model_is_trained_from_scratch_with_switches_and_any_tile(lssdet, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.export, "export", Mock(wraps=torch.export.export))
    switches = ["--pooling", "max", "--convolution", "dilated", "--without", "gaussian", "--tile", 170]
    status, out, err = lssdet("train", dataset, "-o", tmp_path, "--steps", 120, "--batch", 2, *switches)
    assert status == 0, err
    assert "validation Dice" in out
    network = models.load(tmp_path)
    assert (network.pooling, network.gaussian, network.encoder[0].context.conv.dilation) == ("max", False, (2, 2))
    assert json.loads(lssdet("eval", tmp_path, dataset, "--json")[1])["Dice"] > 70
    with pytest.raises(LssDetError, match="--pixel-size"):
        Segmenter(tmp_path)("line.xtf")
    assert torch.export.export.call_count == 1  # for both the ONNX and the CUDA engine


@pytest.mark.parametrize("optimizer", ["backprop", "qpso"])
def test_fine_tuning_changes_only_the_chosen_part(lssdet, dataset, tmp_path, optimizer):
    how = ["--from", "sonar-small", "--only", "head", "--optimizer", optimizer, "--steps", 12, "--batch", 2]
    status, _, err = lssdet("train", dataset, "-o", tmp_path, *how)
    assert status == 0, err
    before, after = (models.load(model).state_dict() for model in ("sonar-small", tmp_path))
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"head"}
    manifest = Bundle.open(tmp_path).manifest
    origin = Bundle.open("sonar-small").manifest
    assert (manifest.pixel_size, manifest.terms) == (origin.pixel_size, f"fine-tuned from {origin.terms}")
    assert manifest.validation["fp32"]["Dice"] > 70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--model dscnn-slim"),
        (["--model", "unet", "--pooling", "max"], "unet has no pooling"),
        (["--model", "dscnn", "--from", "sonar-small"], "do not fit a dscnn"),
        (["--model", "sonar-small", "--only", "tail"], "choose from stem, encoder, bridge, decoder, head"),
        (["--model", "lssdet", "--optimizer", "qpso"], "for sonar models"),
    ],
)
def test_a_bad_recipe_is_named(lssdet, dataset, tmp_path, arguments, message):
    status, _, err = lssdet("train", dataset, "-o", tmp_path, *arguments)
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert message in err


def test_eval_agrees_with_the_segmenter_and_adds_noise(lssdet, dataset, tmp_path):
    segmenter = Segmenter("sonar-small")
    status, out, _ = lssdet("eval", "sonar-small", dataset, "--json", "--noise", "--roc", tmp_path / "roc.png")
    figures = json.loads(out)
    pairs = [generate(160, 170, seed) for seed in range(100, 105)]
    found, truth = np.stack([segmenter(image).mask for image, _ in pairs]), np.stack([mask for _, mask in pairs])
    assert figures["Jaccard"] == pytest.approx(100 * (found & truth).sum() / (found | truth).sum(), abs=0.006)
    assert [each["Dice"] for each in figures["noise"].values()] == pytest.approx([figures["Dice"]] * 4, abs=2)
    assert (status, Image.open(tmp_path / "roc.png").size) == (0, (1000, 450))
    assert "salt" in lssdet("eval", "sonar-small", dataset, "--noise", "salt", "--snr", 10)[1]


def test_a_begun_run_keeps_its_layers_when_the_shipped_model_changes(tmp_path):
    request = TrainingRequest(start="sonar-wreck")
    recipe = request.recipe(Bundle.open("sonar-wreck").manifest)
    begun = replace(recipe, options=None, tile=384)
    State(begun.settings(), torch.nn.ModuleDict(), []).save(tmp_path / "checkpoint")
    assert request.as_begun(recipe, tmp_path / "checkpoint") == begun != recipe
    assert request.as_begun(recipe, tmp_path / "none") == recipe
