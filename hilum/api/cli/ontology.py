"""`hilum ontology`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.api.cli.terminal import Json, Vocabulary, print_json, print_table, say, warn

app = typer.Typer(name="ontology", help="List, check or export the findings.", no_args_is_help=True)


@app.command("list")
def list_findings(vocabulary: Vocabulary = None, as_json: Json = False) -> None:
    """List the findings with their parents, category and codes."""
    findings = hilum.load_ontology(*vocabulary or []).values()
    if as_json:
        print_json([finding.to_dict() for finding in findings])
        return
    print_table(
        ("id", "name", "is a", "category", "critical", "SNOMED CT", "RadLex"),
        (
            (f.id, f.name, ", ".join(f.parents), f.category, "yes" * f.critical, f.snomed, f.radlex)
            for f in findings
        ),
    )


@app.command()
def check(
    extensions: Annotated[
        list[Path] | None, typer.Argument(help="Your extensions, as OWL or tables.")
    ] = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Run an OWL reasoner over the ontology. Needs the extra `owl`, and Java."""
    result = hilum.check_ontology(*extensions or [], *vocabulary or [])
    if as_json:
        print_json({"consistent": result.consistent, **asdict(result)})
    elif result.consistent:
        say(f"The ontology is consistent: {result.findings} findings.")
    elif result.contradictory:
        warn("The ontology is inconsistent: its statements contradict each other.")
    else:
        warn(f"The ontology is inconsistent: no study could show {', '.join(result.unsatisfiable)}.")
    raise typer.Exit(not result.consistent)


@app.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="A .ttl or .owl file.")],
    vocabulary: Vocabulary = None,
) -> None:
    """Write findings, terms and extensions as one file, for Protégé."""
    hilum.export_ontology(output, *vocabulary or [])
