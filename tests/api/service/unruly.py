"""A detector that misbehaves on request. A picture's share of white says how."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from hilum.perception.detector import Input

BEHAVES, WAITS, CRASHES, FAULTS = 0.1, 0.3, 0.5, 0.7
SECRET = "Doe^Jane"


class Unruly:
    identity = "unruly-1"
    findings = ("Pleural effusion", "Mass")
    thresholds = {"Mass": 0.05}  # noqa: RUF012
    input = Input(size=16, fit="squash")

    def predict(self, batch):
        share = round(float(batch.mean()), 1)
        print(SECRET, file=sys.stderr, flush=True)
        if share == WAITS:
            Path("waiting").touch()
            while Path("waiting").exists():
                time.sleep(0.01)
        if share == CRASHES:
            os.abort()
        if share == FAULTS:
            raise GeneratorExit(SECRET)  # no Exception, so nothing on the way catches it
        return np.full((len(batch), 2), share)
