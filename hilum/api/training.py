"""Splitting studies by patient, and training a detector on them."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.files import Found, StrPath, check_apart, find_files
from hilum.core.folds import patient_numbers
from hilum.core.metrics import auc
from hilum.core.output import check_output, write_table
from hilum.core.studies import match_rows, study_columns
from hilum.core.tables import TableSource, read_table
from hilum.ontology import Ontology, load_ontology
from hilum.ontology.labels import LabelTable, read_labels
from hilum.perception.training.split import SHARES, stratified_split

_PARTS = {name: name for name in SHARES} | {
    "training": "train",
    **dict.fromkeys(("val", "valid", "validate", "dev"), "validation"),
    "testing": "test",
}


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` made. `findings` has each one's positives, validation AUC and threshold."""

    folder: Path
    identity: str
    findings: pl.DataFrame
    held_out: pl.DataFrame
    """Scores of the studies that training did not learn from, before any refit, ready for `hilum.fit`."""
    failed: Mapping[str, str]
    """The cause for each labelled image that could not be read."""
    saved: bool
    """Of several processes, only the first saves the model."""


def split(table: TableSource, *, seed: int = 0, vocabulary: Sequence[StrPath] = ()) -> pl.DataFrame:
    """`id`, `patient` and `split`: 70% train, 10% validation and 20% test, by patient, in every finding."""
    if seed < 0:
        raise UsageError("seed must be at least 0")
    labels = read_labels(table, load_ontology(*vocabulary))
    parts = stratified_split(labels.positive, _patients(labels), tuple(SHARES.values()), seed)
    return labels.studies.select("id", "patient", split=pl.Series(list(SHARES)).gather(parts))


def train(
    images: StrPath | Sequence[StrPath],
    truth: TableSource,
    output: StrPath,
    *,
    split: TableSource | None = None,
    findings: Sequence[str] = (),
    preset: str = "default",
    scores: StrPath | None = None,
    cache: StrPath | None = None,
    backbones: StrPath | None = None,
    vocabulary: Sequence[StrPath] = (),
    **settings: Any,
) -> Training:
    """Trains a detector on the images that `truth` labels, and saves it in the folder `output`.

    `settings` are fields of `Recipe` or `Architecture` that replace the preset's. `split`, or else a
    column of that name in `truth`, gives each image's part; test patients are not used at all. A call that
    was stopped goes on where it was when it is repeated. What it keeps for that is deleted at the end,
    unless `cache` names a folder for it. `scores` is a file for `Training.held_out`.
    """
    from hilum.perception.pyramid.stored import check_destination, save_model
    from hilum.perception.training.examples import Examples
    from hilum.perception.training.recipe import PRESETS
    from hilum.perception.training.targets import softened

    if preset not in PRESETS:
        raise UsageError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    recipe = PRESETS[preset].changed(**settings)
    check_destination(output)
    if scores:
        check_output(scores)
        check_apart(scores, truth, split)
    for extra in filter(None, (scores, cache)):
        if Path(extra).resolve().is_relative_to(Path(output).resolve()):
            raise UsageError(f"{extra} must lie outside the model's folder, which is replaced whole")
    ontology = load_ontology(*vocabulary)
    labels = read_labels(truth, ontology)
    if split is None and (table := read_table(truth)).column("split"):
        split = table
    patients, times = _patients(labels), _times(labels)
    files, rows = _labelled_files(images, labels)
    parts = _parts(split, labels, patients, rows, recipe.seed)
    failed = _unreadable(
        [file for file, row in zip(files, rows, strict=True) if parts[row] in ("train", "validation")]
    )
    used = [
        n for n, row in enumerate(rows) if parts[row] in ("train", "validation") and files[n].id not in failed
    ]
    files, rows = [files[n] for n in used], rows[used]
    validation = parts[rows] == "validation"
    columns = _learnable(labels, findings, ontology, rows, validation)
    positive = labels.positive[:, columns]
    examples = Examples(
        findings=tuple(labels.findings[column] for column in columns),
        paths=[file.path for file in files],
        patients=patients[rows],
        validation=validation,
        positive=positive[rows],
        targets=softened(positive, patients, times, recipe.neighbours)[rows].astype(np.float32),
        population=positive[~np.isin(patients, patients[parts == "test"])],
    )
    if len(examples.population) > len(rows):
        notice(
            f"training on {len(rows):,} images, calibrated to the {len(examples.population):,} labelled studies"
        )

    from hilum.perception.training.trainer import start_accelerator, train_model

    target = Path(output).resolve()
    kept = Path(cache) if cache else target.with_name(f".{target.name}.resume")
    accelerator = start_accelerator()
    trained = train_model(accelerator, examples, recipe, kept, backbones)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        save_model(trained.model, output)
        if not cache:
            shutil.rmtree(kept)
    accelerator.end_training()

    probabilities = pl.DataFrame(trained.held_out, examples.findings, orient="row", nan_to_null=True)
    summary = pl.DataFrame(
        {
            "finding": examples.findings,
            "train": examples.positive[~validation].sum(axis=0),
            "validation": examples.positive[validation].sum(axis=0),
            "auc": list(map(auc, examples.positive[validation].T, trained.held_out[validation].T)),
            "threshold": [calibration.threshold for calibration in trained.model.findings.values()],
        }
    )
    held_out = (
        labels.studies[rows]
        .select("id", *probabilities, detector=pl.lit(trained.model.identity))
        .drop_nulls()
    )
    if scores and accelerator.is_main_process:
        write_table(held_out, scores)
    return Training(
        Path(output),
        trained.model.identity,
        summary.fill_nan(None),
        held_out,
        failed,
        accelerator.is_main_process,
    )


