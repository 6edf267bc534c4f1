"""Things from outside the repository. Without one a test skips, and in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"
TOOLS = ROOT / ".tools"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def corpus(relative=""):
    if not CORPUS.is_dir():
        missing(f"the corpus of real sessions ({CORPUS})")
    return CORPUS / relative


def program(name):
    """From .tools/<anything>/bin, where `make test` installs programs, or else from PATH."""
    path = os.pathsep.join([*map(str, sorted(TOOLS.glob("*/bin"))), os.environ["PATH"]])
    return shutil.which(name, path=path) or missing(name)
