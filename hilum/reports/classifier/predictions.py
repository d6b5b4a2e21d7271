"""A classifier's answers as a table."""

import numpy as np
import polars as pl

from hilum.reports.classifier.drivers import DRIVER, drivers
from hilum.reports.classifier.model import Classifier, probabilities

COLUMNS = ("id", "prediction", "probability")


def predictions(model: Classifier, reports: pl.DataFrame, explain: bool = False) -> pl.DataFrame:
    """`COLUMNS` and `error`, from `id`, `text` and `error`. A row with an error has no prediction.

    `probability` is that of the task's positive class or, if it has none, of the predicted class. `explain` adds
    `probability_of`, the `probabilities` of all classes, and the `drivers`.
    """
    task, texts = model.task, reports["text"].fill_null("")
    scored = model.score(texts)
    shares = probabilities(scored.log_odds)
    predicted = shares.argmax(axis=1)
    shown = np.ones_like(predicted) if task.positive else predicted
    classes = pl.Series(task.classes)
    answers = {
        "prediction": classes.gather(predicted),
        "probability": pl.Series(shares[np.arange(len(shown)), shown]),
    }
    if explain:
        answers["probability_of"] = classes.gather(shown)
        answers["probabilities"] = pl.DataFrame(shares, list(task.classes), orient="row").to_struct()
        found = list(drivers(model, texts.to_list(), scored, predicted.tolist()))
        answers["drivers"] = pl.Series(found, dtype=pl.List(DRIVER))
    causes = pl.Series(list(map(scored.refused.get, range(len(texts)))), dtype=pl.String)
    errors = reports["error"].fill_null("report " + reports["id"] + " is not classified: " + causes)
    table = pl.DataFrame(answers).select(pl.when(errors.is_null()).then(pl.all()).name.keep())
    return pl.DataFrame([reports["id"], *table, errors])
