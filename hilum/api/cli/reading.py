"""`hilum read`, `demo` and `detectors`."""

import dataclasses
import json
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.api.cli.terminal import (
    EngineName,
    Guard,
    History,
    Json,
    Output,
    ReasonerFile,
    Vocabulary,
    finish,
    json_list,
    print_json,
    print_table,
    say,
    warn,
)

app = typer.Typer()
detectors_app = typer.Typer()
app.add_typer(detectors_app, name="detectors")

SPEC = "A registered name, module:object, file.py:object, a folder from `hilum train`, or an ONNX file."
Detectors = Annotated[
    list[str] | None, typer.Option("--detector", metavar="SPEC", help=f"{SPEC} Repeatable. Default: pyramid.")
]


@app.command()
def read(
    paths: Annotated[list[Path], typer.Argument(help="DICOM, PNG or JPEG files, or folders of them.")],
    detector: Detectors = None,
    reasoner: ReasonerFile = None,
    history: History = None,
    studies: Annotated[
        Path | None, typer.Option(help="A table of id, patient, date or order, age, sex and view.")
    ] = None,
    heatmaps: Annotated[Path | None, typer.Option(help="A folder for an overlay of each call.")] = None,
    sr: Annotated[
        Path | None, typer.Option(help="A folder for a DICOM Structured Report of each study.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Also explain the findings that are not called.")
    ] = False,
    guard: Guard = True,
    vocabulary: Vocabulary = None,
    engine: EngineName = "local",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Images at once. Default: one for each core.")
    ] = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Read chest X-rays and explain the findings. With -o, a run that was cut short resumes."""
    from hilum.api.cli.explanation import print_explanation

    # pydicom quotes each header value that breaks the standard, which is no news and may name a patient.
    warnings.filterwarnings("ignore", module=r"pydicom\.")
    with redirect_stdout(sys.stderr):  # What a detector prints must not end up in the JSON.
        readings = hilum.read(
            paths,
            detector=detector,
            reasoner=reasoner,
            history=history,
            studies=studies,
            output=output,
            heatmaps=heatmaps,
            sr=sr,
            vocabulary=vocabulary or (),
            guard=guard,
            engine=engine,
            workers=workers,
        )
    if as_json:
        with json_list() as extend:
            extend(json.dumps(study.to_dict(), allow_nan=False) for study in readings)
    elif not output:
        for study in readings:
            if not study.error:
                print_explanation(study, brief=not every)
                say()
    if output:
        warn(f"wrote {len(readings):,} rows to {output}, {len(readings.failed):,} with an error")
    finish([f"{study_id}: {cause}" for study_id, cause in readings.failed.items()])


@app.command()
def demo(as_json: Json = False) -> None:
    """Read a bundled picture, with an earlier report and the paper's rule, and explain each step."""
    from hilum.api.cli.explanation import print_explanation

    shown = hilum.demo()
    if as_json:
        warn(f"notice: {shown.about}")
        print_json([shown.reading.explanation.to_dict()])
        return
    say(f"{shown.about}\nResearch software, not for diagnosis.\n")
    say(f'Report of {shown.earlier_date}: "{shown.earlier_report}"')
    say(
        f"The paper's rule is on: a called finding adds {shown.rule.boost} to each finding whose weight "
        f"with it is above {shown.rule.boost_above}.\n"
    )
    print_explanation(shown.reading.explanation, brief=True)
    say("\nNext: hilum read YOUR_IMAGES")


@detectors_app.callback(invoke_without_command=True)
def detectors(context: typer.Context, as_json: Json = False) -> None:
    """List the registered detectors, or check one."""
    if context.invoked_subcommand:
        return
    found = hilum.detectors()
    if as_json:
        print_json([dataclasses.asdict(entry) for entry in found])
        return
    rows = [(e.name, e.package, e.object, "default" if e.default else "") for e in found]
    print_table(("name", "package", "object", ""), rows)
    say(f"\n--detector takes: {SPEC}")


@detectors_app.command()
def check(
    spec: Annotated[str, typer.Argument(help=SPEC)], vocabulary: Vocabulary = None, as_json: Json = False
) -> None:
    """Test a detector against the protocol."""
    with redirect_stdout(sys.stderr):
        checks = hilum.check_detector(spec, vocabulary=vocabulary or ())
    if as_json:
        print_json([dataclasses.asdict(each) for each in checks])
    else:
        for each in checks:
            say(f"FAIL  {each.promise}: {each.problem}" if each.problem else f"ok    {each.promise}")
    raise typer.Exit(1 if any(each.problem for each in checks) else 0)
