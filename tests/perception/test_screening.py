import cv2
import numpy as np
import pytest

from hilum.perception.images import load_radiograph, open_image
from hilum.perception.screening import LateralError, RefusedError, screen_header, screen_picture
from tests.perception.pictures import dicom, picture

RAMP = np.tile(np.arange(256, dtype=np.uint8), (256, 1))


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Modality": "CT", "BodyPartExamined": "CHEST"}, "modality is CT"),
        ({"BodyPartExamined": "EXTREMITY", "ViewPosition": "AP"}, "body part is EXTREMITY"),
        ({"BodyPartExamined": "TSPINE"}, "body part"),
        ({"ViewPosition": "LL"}, "lateral"),
        ({"ViewPosition": "LATERAL", "SeriesDescription": "Chest PA"}, "lateral"),
        ({"SeriesDescription": "W Chest Lat."}, "lateral"),
        ({"PatientOrientation": ["A", "F"]}, "lateral"),
        ({"ViewPosition": "RAO"}, "oblique"),
    ],
)
def test_refused_by_header(attributes, reason):
    with pytest.raises(RefusedError, match=reason):
        screen_header(open_image(dicom([0, 1], **attributes)).header)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"Modality": "OT", "BodyPartExamined": "TORAX"},
        {"BodyPartExamined": "CHESTABDOMEN"},
        {"BodyPartExamined": "ABDOMEN", "SeriesDescription": "Chest AP for tube"},
        {"ViewPosition": "PA", "SeriesDescription": "Chest lateral", "PatientOrientation": ["A", "F"]},
        {"SeriesDescription": "Chest PA and LAT", "PatientOrientation": ["L", "F"]},
        {"SeriesDescription": "Bilateral plate"},
        {"SeriesDescription": "Chest 2 views (with lateral)"},
        {"PatientOrientation": "PA"},
        {"PatientOrientation": ["ANON", "ANON"]},
    ],
)
def test_untidy_headers_of_frontal_images_pass(attributes):
    assert screen_header(open_image(dicom([0, 1], **attributes)).header) is None


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (RAMP[:20, :20], "too small"),
        (RAMP[:70], "strip"),
        (RAMP * 0 + 90, "blank"),
        (np.dstack([RAMP, RAMP.T, RAMP[:, ::-1]]), "colour"),
    ],
)
def test_refused_by_picture(samples, reason):
    with pytest.raises(RefusedError, match=reason):
        screen_picture(load_radiograph(picture(samples)), lambda _: None)


def test_a_tinted_film_passes():
    assert (
        screen_picture(load_radiograph(picture(cv2.applyColorMap(RAMP, cv2.COLORMAP_BONE))), lambda _: None)
        is None
    )


@pytest.mark.parametrize(("view", "kind"), [("", LateralError), ("PA", RefusedError)])
def test_a_lateral_by_pixels_can_be_skipped_only_if_the_header_allows(view, kind):
    with pytest.raises(RefusedError) as raised:
        screen_picture(load_radiograph(dicom(RAMP, ViewPosition=view)), lambda _: "like a lateral view")
    assert raised.type is kind
