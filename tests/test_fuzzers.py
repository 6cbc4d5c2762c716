"""The first cases of each fuzzer. `make fuzz` runs more, under the sanitizers."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "cases", "outcomes"),
    [
        ("loader", 300, ["refused", "predicted"]),
        ("cells", 60, ["refused", "read"]),
        ("workbook", 12, ["spoiled and refused", "written"]),
    ],
)
def test_fuzzing_finds_nothing(name, cases, outcomes):
    command = [sys.executable, Path(__file__).parent / "fuzz" / f"{name}.py", "--cases", str(cases)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(kind in result.stdout for kind in (f"{cases} cases", *outcomes))
