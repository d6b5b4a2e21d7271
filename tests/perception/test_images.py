import contextlib
import datetime
import io
import os
import struct
import sys
import zlib

import cv2
import gdcm
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames

from hilum.core.errors import InputError
from hilum.perception.images import load_radiograph, open_image
from hilum.perception.isolation import isolated
from tests.perception.pictures import dataset, dicom, picture, saved

P = [0, 1000, 2000, 4095]
AS_P = [0, 0.244, 0.488, 1]
W = {"WindowCenter": 1000.5, "WindowWidth": 2001}
MONO1 = {"PhotometricInterpretation": "MONOCHROME1"}
RAMP = [0, 0.1, 0.8, 1]


def table(values, bits, first=0, vr="US"):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), first, bits])
    item.add_new("LUTData", vr, values if vr == "US" else np.array(values, "<u2").tobytes())
    return [item]


def shown(data):
    return load_radiograph(data).pixels.ravel()


CASES = {
    "polarity": (P, MONO1, [1, 0.756, 0.512, 0]),
    "order of steps": (P, W | MONO1, [1, 0.5, 0, 0]),
    "double inversion": (P, W | MONO1 | {"PresentationLUTShape": "INVERSE"}, [1, 0.5, 0, 0]),
    "empty shape": (P, W | MONO1 | {"PresentationLUTShape": ""}, [1, 0.5, 0, 0]),
    "negative slope": (
        [0, 50, 100, 200],
        W | {"RescaleSlope": -10, "RescaleIntercept": 2000},
        [1, 0.75, 0.5, 0],
    ),
    "table and window": (range(4), W | {"VOILUTSequence": table([0, 6553, 52428, 65535], 16)}, RAMP),
    "12-bit table": (range(4), {"VOILUTSequence": table([0, 409, 3276, 4095], 12)}, RAMP),
    "table as words": (range(4), {"VOILUTSequence": table([0, 409, 3276, 4095], 12, vr="OW")}, RAMP),
    "table offset": ([0, 6, 7, 99], {"VOILUTSequence": table([0, 409, 3276, 4095], 12, 5)}, RAMP),
    "modality table": (range(4), W | {"ModalityLUTSequence": table([0, 200, 1600, 9999], 16)}, RAMP),
    "sigmoid": (
        P,
        {"WindowCenter": 1000, "WindowWidth": 2000, "VOILUTFunction": "SIGMOID"},
        [0.119, 0.5, 0.881, 0.998],
    ),
    "exact window": (
        range(4),
        {"WindowCenter": 1, "WindowWidth": 2, "VOILUTFunction": "LINEAR_EXACT"},
        [0, 0.5, 1, 1],
    ),
    "empty VOI sequence": (P, W | {"VOILUTSequence": []}, [0, 0.5, 1, 1]),
    "width 0": (P, {"WindowCenter": 1000, "WindowWidth": 0}, AS_P),
    "empty window": (P, {"WindowCenter": None, "WindowWidth": None}, AS_P),
    "window beside the picture": (P, {"WindowCenter": 30000, "WindowWidth": 100}, AS_P),
    "several windows": (P, {"WindowCenter": [1000.5, 9], "WindowWidth": [2001, 9]}, [0, 0.5, 1, 1]),
    "unused high bits": ([0xF000, 0xF3E8, 2000, 4095], {}, AS_P),
    "stored bits at the top": ([16 * value for value in P], {"HighBit": 15}, AS_P),
    "signed": ([-2048, -1, 0, 2047], {"PixelRepresentation": 1}, [0, 0.5, 0.5, 1]),
    "signed, not extended": ([0x800, 0xFFF, 0, 2047], {"PixelRepresentation": 1}, [0, 0.5, 0.5, 1]),
}


@pytest.mark.parametrize(("samples", "attributes", "right"), CASES.values(), ids=CASES)
def test_grayscale_pipeline(samples, attributes, right):
    assert shown(dicom(list(samples), **attributes)) == pytest.approx(right, abs=0.001)


@pytest.mark.parametrize(("bits", "padding"), [(16, 60000), (12, 65535), (12, 3000)])
@pytest.mark.parametrize("attributes", [{}, MONO1])
def test_padding_is_black_and_sets_no_range(bits, padding, attributes):
    padded = dataset([*P, padding], BitsStored=bits, **attributes)
    padded.add_new("PixelPaddingValue", "US", padding)
    assert shown(saved(padded)) == pytest.approx([*shown(dicom(P, **attributes)), 0])


