from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    from hilum.api.cli import app

    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
