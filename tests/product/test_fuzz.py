import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_spoiled_files_give_a_result_or_an_input_error():
    command = [sys.executable, "-m", "tests.product.fuzz", "25"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (done.returncode, done.stdout) == (0, ""), done.stderr[-2000:]
    assert done.stderr.count("\n") > 500
