"""From files to findings: `hilum read` beside TorchXRayVision, on the same files and cores.

    python benchmarks/read.py [FOLDER_OF_CHEST_XRAYS]

The files are made from the folder's images (default: the demo's picture), enlarged and given grain so that they
compress as real ones do. The peer's DenseNet-121 has random weights, which time the same as trained ones.
"""

import argparse
import os
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import measuring
import numpy as np
import pydicom
import torch
import torchxrayvision as xrv

import hilum
from hilum.core.batches import cores
from hilum.perception.plugins import load_detector

DISTINCT = 8


def make_files(sources, folder, kind, count):
    folder.mkdir()
    side, top = (1024, 255) if kind == "png" else (2500, 4095)
    random = np.random.default_rng(0)
    for n in range(count):
        path = folder / f"{n}.{kind}"
        if n >= DISTINCT:
            os.link(folder / f"{n % DISTINCT}.{kind}", path)
            continue
        pixels = cv2.resize(hilum.load_radiograph(sources[n % len(sources)]).pixels, (side, side))
        pixels = top * (pixels + 0.006 * random.standard_normal(pixels.shape, np.float32)).clip(0, 1)
        if kind == "png":
            cv2.imwrite(str(path), pixels.astype(np.uint8), [cv2.IMWRITE_PNG_COMPRESSION, 6])
        else:
            dataset = pydicom.Dataset()
            dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
            dataset.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 12)
            dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
            dataset.save_as(path, enforce_file_format=True)
    return folder


def peer(tuned):
    """Its documented pipeline in batches of 8; `tuned` adds its OpenCV resizer, loader threads and channels last."""
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = xrv.models.DenseNet(apply_sigmoid=True).eval().to(memory_format=layout)
    crop, resize = xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(224, "cv2" if tuned else "skimage")

    def run(folder):
        paths = sorted(folder.iterdir())
        with torch.inference_mode(), ThreadPoolExecutor(cores() if tuned else 1) as pool:
            for start in range(0, len(paths), 8):
                images = pool.map(
                    lambda path: resize(crop(xrv.utils.load_image(path))), paths[start : start + 8]
                )
                model(torch.from_numpy(np.stack(list(images))).float().contiguous(memory_format=layout))

    return run


def ours(detector):
    def run(folder):
        readings = hilum.read(folder, detector=detector)
        assert not readings.failed, readings.failed
        readings.table()

    return run


def rates(run, folder):
    """Images a second of wall time, and milliseconds of processor time an image."""
    count, wall, processor = len(list(folder.iterdir())), time.perf_counter(), time.process_time()
    run(folder)
    return count / (time.perf_counter() - wall), 1000 * (time.process_time() - processor) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=64)
    options = parser.parse_args()
    demo = Path(hilum.__file__).parent / "api/demo.png"
    sources = sorted(options.images.iterdir())[:DISTINCT] if options.images else [demo]
    warnings.simplefilter("ignore")
    runners = {
        "hilum": ours(load_detector()),
        "TorchXRayVision": peer(False),
        "TorchXRayVision, tuned": peer(True),
    }
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        print(f"{cores()} cores, {options.count} files, models loaded, best of two\n")
        print(
            "| Files | Reader | Images/s | CPU ms an image | Hilum is faster by |\n| --- | --- | ---: | ---: | ---: |"
        )
        for kind, name in (("png", "1024 px PNG"), ("dcm", "2500 px DICOM")):
            folder, best = make_files(sources, root / kind, kind, options.count), {}
            for runner, run in runners.items():
                best[runner], processor = max(rates(run, folder) for _ in range(2))
                ratio = best["hilum"] / best[runner]
                print(f"| {name} | {runner} | {best[runner]:.1f} | {processor:.0f} | {ratio:.1f}x |")
        print("\n| Whole command, from a cold start | Seconds | Peak MB |\n| --- | ---: | ---: |")
        for name, path in (
            ("1 PNG", root / "png/0.png"),
            ("1 DICOM", root / "dcm/0.dcm"),
            (f"{options.count} DICOMs", root / "dcm"),
            (f"{10 * options.count} DICOMs", make_files(sources, root / "many", "dcm", 10 * options.count)),
        ):
            used = measuring.run(*measuring.HILUM, "read", path, "-o", root / "out.csv")
            print(f"| {name} | {used.seconds:.1f} | {used.megabytes:.0f} |")


if __name__ == "__main__":
    main()
