"""`hilum fit`, `adjust`, `explain` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import hilum
from hilum.api.cli.explanation import print_explanation
from hilum.api.cli.terminal import (
    GraphFile,
    History,
    Json,
    Output,
    ReasonerFile,
    Vocabulary,
    finish,
    print_json,
    print_table,
    say,
    show_frame,
)
from hilum.core.errors import listed

if TYPE_CHECKING:
    import polars as pl

    from hilum.reasoning.reasoner import Reasoner

app = typer.Typer()

MOST_SHOWN = 200

Scores = Annotated[
    list[Path], typer.Argument(help="A table of scores, or one for each of several detectors.")
]
Truth = Annotated[Path, typer.Option(help="The studies' labels.")]
Goal = Annotated[
    Literal["f1", "image-f1", "sensitivity"] | None,
    typer.Option(
        "--objective",
        help="Tune thresholds for each finding's F1 (default), mean F1 per image, or a sensitivity.",
    ),
]
Sensitivity = Annotated[float | None, typer.Option(help="The sensitivity that each threshold must reach.")]
Maximise = Annotated[Literal["paper-f1", "macro-f1"], typer.Option(help="What the rule's search maximises.")]
Seed = Annotated[int, typer.Option(help="Seeds the folds and every other random choice.")]


@app.command()
def fit(
    scores: Scores,
    truth: Truth,
    output: Annotated[Path, typer.Option("--output", "-o", help="The reasoner to write: a .json file.")],
    graph: GraphFile = None,
    history: History = None,
    method: Annotated[
        Literal["evidence", "rule", "threshold"], typer.Option(help="How to reason.")
    ] = "evidence",
    objective: Goal = None,
    sensitivity: Sensitivity = None,
    search: Annotated[Literal["grid", "optuna"], typer.Option(help="How to search for the rule.")] = "grid",
    configuration: Annotated[
        Literal["boost", "discount", "both"], typer.Option(help="What the rule does.")
    ] = "both",
    maximise: Maximise = "paper-f1",
    rule: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(
            metavar="ABOVE BELOW BOOST DISCOUNT", help="The rule's parameters, instead of a search."
        ),
    ] = None,
    trials: Annotated[int, typer.Option(help="Optuna's trials.")] = 200,
    clear_normals: Annotated[
        float | None,
        typer.Option(metavar="SENSITIVITY", help="Fit triage that keeps this sensitivity, as 0.99."),
    ] = None,
    seed: Seed = 0,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Tune a reasoner for any detector's scores."""
    reasoner = hilum.fit(
        scores,
        truth,
        graph=graph,
        history=history,
        method=method,
        objective=objective,
        sensitivity=sensitivity,
        search=search,
        configuration=configuration,
        maximise=maximise,
        rule=hilum.Rule(*rule) if rule else None,
        trials=trials,
        clear_normals=clear_normals,
        seed=seed,
        vocabulary=vocabulary,
        output=output,
    )
    if as_json:
        print(output.read_text("utf-8"), end="")
    else:
        _print_fit(reasoner)
        say(f"Wrote {output}.")


def _print_fit(reasoner: "Reasoner") -> None:
    record, baseline, persistence = reasoner.record, reasoner.baseline, reasoner.persistence
    say(
        f"Method {reasoner.method}, fitted on {record['studies']:,} studies of {record['patients']:,} patients."
    )
    columns: dict[str, Any] = {"finding": reasoner.findings, "raw threshold": baseline.raw_thresholds}
    columns |= {"threshold": reasoner.thresholds} | (
        {"if had before": persistence.thresholds} if persistence else {}
    )
    columns[""] = ["" if fitted else "not fitted" for fitted in baseline.fitted]
    print_table(list(columns), zip(*columns.values(), strict=True))
    if reasoner.method == "evidence":
        parts = {
            "other findings": reasoner.relations,
            "age, sex and view": reasoner.context,
            "history": persistence,
        }
        on = "; ".join(name for name, part in parts.items() if part)
        say(
            f"Switched on: {on}."
            if on
            else "No evidence beat thresholds alone in cross-validation, so none is on."
        )
        if values := record.get("cross_validation"):
            told = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in values.items())
            say(f"Objective {record['objective']} in the cross-validation that chose this: {told}.")
    if (rule := reasoner.rule) and (found := record.get("search")):
        say(f"Boost by {rule.boost:g} above a weight of {rule.boost_above:g}.")
        say(f"Discount by {rule.discount:g} below a weight of {rule.discount_below:g}.")
        value, control = found["value"], found["thresholds_alone"]
        say(f"{found['measure']} on these studies: {value:.4f}, and {control:.4f} without the rule.")
        if found["by"] == "optuna":
            best, gap = found["best_on_grid"], max(found["best_on_grid"] - value, 0)
            say(
                f"Optuna's {found['trials']} trials came within {gap:.4f} of the grid's exact best, {best:.4f}."
            )
    if (triage := reasoner.triage) and (found := record["triage"]):
        say(
            f"Triage: {found['share_of_normals']:.1%} of studies without a finding were {triage.verdict} on held-out "
            f"patients, and at most {found['missed']:,} of {found['abnormal']:,} abnormal ones; sensitivity is "
            f"at least {found['assured']:.4f} with 95% confidence."
        )


