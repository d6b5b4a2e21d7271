"""The `hilum` command. A command parses, makes one call of the Python API, and prints."""

import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import hilum
from hilum.api.cli import classifying, graph, labelling, ontology, reading, reasoning, serving, training
from hilum.api.cli.terminal import Notices, warn
from hilum.core.errors import HilumError, logger
from hilum.core.progress import showing_progress


class Commands(TyperGroup):
    """Shows notices and progress on standard error, and turns Hilum's errors into a message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        handler, level = Notices(), logger.level
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        try:
            with showing_progress():
                return super().invoke(ctx)
        except HilumError as error:
            warn(f"error: {error}")
            raise typer.Exit(error.exit_status) from error
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(reading.app)
app.add_typer(labelling.app)
app.add_typer(classifying.app)
app.add_typer(graph.app)
app.add_typer(reasoning.app)
app.add_typer(ontology.app)
app.add_typer(serving.app)
app.add_typer(training.app)


def _version(asked: bool) -> None:
    if asked:
        print(f"hilum {hilum.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Read chest X-rays with any detector, correct the scores with a knowledge graph, and explain each
    correction. Research software, not a medical device."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="hilum")
