"""`hilum serve`."""

from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.api.cli.reading import Detectors
from hilum.api.cli.terminal import GraphFile, Guard, ReasonerFile, Vocabulary, warn

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="HILUM_TOKEN", help="A secret that callers must send. Needed beyond loopback."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A further name that the service is reached by. Repeatable.")
    ] = None,
    detector: Detectors = None,
    reasoner: ReasonerFile = None,
    graph: GraphFile = None,
    vocabulary: Vocabulary = None,
    classifier: Annotated[Path | None, typer.Option(help="A model from `hilum classify train`.")] = None,
    guard: Guard = True,
    workers: Annotated[int, typer.Option(min=1, help="Images at once, each with its own detectors.")] = 1,
) -> None:
    """Start the web page and the HTTP API."""
    hilum.serve(
        host=host,
        port=port,
        token=token,
        allowed_hosts=allow_host or (),
        detector=detector or (),
        reasoner=reasoner,
        graph=graph,
        vocabulary=vocabulary or (),
        classifier=classifier,
        guard=guard,
        workers=workers,
        ready=lambda address: warn(f"Hilum is at {address}, and its API at {address}/docs. Ctrl+C stops it."),
    )