@app.command()
def adjust(
    scores: Scores,
    reasoner: ReasonerFile = None,
    history: History = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Apply a reasoner to a table of scores."""
    table = hilum.adjust(scores, reasoner, history=history, vocabulary=vocabulary, output=output)
    if as_json:
        show_frame(table, as_json=True, output=None)
    elif not output:
        _print_calls(table)
    if len(failed := table.select("id", "error").drop_nulls()):
        causes = (f"{study}: {cause}" for study, cause in failed.iter_rows())
        finish([f"{len(failed):,} of {len(table):,} studies were not assessed in full: {listed(causes, 3)}"])


def _print_calls(table: "pl.DataFrame") -> None:
    findings = [column.removesuffix(".called") for column in table.columns if column.endswith(".called")]
    rows = []
    for row in table.head(MOST_SHOWN).iter_rows(named=True):
        called = sorted((f for f in findings if row[f"{f}.called"]), key=lambda f: -row[f])
        told = [f"{f} {row[f]:.2f}" for f in called] + [f"({row['error']})"] * bool(row["error"])
        rows.append((row["id"], row["triage"], ", ".join(told) or "none"))
    print_table(("id", "triage", "called"), rows)
    if len(table) > MOST_SHOWN:
        say(f"and {len(table) - MOST_SHOWN:,} more; -o FILE writes them all")


@app.command()
def explain(
    scores: Scores,
    reasoner: ReasonerFile = None,
    study: Annotated[str | None, typer.Option("--id", help="The study.")] = None,
    finding: Annotated[str | None, typer.Option(help="Only this finding.")] = None,
    history: History = None,
    without: Annotated[
        list[str] | None,
        typer.Option(help="Switch evidence off: history, history:1, age, finding:ID, ... Repeatable."),
    ] = None,
    chart: Annotated[Path | None, typer.Option(help="Draw a waterfall chart: .png, .svg or .pdf.")] = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Show one study's findings step by step, and what would have changed each call."""
    explanation = hilum.explain(
        scores,
        reasoner,
        id=study,
        finding=finding,
        history=history,
        without=without or (),
        vocabulary=vocabulary,
        chart=chart,
    )
    if as_json:
        print_json(explanation.to_dict())
    else:
        print_explanation(explanation)
    if explanation.error:
        finish([f"{explanation.id}: {explanation.error}"])


@app.command()
def evaluate(
    scores: Scores,
    truth: Truth,
    graph: GraphFile = None,
    history: History = None,
    objective: Goal = None,
    sensitivity: Sensitivity = None,
    maximise: Maximise = "paper-f1",
    folds: Annotated[int, typer.Option(help="Folds by patient.")] = 5,
    resamples: Annotated[int, typer.Option(help="Resamples of the patients, for the intervals.")] = 200,
    seed: Seed = 0,
    report: Annotated[
        Path | None, typer.Option("--report", "--html", help="Write a self-contained HTML report with plots.")
    ] = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Compare every method with the controls, cross-validated by patient."""
    result = hilum.evaluate(
        scores,
        truth,
        graph=graph,
        history=history,
        objective=objective,
        sensitivity=sensitivity,
        maximise=maximise,
        folds=folds,
        resamples=resamples,
        seed=seed,
        vocabulary=vocabulary,
        output=output,
        report=report,
    )
    if as_json:
        print_json(result.to_dict())
        return
    say(result.caption)
    for header, rows in result.text_tables():
        say()
        print_table(header, rows)