def test_negative_padding():
    padded = dataset([*P, -2000], BitsStored=16, PixelRepresentation=1)
    padded.add_new("PixelPaddingValue", "SS", -2000)
    assert shown(saved(padded)) == pytest.approx([*AS_P, 0], abs=0.001)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_grey_stored_as_rgb(kind):
    grey = np.array([[0, 60, 120, 255]], kind)
    rgb = {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB", "PlanarConfiguration": 0}
    assert np.array_equal(shown(dicom(np.dstack([grey] * 3), **rgb)), shown(dicom(grey)))


def test_32_bit_pixels():
    assert shown(dicom(np.array(P, np.uint32), BitsStored=32)) == pytest.approx(AS_P, abs=0.001)


def test_big_endian():
    content = dataset(np.array(P, ">u2"))
    content.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    assert shown(saved(content)) == pytest.approx(AS_P, abs=0.001)


def test_several_frames():
    with pytest.raises(InputError, match="2 frames"):
        shown(dicom([P, P], Rows=1, NumberOfFrames=2))


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless])
def test_compressed(syntax):
    content = dataset(np.tile(P, (64, 16)))
    content.compress(syntax)
    assert shown(saved(content))[:4] == pytest.approx(AS_P, abs=0.001)


@pytest.fixture
def lossless(tmp_path):
    path = tmp_path / "image.dcm"
    path.write_bytes(dicom(np.tile(P, (64, 16))))
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert uid.JPEGLosslessSV1.encode() in path.read_bytes()
    return path.read_bytes()


def test_jpeg_lossless(lossless):
    assert shown(lossless)[:4] == pytest.approx(AS_P, abs=0.001)


def test_a_decoder_that_crashes_costs_only_its_file(lossless):
    with pytest.raises(InputError, match="crashed the decoder"):
        isolated(lambda _: os._exit(1), lossless, 10**8)
    assert shown(lossless)[:4] == pytest.approx(AS_P, abs=0.001)


@pytest.mark.parametrize(
    ("syntax", "package"), [(uid.JPEGExtended12Bit, "pylibjpeg-libjpeg"), (uid.MPEG2MPML, "pydicom")]
)
def test_no_decoder(syntax, package):
    content = dataset(P, PixelData=encapsulate([b"\xff\xd8\xff\xd9"]))
    content.file_meta.TransferSyntaxUID = syntax
    with pytest.raises(InputError) as raised:
        shown(saved(content))
    assert syntax.name in str(raised.value)
    assert package in str(raised.value)


@pytest.mark.parametrize("implicit", [True, False])
def test_no_file_meta(implicit):
    content, file = dataset(P), io.BytesIO()
    del content.file_meta
    content.save_as(file, implicit_vr=implicit, little_endian=True)
    for preamble in (b"", bytes(128)):
        assert shown(preamble + file.getvalue()) == pytest.approx(AS_P, abs=0.001)


def test_16_bit_png():
    data = picture(np.array([[0, 300, 30000, 65535]], np.uint16))
    assert shown(data) == pytest.approx([0, 0.005, 0.458, 1], abs=0.001)


@pytest.mark.parametrize("channels", [1, 3])
def test_12_bit_data_in_a_16_bit_png(channels):
    data = cv2.imencode(".png", np.dstack([np.array([P], np.uint16)] * channels))[1].tobytes()
    assert shown(data) == pytest.approx(shown(dicom(P)))


def test_alpha_is_not_averaged_in():
    data = picture(np.array([[[90, 90, 90, 255]]], np.uint8))
    assert shown(data) == pytest.approx([0.353], abs=0.001)


def test_exif_orientation():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = picture(np.zeros((8, 16), np.uint8), "JPEG", exif=exif)
    assert load_radiograph(data).pixels.shape == (16, 8)


@given(arrays(np.uint16, (3, 5), elements=st.integers(0, 4095)).filter(np.ptp))
def test_encodings_agree(samples):
    plain = load_radiograph(dicom(samples)).stretched
    for data in (
        picture(samples),
        dicom(4095 - samples, **MONO1),
        dicom(samples | 0xA000),
        dicom(samples * 16, BitsStored=16, WindowCenter=30000, WindowWidth=80000),
        dicom(samples.astype(np.int16) - 2048, PixelRepresentation=1),
        dicom(4095 - samples, RescaleSlope=-2, RescaleIntercept=7),
    ):
        assert np.array_equal(load_radiograph(data).stretched, plain)


def test_pixel_limit_comes_before_decoding():
    png = bytearray(picture(np.zeros((1, 1), np.uint8)))
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    for data in (bytes(png), dicom(P, Rows=60000, Columns=60000)):
        with pytest.raises(InputError, match="above the limit of 50,000,000"):
            open_image(data)


