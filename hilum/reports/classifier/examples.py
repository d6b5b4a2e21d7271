"""Reports with their classes, as a user's table gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.folds import patient_numbers
from hilum.core.studies import study_columns, study_names
from hilum.core.tables import MISSING, Table, TableSource, read_table
from hilum.reports.classifier.model import Task
from hilum.reports.classifier.settings import FEWEST_REPORTS
from hilum.reports.classifier.words import blank, folded, lowered
from hilum.reports.sources import TEXT_COLUMNS, Reports, text_columns

MOST_CLASSES = 100
#: Read only where a table has no column of report text.
NOTES = ("clinical notes", "clinical note", "notes", "note", "notas")
YES = ("1", "yes", "y", "true", "t", "positive", "pos", "present", "+", "si", "verdadero", "positivo")
NO = ("0", "-1", "no", "n", "false", "f", "negative", "neg", "absent", "-", "falso", "negativo")

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Examples:
    task: Task
    texts: pl.Series
    labels: Integers  #: positions in `task.classes`
    patients: pl.Series  #: null where unknown

    @cached_property
    def plain(self) -> pl.Series:
        return folded(self.texts)

    @cached_property
    def wordings(self) -> Integers:
        """The same number for texts that differ only in case, spacing, numbers and punctuation."""
        return patient_numbers(self.plain.str.extract_all(r"\p{L}+").list.join(" "))

    @cached_property
    def sources(self) -> Integers:
        """The same number for a patient's reports; a text without a patient goes with its copies."""
        own = "text " + pl.Series(self.wordings).cast(pl.String)
        return patient_numbers(("patient " + self.patients).fill_null(own))


def read_examples(
    source: TableSource, target: str, columns: Sequence[str] = (), positive: str | None = None
) -> Examples:
    """The rows that have a text and a class. The others are left out with a notice."""
    table = read_table(source, (target, *columns, *TEXT_COLUMNS))
    column = table.column(target)
    if not column:
        raise UsageError(f"{table.name}: no column '{target}' among {listed(table.frame.columns, 8)}")
    names = report_columns(table, columns, column)
    reports = pl.concat(Reports(table, columns=names))
    if reports["error"].count():
        row = reports["error"].is_not_null().arg_true()[0]
        raise table.error(row, names[0], reports["error"][row])

    cells, keys = table.text(column), _keys(table.text(column))
    empty = pl.Series(blank(folded(reports["text"])))
    for lacking, what in ((empty, "the text is empty"), (keys.is_null() & ~empty, f"'{column}' is empty")):
        if lacking.all() and len(lacking):
            raise InputError(f"{table.name}: {what} in every row")
        if lacking.any():
            notice(f"{table.name}: left out, since {what}: row {listed(table.rows.filter(lacking))}")
    kept = keys.is_not_null() & ~empty
    if positive is None:
        table.refuse(
            _strays(keys) & kept, column, "is neither yes nor no, unlike the rest; correct or empty it"
        )
    place = f"{table.name}, column '{column}'"
    classes, labels, yes = _classes(cells.filter(kept), keys.filter(kept), positive, place)
    task = Task(classes, class_counts(labels, classes, place), yes, column, tuple(names))
    patient = [name for role, name in study_names(table).items() if role == "patient"]
    people = Table(table.name, table.frame.select(patient or names), table.rows)
    patients = study_columns(people, joinable=False)["patient"]
    return Examples(task, reports["text"].filter(kept), labels, patients.filter(kept))


def report_columns(table: Table, names: Sequence[str], target: str) -> list[str]:
    """The table's text columns, which never include the target, whatever it is called."""
    answer = table.column(target)
    found = text_columns(table, names) or [column for name in NOTES if (column := table.column(name))]
    if names and answer in found:
        raise UsageError(f"'{answer}' is the target, so it cannot be a text column too")
    if found := [column for column in found if column != answer]:
        return found
    raise InputError(
        f"{table.name}: no column of report text (text, report, findings or impression)"
        f"{' but the target' * bool(text_columns(table))} among {listed(table.frame.columns, 8)}; "
        "name it with --column"
    )


def class_counts(labels: Integers, classes: Sequence[str], place: str) -> tuple[int, ...]:
    """The reports of each class, if they are enough to learn from."""
    counts = np.bincount(labels, minlength=len(classes))
    if not len(labels):
        raise InputError(f"{place}: no row has both a text and a class")
    if len(classes) == 1:
        raise InputError(f"{place}: only one class, '{classes[0]}'; a classifier needs two or more")
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{place}: {len(classes):,} different values, over the limit of {MOST_CLASSES} classes"
        )
    if np.count_nonzero(counts > 1) < 2:
        held = listed(f"{count} of '{name}'" for name, count in zip(classes, counts, strict=True))
        raise InputError(f"{place}: too few reports ({held}); two classes need at least 2 each")
    return tuple(counts.tolist())


def positive_class(classes: Sequence[str]) -> str | None:
    """The second of two classes, if they are a no and a yes."""
    return classes[-1] if _keys(pl.Series(classes)).to_list() == ["no", "yes"] else None


def _keys(cells: pl.Series) -> pl.Series:
    """What each cell means, so that spellings of one class agree: "yes", "no", the class, or null."""
    keys = _spelled(cells)
    # These may be classes, as in none, mild and severe, or + and -.
    doubtful = ("none", "-") if (keys == "+").any() else ("none",)
    keys = keys.set(keys.is_in([word for word in MISSING if word not in doubtful]), None)
    flags = keys.replace_strict(dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no"), default=None)
    said = set(keys.unique())
    two = flags.drop_nulls().n_unique() == 2 and said <= {*YES, *NO, "none", None} and not {"0", "-1"} <= said
    return flags if two else keys


def _spelled(cells: pl.Series) -> pl.Series:
    return _whole(lowered(cells.fill_null("")).str.replace_all(r"\s+", " ").str.replace("−", "-"))


def _whole(cells: pl.Series) -> pl.Series:
    """With 1.0, 1,00 and 1.0e+00 as 1."""
    return cells.str.replace(r"(?i)^(-?\d+)(?:[.,]0+)?(?:e[-+]0+)?$", "$1")


def _strays(keys: pl.Series) -> pl.Series:
    """The odd slip in a column of yes and no. As a third class, it would change what the probability means."""
    odd = ~keys.is_in([*YES, *NO]) & ~keys.str.contains(r"^\d$")
    answered = keys.is_in(YES).any() and keys.is_in(NO).any()
    return odd & bool(answered and odd.sum() < FEWEST_REPORTS)


def _classes(
    cells: pl.Series, keys: pl.Series, positive: str | None, place: str
) -> tuple[tuple[str, ...], Integers, str | None]:
    """The classes in their commonest spelling, each row's class, and the class that means yes."""
    rows = pl.DataFrame({"key": keys, "cell": _whole(cells)})
    names = dict(rows.group_by("key").agg(pl.col("cell").mode().min()).sort("key").iter_rows())
    chosen = "yes" if names.keys() == {"no", "yes"} else None
    if positive is not None:
        wanted = _spelled(pl.Series([str(positive).strip()]))[0]
        chosen = ("yes" if wanted in YES else "no" if wanted in NO else None) if chosen else wanted
        if chosen not in names:
            raise UsageError(f"{place}: no class '{positive}' among {listed(names.values(), 8)}")
    if chosen is None or len(names) == 1:
        return tuple(names.values()), patient_numbers(keys), None
    yes = names.pop(chosen)
    no = next(iter(names.values())) if len(names) == 1 else f"not {yes}"
    return (no, yes), (keys == chosen).to_numpy().astype(np.int64), yes
