from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilum.ontology import load_ontology
from hilum.perception.training.lesions import DECOYS, LESIONS, LIFELIKE, paint
from hilum.perception.training.lungs import find_lungs

SIDE = 224
CERTAIN = [replace(lesion, chance=1) for lesion in DECOYS + LESIONS]


def chest(centres=(0.3, 0.7)):
    """Dark ovals in a bright body, and where they are."""
    lungs = np.zeros((SIDE, SIDE), np.float32)
    for across in centres:
        cv2.ellipse(lungs, (int(across * SIDE), SIDE // 2), (SIDE // 8, SIDE * 3 // 10), 0, 0, 360, 1, -1)
    grain = np.random.default_rng(0).normal(0, 0.01, lungs.shape).astype(np.float32)
    return 0.75 - 0.5 * cv2.GaussianBlur(lungs, (0, 0), 2) + grain, lungs > 0


def test_both_lungs_are_found_with_the_grey_around_them():
    image, truth = chest()
    lungs, airless = find_lungs(image)
    found = sum(lung.inside for lung in lungs) > 0.9
    assert sorted(lung.outwards for lung in lungs) == [-1, 1]
    assert (found & truth).sum() / (found | truth).sum() > 0.75
    assert airless[truth] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("lesion", [one for one in CERTAIN if not one.moves], ids=lambda lesion: lesion.name)
def test_a_map_is_the_change_to_the_picture(lesion):
    image, _ = chest()
    painted, (place,) = paint(image, [lesion], np.random.default_rng(1))
    change = np.abs(painted - image)
    assert place.max() == 1
    assert change / change.max() == pytest.approx(place, abs=1e-3)


def test_a_large_heart_narrows_the_lungs_from_within():
    image, lungs = chest((0.23, 0.77))
    (heart,) = (lesion for lesion in CERTAIN if lesion.name == "heart")
    for seed in range(10):
        row = int(0.68 * SIDE)
        air = np.flatnonzero(paint(image, [heart], np.random.default_rng(seed))[0][row] < 0.5)
        before = np.flatnonzero(lungs[row])
        assert np.diff(air).max() > np.diff(before).max() + 0.03 * SIDE
        assert np.ptp(air) - np.ptp(before) < np.diff(air).max() - np.diff(before).max()


@pytest.mark.parametrize("lesion", [one for one in LIFELIKE if not one.moves], ids=lambda lesion: lesion.name)
def test_a_labelled_lesion_is_an_opacity_in_a_lung(lesion):
    image, lungs = chest()
    near = cv2.dilate(lungs.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
    for seed in range(10):
        painted, (place,) = paint(image, [replace(lesion, chance=1)], np.random.default_rng(seed))
        assert near.flat[place.argmax()] and (painted > image).flat[place.argmax()]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32), st.sampled_from([2, 5, 8, 30]), st.sampled_from([(), (0.3,), (0.7,), (0.3, 0.7)])
)
def test_any_picture_stays_a_picture_and_a_seed_repeats(seed, cells, centres):
    blotches = cv2.resize(np.random.default_rng(seed).random((cells, cells), np.float32), (SIDE, SIDE))
    image = np.clip(chest(centres)[0] + 0.6 * (blotches - 0.5), 0, 1)
    before = image.copy()
    painted, places = paint(image, CERTAIN, np.random.default_rng(seed))
    assert np.array_equal(image, before)
    assert np.array_equal(painted, paint(image, CERTAIN, np.random.default_rng(seed))[0])
    for values in (painted, places):
        assert values.dtype == np.float32 and 0 <= values.min() <= values.max() <= 1


def test_nothing_is_painted_where_no_lung_is_found():
    blank = np.full((SIDE, SIDE), 0.5, np.float32)
    painted, places = paint(blank, CERTAIN, np.random.default_rng(0))
    assert np.array_equal(painted, blank) and not places.any()


def test_lesions_resemble_findings_of_the_ontology():
    assert {finding for lesion in LESIONS + LIFELIKE for finding in lesion.resembles} <= set(load_ontology())