def test_a_deflated_file_is_limited_by_its_inflated_size(monkeypatch):
    content = dataset(np.tile(P, (64, 16)))
    content.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert shown(saved(content))[:4] == pytest.approx(AS_P, abs=0.001)
    monkeypatch.setattr("hilum.perception.dicom.MAX_BYTES", 5000)
    with pytest.raises(InputError, match="inflated"):
        open_image(saved(content))


NOISE = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
FILES = [picture(NOISE), picture(NOISE, "JPEG"), dicom(NOISE)]


@given(st.sampled_from(FILES), st.floats(0, 0.95))
def test_a_truncated_file_is_an_error(data, share):
    with pytest.raises(InputError):
        shown(data[: int(len(data) * share)])


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(FILES), st.integers(0, 700), st.integers(0, 255))
def test_damage_gives_pixels_or_an_input_error(data, place, byte):
    with contextlib.suppress(InputError):
        pixels = shown(data[:place] + bytes([byte]) + data[place + 1 :])
        assert 0 <= pixels.min() <= pixels.max() <= 1


def test_header():
    data = dicom(P, PatientID="007", StudyDate="20200503", PatientAge="018M", ViewPosition="AP")
    header = open_image(data).header
    assert (header.patient, header.age, header.view) == ("007", 1.5, "AP")
    assert header.date == datetime.datetime(2020, 5, 3)
    assert "007" not in repr(header)


def test_real_encodings_agree(shared):
    lossless, near = (shown(path) for path in sorted(shared.glob("data/dicom/tibia-*")))
    assert np.abs(lossless - near).mean() < 0.01


@pytest.mark.parametrize("samples", [NOISE // 64, NOISE.astype(np.uint16) // 64])
def test_a_png_whose_copy_stopped_early_is_an_error(samples):
    data = picture(samples)
    with pytest.raises(InputError, match="damaged or truncated"):
        shown(data[: len(data) // 2].ljust(len(data), b"\0"))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is limited on Linux")
def test_a_decoder_cannot_pass_its_memory():
    with pytest.raises(MemoryError):
        isolated(lambda _: len(bytearray(10**8)), b"", 10**7)
    assert isolated(lambda _: len(bytearray(10**8)), b"", 2 * 10**8) == 10**8


def test_a_stream_that_is_larger_than_its_header_says():
    stream = bytearray(picture(NOISE, "JPEG2000", no_jp2=True))
    stream[8:16] = stream[24:32] = struct.pack(">II", 30000, 30000)
    content = dataset(NOISE, PixelData=encapsulate([bytes(stream)]))
    content.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    with pytest.raises(InputError, match="damaged"):
        shown(saved(content))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("keyword", "value"),
    [("SamplesPerPixel", None), ("BitsStored", None), ("PhotometricInterpretation", "monochrome1")],
)
def test_careless_pixel_descriptions(keyword, value):
    content = dataset(P, **MONO1)
    setattr(content, keyword, value)
    assert shown(saved(content)) == pytest.approx(shown(dicom(P, **MONO1)))


@pytest.mark.parametrize("keyword", ["Rows", "PhotometricInterpretation"])
def test_what_cannot_be_guessed_is_named(keyword):
    with pytest.raises(InputError, match=f"has no {keyword}"):
        shown(dicom(P, **{keyword: None}))


def test_a_picture_with_its_lower_part_filled_in_is_an_error():
    noise = np.tile(NOISE | 1, (8, 8))
    stream, whole = picture(noise, "JPEG"), dicom(noise)
    cut = stream[: len(stream) // 2] + b"\xff\xd9"
    wrapped = dataset(noise, PixelData=encapsulate([cut]))
    wrapped.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    for data in (cut, saved(wrapped), whole[:32768].ljust(len(whole), b"\0")):
        with pytest.raises(InputError, match="truncated"):
            shown(data)
    noise[128:] = 0
    for data in (picture(noise, "JPEG"), dicom(noise)):
        assert shown(data)[-1] == 0


def test_a_lossless_jpeg_that_ends_early_is_an_error(shared):
    content = pydicom.dcmread(shared / "data/dicom/tibia-jpeg-lossless.dcm")
    stream = next(generate_frames(content.PixelData, number_of_frames=1))
    content.PixelData = encapsulate([stream[: len(stream) * 9 // 20 * 2] + b"\xff\xd9"])
    file = io.BytesIO()
    content.save_as(file)
    with pytest.raises(InputError, match="lower part is missing"):
        shown(file.getvalue())
