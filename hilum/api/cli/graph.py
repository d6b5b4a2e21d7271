"""`hilum learn`, `related` and `query`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.api.cli.terminal import (
    Columns,
    EngineName,
    GraphFile,
    Json,
    LanguageCode,
    Output,
    Vocabulary,
    Workers,
    finish,
    print_table,
    say,
    show_rows,
)

app = typer.Typer()

MOST_SHOWN = 12


@app.command()
def learn(
    inputs: Annotated[list[Path], typer.Argument(help="Reports, label tables or graphs.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The graph to write, ending in .ttl.")],
    corpus: Annotated[str | None, typer.Option(help="Count all inputs as one corpus of this name.")] = None,
    source: Annotated[str | None, typer.Option(help="Where the studies came from, for the record.")] = None,
    columns: Columns = None,
    language: LanguageCode = None,
    vocabulary: Vocabulary = None,
    engine: EngineName = "local",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Count reports or label tables into a knowledge graph, or merge graphs."""
    errors: list[str] = []
    graph = hilum.learn(
        inputs,
        output,
        corpus=corpus,
        source=source,
        columns=columns or (),
        language=language,
        vocabulary=vocabulary,
        engine=engine,
        workers=workers,
        failed=errors.append,
    )
    show_rows([counted.summary() for counted in graph.corpora], as_json=as_json, output=None)
    finish(errors)


@app.command()
def related(
    finding: Annotated[str, typer.Argument(help="A finding's id, name or synonym.")],
    graph: GraphFile = None,
    corpus: Annotated[str | None, typer.Option(help="Only this corpus.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print rare pairs too.")] = False,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Show a finding's relations, with counts and weights."""
    relations = hilum.related(finding, graph, corpus=corpus)
    if as_json or output:
        show_rows([relation.to_dict() for relation in relations], as_json=as_json, output=output)
        return
    seen: Counter[tuple[str | None, str]] = Counter()
    rows = []
    for r in relations:
        seen[r.corpus, r.relation] += 1
        if everything or seen[r.corpus, r.relation] <= MOST_SHOWN:
            interval = None if r.lift_low is None else f"{r.lift_low:.2f} to {r.lift_high:.2f}"
            rows.append(
                (r.relation, r.finding, r.corpus, r.count, r.of, r.weight, r.probability, r.lift, interval)
            )
    say(relations[0].subject if relations else finding)
    print_table(
        ("relation", "finding", "corpus", "count", "of", "weight", "probability", "lift", "95% interval"),
        rows,
    )
    if len(rows) < len(relations):
        say(f"and {len(relations) - len(rows)} more, which --all prints")


@app.command()
def query(
    sparql: Annotated[
        str, typer.Argument(help="The query. The prefixes h:, g:, rdfs:, owl: and skos: are known.")
    ],
    graph: GraphFile = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Answer a read-only SPARQL query."""
    show_rows(hilum.query(sparql, graph), as_json=as_json, output=output)
