import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from halfseen.cli import app

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_DATA = Path(os.environ["HALFSEEN_DATA"]).resolve() if os.environ.get("HALFSEEN_DATA") else None


@pytest.fixture(scope="session")
def shared_data():
    if _DATA is None:
        pytest.skip("HALFSEEN_DATA is not set")
    return _DATA


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, code=0):
        capfd.readouterr()
        outcome = Outcome(app.run([str(argument) for argument in arguments]), *capfd.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run_command


@pytest.fixture
def scripts_on_path(monkeypatch):
    """`halfseen` and `python` in a shell are those of this environment."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