def _patients(labels: LabelTable) -> NDArray[np.int64]:
    if labels.studies["patient"].has_nulls():
        notice(f"{labels.name}: rows without a patient each count as a patient of their own")
    return patient_numbers(labels.studies["patient"])


def _times(labels: LabelTable) -> NDArray[np.float64]:
    """Whichever of `order` and `date` more rows have."""
    times = min(labels.studies["order"], labels.studies["date"].dt.epoch("s"), key=pl.Series.null_count)
    return times.cast(pl.Float64).to_numpy()


def _labelled_files(
    images: StrPath | Sequence[StrPath], labels: LabelTable
) -> tuple[list[Found], NDArray[np.int64]]:
    """The files that the table labels, and their rows."""
    given = images if isinstance(images, list | tuple) else [images]
    files = find_files(given)  # type: ignore[arg-type]
    rows = match_rows(pl.Series([file.id for file in files], dtype=pl.String), labels.studies["id"])
    for file in files:
        if file.error and file.path in map(Path, given):  # type: ignore[arg-type]
            raise InputError(f"{file.path}: {file.error}")
    unlabelled = [file.id for file, row in zip(files, rows, strict=True) if row < 0]
    if len(unlabelled) == len(files):
        raise InputError(
            f"{labels.name}: no id ({listed(labels.studies['id'], 2)}) names an image ({listed(unlabelled, 2)}); "
            "an id is the file's path below the folder given"
        )
    if unlabelled:
        notice(f"left out, having no row in {labels.name}: {listed(unlabelled)}")
    return [file for file, row in zip(files, rows, strict=True) if row >= 0], rows[rows >= 0]


def _parts(
    source: TableSource | None,
    labels: LabelTable,
    patients: NDArray[np.int64],
    rows: NDArray[np.int64],
    seed: int,
) -> NDArray[np.object_]:
    """Each labelled study's part, or None. Where no split names any for validation, an eighth is set aside."""
    parts = np.full(len(patients), None)
    if source is None:
        parts[rows] = "train"
    else:
        table = read_table(source, ["split"])
        if (column := table.column("split")) is None:
            raise InputError(f"{table.name}: no column 'split'; `hilum split` writes one")
        named = table.choices(column, _PARTS, "is not train, validation or test").to_numpy()
        at = match_rows(labels.studies["id"], study_columns(table)["id"])
        parts[at >= 0] = named[at[at >= 0]]
        shared = np.sum([np.isin(patients, patients[parts == part]) for part in SHARES], axis=0) > 1
        if np.any(shared):
            who = labels.studies["patient"].filter(shared).unique(maintain_order=True)
            raise InputError(
                f"{table.name}: patient {listed(who)} is in more than one part; use `hilum split`"
            )
        if unnamed := [labels.studies["id"][int(row)] for row in rows if parts[row] is None]:
            notice(f"left out, having no part in {table.name}: {listed(unnamed)}")
    if "validation" not in parts[rows]:
        free = rows[parts[rows] == "train"]
        shares = SHARES["train"], SHARES["validation"]
        aside = stratified_split(labels.positive[free], patient_numbers(patients[free]), shares, seed)
        parts[free[aside == 1]] = "validation"
    return parts


def _unreadable(files: Sequence[Found]) -> dict[str, str]:
    """Found now, and not an hour into training."""
    from hilum.perception.images import load_radiograph
    from hilum.perception.training.examples import on_all_cores

    def fault(file: Found) -> str | None:
        try:
            return file.error or (None if np.ptp(load_radiograph(file.path).pixels) else "it is blank")
        except InputError as error:
            return str(error)

    faults = list(on_all_cores(fault, files, "checking images"))
    failed = {file.id: cause for file, cause in zip(files, faults, strict=True) if cause}
    for name, cause in failed.items():
        notice(f"left out {name}: {cause}")
    return failed


def _learnable(
    labels: LabelTable,
    asked: Sequence[str],
    ontology: Ontology,
    rows: NDArray[np.int64],
    validation: NDArray[np.bool_],
) -> list[int]:
    """The columns to train on: those asked for, or all, that have both classes among the training images."""
    names = [asked] if isinstance(asked, str) else asked
    wanted = list(dict.fromkeys(map(ontology.resolve, names))) or list(labels.findings)
    if missing := [finding for finding in wanted if finding not in labels.findings]:
        raise UsageError(f"{labels.name} has no column for {listed(missing)}")
    taught, checked = (
        {
            f
            for f, column in zip(labels.findings, labels.positive[some].T, strict=True)
            if 0 < column.sum() < len(some)
        }
        for some in (rows[~validation], rows[validation])
    )
    if checked.isdisjoint(taught.intersection(wanted)):
        raise InputError(
            f"too few images ({len(rows)}): no finding is both present and absent among the training images "
            "and among the validation images"
        )
    if dropped := [finding for finding in wanted if finding not in taught]:
        notice(f"not trained, being always or never present in the training images: {listed(dropped)}")
    return [labels.findings.index(finding) for finding in wanted if finding in taught]
