import os
import subprocess
import sys
import zipfile

from tests.support.hosted import DOCUMENT
from tests.support.needs import ROOT
from tests.support.provider import Reply, ScriptedProvider


def test_a_wheel_built_from_the_source_archive_does_the_main_job_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = archive.namelist()
    assert sum(name.startswith("baton_ls/prompts/") for name in names) == len(list(ROOT.glob("prompts/*.md")))
    assert sum("/licenses/" in name for name in names) == 3  # Baton's, the vocabulary's and the font's

    program = "import sys, baton_ls.cli.main as cli; print(cli.__file__, file=sys.stderr); cli.main()"
    with ScriptedProvider() as provider:
        provider.script(Reply(DOCUMENT))
        done = subprocess.run(
            [sys.executable, "-c", program, "handoff", ROOT / "examples/session.jsonl"],
            cwd=tmp_path / "site",
            env=os.environ | provider.env(),
            capture_output=True,
            text=True,
            check=True,
        )
    assert done.stderr.startswith(str(tmp_path / "site"))
    assert "Skip the first row" in done.stdout
