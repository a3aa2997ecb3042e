import subprocess
import sys
from pathlib import Path

import pytest

from halfseen.cli.course import accuracy, classify, run_script

ROOT = Path(__file__).parents[2]
EXPECTED = [
    *(f"{name}.iterations10" for name in ("bio", "nlp", "overlap", "semisup_cor0.8")),
    *("overlap.iterations1", "overlap.iterations2", "tasks.latent5"),
    *(
        f"{name}.{mode}"
        for name in ("multitask_n2", "new_multitask_n3", "tasks")
        for mode in ("independent", "joint", "latent3")
    ),
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def script(command, line):
    return run_script(command, line.split())


def predictions(train, test, flags=""):
    for name, data in (("train", train), ("test", test)):
        Path(name).write_text(data if isinstance(data, str) else data.read_text())
    assert script(classify, f"--mode train --algorithm nb --model-file m --data train {flags}") == 0
    assert script(classify, "--mode test --model-file m --data test --predictions-file p") == 0
    return Path("p").read_text()


@pytest.mark.parametrize("expected", EXPECTED)
def test_reproduces_the_expected_files(shared_data, expected, capfd):
    folder, (name, setting) = shared_data / "course", expected.rsplit(".", 1)
    if setting.startswith("iterations"):
        flags = f"--training-iterations {setting.removeprefix('iterations')}"
    elif setting.startswith("latent"):
        flags = f"--independent-mode latent --latent-states {setting[-1]}"
    else:
        flags = f"--independent-mode {setting}"
    found = predictions(folder / f"{name}.train", folder / f"{name}.dev", flags)
    assert found.splitlines() == (folder / "expected" / expected).read_text().splitlines()
    assert capfd.readouterr() == ("", "")


def test_ties_go_to_the_lower_class():
    train = "1 1:1 3:1\n0 2:1 3:1\n"
    assert predictions(train, "1 1:1 2:1\n1 3:1\n1\n0 1:1\n") == "0\n0\n0\n1\n"


def test_both_classes_take_part_though_one_has_no_label():
    assert predictions("1 1:1\n-1 2:1\n-1 1:1\n", "0 2:1\n0 1:1\n") == "0\n1\n"


def test_signed_labels_are_two_classes():
    assert predictions("+1 1:1\n-1 2:1\n", "+1 2:1\n+1 1:1\n") == "-1\n+1\n"


def test_higher_indices_are_ignored_and_values_are_binary():
    assert predictions("0 1:5\n1 2:0.1 1:0\n", "0 2:9 70:1 0:1\n0 1:0.2 2:-3\n") == "1\n0\n"


def test_the_lowest_unseen_combination_stands_for_the_rest():
    train = "00 1:1 9:0\n" * 5 + "11 2:1\n" * 5
    assert (
        predictions(train, "00 3:1 4:1 5:1 6:1 7:1 8:1\n00 2:1\n", "--independent-mode joint") == "01\n11\n"
    )


def test_another_mode_at_test_time_is_an_error(capfd):
    predictions("01 1:1\n10 2:1\n", "01 1:1\n", "--independent-mode joint")
    line = "--mode test --model-file m --data test --predictions-file q --independent-mode"
    assert script(classify, f"{line} latent") == 2
    assert "joint mode" in capfd.readouterr().err and not Path("q").exists()
    assert script(classify, f"{line} joint") == 0


def test_accuracy_skips_unlabelled_rows_and_counts_single_labels(capfd):
    Path("d").write_text("011 1:1\n-1 1:1\n100 2:1\n")
    Path("p").write_text("011\n000\n101\n")
    assert script(accuracy, "d p") == 0
    assert (
        capfd.readouterr().out
        == "Accuracy: 0.500000 (1/2)\nMultitask Accuracy across tasks: 0.833333 (5/6)\n"
    )
    Path("p").write_text("011\n")
    assert script(accuracy, "d p") == 2


def test_the_scripts_run_from_the_root():
    Path("d").write_text("0 1:1\n1 2:1\n-1 2:1\n")
    lines = [
        "classify.py --mode train --algorithm nb --model-file m --data d",
        "classify.py --mode test --algorithm nb --model-file m --data d --predictions-file p",
        "compute_accuracy.py d p",
    ]
    printed = [
        subprocess.run([sys.executable, ROOT / name, *rest], capture_output=True, text=True, check=True)
        for name, *rest in map(str.split, lines)
    ]
    assert [done.stdout + done.stderr for done in printed] == ["", "", "Accuracy: 1.000000 (2/2)\n"]
