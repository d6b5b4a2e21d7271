"""From image files to a detector's scores.

files -> `images` (`dicom`, `grayscale`) -> `screening` -> `preparation` -> a `detector`, found by `plugins`.
"""

import os

# ONNX Runtime uploads usage events, and stores a device id, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
