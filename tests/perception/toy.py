"""A detector that is simple enough to predict by hand."""

import numpy as np

from hilum.perception.detector import Input


class Halves:
    """Effusion is the brightness of the lower half, and a mass that of the upper."""

    identity = "halves-1"
    findings = ("Pleural effusion", "Mass")
    input = Input(size=16, fit="squash")

    def __init__(self, **members):
        vars(self).update(members)

    def predict(self, batch):
        return np.stack([batch[:, 0, 8:].mean(axis=(1, 2)), batch[:, 0, :8].mean(axis=(1, 2))], axis=1)

    def locate(self, batch):
        return np.concatenate([batch, batch], axis=1)


def lit(top, bottom, side=128):
    """A picture that `Halves` scores at about `bottom` and `top`: that share of each half is white."""
    pixels = np.zeros((side, side), np.uint8)
    pixels[: side // 2, : round(side * top)] = pixels[side // 2 :, : round(side * bottom)] = 255
    return pixels
