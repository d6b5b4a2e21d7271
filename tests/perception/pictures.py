"""Image files made in memory."""

import io

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid


def dataset(samples, **attributes):
    """A chest radiograph with 12 bits stored in 16, unless the attributes say otherwise."""
    samples = np.atleast_2d(samples)
    if samples.dtype == np.int64:
        samples = samples.astype(np.uint16)
    result = Dataset()
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    defaults = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": "CR",
        "Rows": samples.shape[0],
        "Columns": samples.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * samples.itemsize,
        "BitsStored": min(12, 8 * samples.itemsize),
        "PixelRepresentation": 0,
        "PixelData": samples.tobytes(),
    }
    for keyword, value in (defaults | attributes).items():
        setattr(result, keyword, value)
    result.HighBit = attributes.get("HighBit", result.BitsStored - 1)
    return result


def saved(content):
    file = io.BytesIO()
    content.save_as(file, enforce_file_format=True)
    return file.getvalue()


def dicom(samples, **attributes):
    return saved(dataset(samples, **attributes))


def picture(samples, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(samples).save(file, kind, **options)
    return file.getvalue()
