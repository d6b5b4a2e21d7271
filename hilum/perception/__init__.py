"""From image files to a detector's scores.

files -> `images` (`dicom`, `grayscale`) -> `screening` -> `preparation` -> a `detector`, found by `plugins`.
"""
