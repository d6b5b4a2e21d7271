from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum.perception.pyramid.guard import load_guard

CHEST = hilum.load_radiograph(Path(hilum.__file__).parent / "api/demo.png").pixels
SAMPLES = Path(pydicom.__file__).parent / "data/test_files"


def refusal(pixels):
    return load_guard().refusal(np.ascontiguousarray(pixels, np.float32))


def pixels_of(file):
    return hilum.load_radiograph(file).pixels


@given(st.floats(0.5, 2), st.integers(0, 60), st.integers(0, 25), st.booleans())
def test_a_chest_passes_however_it_is_framed_and_exposed(gamma, margin, cut, mirrored):
    picture = np.pad(CHEST[cut:, :: -1 if mirrored else 1] ** gamma, ((0, 0), (margin, margin)))
    assert refusal(picture) is None


@given(st.integers(0, 1000), st.integers(2, 300))
def test_noise_of_any_grain_is_refused(seed, cells):
    noise = np.random.default_rng(seed).random((cells, cells), np.float32)
    assert refusal(cv2.resize(noise, (300, 300)))


@pytest.mark.parametrize("picture", [np.zeros((99, 99)), np.rot90(CHEST), CHEST[::-1], 1 - CHEST])
def test_a_blank_turned_or_negative_picture_is_refused(picture):
    assert refusal(picture)


def test_one_lung_beside_the_spine_is_taken_for_a_lateral_view():
    assert "lateral" in refusal(np.pad(CHEST[:, :205], ((0, 0), (20, 20))))


@pytest.mark.parametrize("name", ["CT_small", "MR_small", "693_J2KI", "examples_overlay", "examples_jpeg2k"])
def test_other_modalities_are_refused_without_their_headers(name):
    assert refusal(pixels_of(SAMPLES / f"{name}.dcm"))


def test_the_tibia_is_refused_and_the_chests_are_not(shared):
    for file in (shared / "data/dicom").iterdir():
        assert bool(refusal(pixels_of(file))) == file.name.startswith("tibia")


def test_at_most_one_in_a_hundred_of_another_hospitals_chests_is_refused(shared):
    assert np.mean([bool(refusal(pixels_of(file))) for file in (shared / "data/kermany").glob("*/*")]) <= 0.01
