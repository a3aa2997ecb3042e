"""Each source against a plain list."""

import gc
import os
from pathlib import Path

import numpy as np
import pytest

from halfseen.data import cluster as cluster_module
from halfseen.data import patterns
from halfseen.data.cluster import Cluster
from halfseen.data.disk import Disk
from halfseen.data.origins import Origins
from halfseen.data.sources import Memory
from halfseen.errors import InputError

BLOCKS = [np.arange(3.0) + 10 * block for block in range(11)]


@pytest.fixture(params=["memory", "disk", "dask"])
def source(request):
    if request.param == "dask":
        return Cluster.of(request.getfixturevalue("cluster"), BLOCKS, 2, np.array)
    return Memory(BLOCKS, 2) if request.param == "memory" else Disk.of(BLOCKS, 2)


def listed(source):
    return list(source.gather(np.ndarray.tolist))


def test_map_gather_and_sum(source, monkeypatch):
    monkeypatch.setattr(cluster_module, "_BRANCHES", 2)
    assert len(source) == len(BLOCKS)
    assert listed(source.map(np.negative)) == [(-block).tolist() for block in BLOCKS]
    assert source.sum(np.ndarray.tolist) == np.concatenate(BLOCKS).tolist()


def test_blocks_may_multiply_or_vanish(source):
    expanded = source.expand(lambda block: [block[:0], block[1:]] if block[0] > 45 else [])
    assert listed(expanded) == [part for block in BLOCKS[5:] for part in ([], block[1:].tolist())]
    assert len(expanded) == 12
    assert expanded.sum(len) == 12


def test_regroup(source):
    assert listed(source.regroup(list, np.array)) == np.transpose(BLOCKS).tolist()


def test_the_first_error_is_raised_with_its_file(source):
    def refuse(block):
        if block[0] >= 50:
            raise InputError(f"Row {100 * int(block[0]):,}, column 'a': wrong.")

    located = source.located(Origins(("a.csv", "empty.csv", "b.csv"), (0, 3000, 3000))).map(np.abs)
    with pytest.raises(InputError, match=r"^b\.csv: Row 2,000, column 'a': wrong\.$"):
        located.map(refuse)


def test_arrays_suit_the_compiled_kernels(source):
    assert all(source.gather(lambda block: block.flags.aligned and block.flags.writeable))


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="asks Linux what is mapped")
def test_a_disk_file_has_no_name_and_goes_with_its_source(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    source = Disk.of(BLOCKS)
    assert str(tmp_path) in Path("/proc/self/maps").read_text()
    assert not os.listdir(tmp_path)  # noqa: PTH208
    del source
    gc.collect()
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("most", [5, 4])
def test_patterns_are_pooled_only_while_they_are_few(monkeypatch, most):
    monkeypatch.setattr(patterns, "_MOST_POOLED", most)
    blocks = Disk.of((np.array([[i % 5, 0]], np.int8), np.array([1.0, 2.0])) for i in range(20))
    together = patterns.pooled(blocks, tuple, 40, 1000)
    found = together and dict(zip(together[0][0][0].tolist(), together[0][1].tolist(), strict=True))
    assert found == ({0: 44, 1: 4, 2: 4, 3: 4, 4: 4} if most == 5 else None)
