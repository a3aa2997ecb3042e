"""The pass over the rows of a latent class model.

Several items share one packed code, so one table look-up serves them all. Tables hold logs, so that nothing
underflows. Eight (run, class) pairs lie on the lanes while answers are looked up and counted, and eight rows
while posteriors are normalised; so no lane is idle for want of classes, and none is summed with another.

A run's parameters, and its counts, are the shares and then classes × cells, a cell being an item's category.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.arrays import Floats, Ints
from halfseen.compiled import lanes
from halfseen.compiled.jit import exact_kernel, inlined
from halfseen.compiled.lanes import WIDTH, load, splat, store

_TILE = 128  # rows worked on at a time
_LINE = _TILE + WIDTH  # not a power of two, which would crowd the lines into few cache sets

NOTHING = np.empty((0, 0))
"""Stands for an array that `sweep` is not to read or fill."""


class Packing(NamedTuple):
    """Consecutive items in groups. A group's code has a digit for each item: 0 for blank, else category + 1."""

    first_cells: Ints
    """Of each item, and one past the last."""
    first_items: Ints
    """Of each group, and one past the last."""
    first_entries: Ints
    """Of each group's table, and one past the last."""


@exact_kernel
def pack(codes: Ints, packing: Packing) -> Ints:
    """From items × rows to groups × rows."""
    packed = np.zeros((len(packing.first_items) - 1, codes.shape[1]), np.uint16)
    for group in range(len(packed)):
        place = 1
        for item in range(packing.first_items[group], packing.first_items[group + 1]):
            for row in range(codes.shape[1]):
                packed[group, row] += np.uint16((codes[item, row] + 1) * place)
            place *= packing.first_cells[item + 1] - packing.first_cells[item] + 1
    return packed


@exact_kernel
def sweep(
    params: Floats,
    n_classes: int,
    packing: Packing,
    codes: Ints,
    weights: Floats,
    row_logs: Floats,
    counts: Floats,
    posteriors: Floats,
    row_scores: Floats,
) -> Floats:
    """Each run's log-likelihood, and whichever of the last three arrays are not NOTHING.

    `codes` is (rows / 8) × groups × 8. `weights` is 1 × rows or runs × rows. `row_logs`, if given, is added to
    the log shares: classes × rows, or (runs × classes) × rows. `counts` is shaped like `params`, `posteriors`
    is (runs × classes) × rows, and `row_scores` is runs × rows. An impossible row has posteriors of 0.
    """
    n_runs, n_rows = len(params), len(codes) * WIDTH
    together = min(n_runs, WIDTH // math.gcd(WIDTH, n_classes))  # the fewest runs that fill their vectors
    table_size = packing.first_entries[-1] * WIDTH
    most_vectors = -(-together * n_classes // WIDTH)
    logs = lanes.aligned_zeros(most_vectors * table_size)
    sums = lanes.aligned_zeros(most_vectors * table_size if counts.size else 0)
    tile = lanes.aligned_zeros(most_vectors * WIDTH * _LINE)
    cells = lanes.aligned_zeros((packing.first_cells[-1] + 1) * WIDTH)
    log_likelihood = np.zeros(n_runs)
    for first_run in range(0, n_runs, together):
        stop_run = min(first_run + together, n_runs)
        first_lane, stop_lane = first_run * n_classes, stop_run * n_classes
        n_vectors = -(-(stop_lane - first_lane) // WIDTH)
        for vector in range(n_vectors):
            _exchange(params, n_classes, first_lane + vector * WIDTH, stop_lane, cells, False)
            _build_tables(cells, packing, logs[vector * table_size :])
        for first_row in range(0, n_rows, _TILE):
            tile_codes = codes[first_row // WIDTH : (first_row + _TILE) // WIDTH]
            for vector in range(n_vectors):
                _look_up(
                    logs[vector * table_size :],
                    packing.first_entries,
                    tile_codes,
                    tile[vector * WIDTH * _LINE :],
                )
            for run in range(first_run, stop_run):
                lines = tile[(run - first_run) * n_classes * _LINE :]
                log_likelihood[run] += _normalize(
                    lines,
                    run,
                    n_classes,
                    first_row,
                    len(tile_codes),
                    weights,
                    row_logs,
                    posteriors,
                    row_scores,
                )
            for vector in range(n_vectors if counts.size else 0):
                _count(
                    sums[vector * table_size :],
                    packing.first_entries,
                    tile_codes,
                    tile[vector * WIDTH * _LINE :],
                )
        for vector in range(n_vectors if counts.size else 0):
            _empty_tables(sums[vector * table_size :], packing, cells)
            _exchange(counts, n_classes, first_lane + vector * WIDTH, stop_lane, cells, True)
    return log_likelihood


@inlined
def _exchange(
    runs: Floats, n_classes: int, first_lane: int, stop_lane: int, cells: Floats, back: bool
) -> None:
    """Copy eight classes from the runs' layout onto lanes, or back. The share comes after the cells."""
    n_cells = np.uint64(len(cells) // WIDTH - 1)
    for lane in range(np.uint64(min(WIDTH, stop_lane - first_lane))):
        run, k = divmod(first_lane + np.int64(lane), n_classes)
        own = runs[run, n_classes + k * np.int64(n_cells) :]
        if back:
            runs[run, k] = cells[n_cells * np.uint64(WIDTH) + lane]
            for cell in range(n_cells):
                own[cell] = cells[cell * np.uint64(WIDTH) + lane]
        else:
            cells[n_cells * np.uint64(WIDTH) + lane] = runs[run, k]
            for cell in range(n_cells):
                cells[cell * np.uint64(WIDTH) + lane] = own[cell]


@inlined
def _build_tables(cells: Floats, packing: Packing, logs: Floats) -> None:
    """For each group, the log probability of every code. The first group's includes the share."""
    store(logs, 0, lanes.log(load(cells, len(cells) - WIDTH)))
    for group in range(len(packing.first_items) - 1):
        first = filled = packing.first_entries[group] * WIDTH
        filled += WIDTH
        for item in range(packing.first_items[group], packing.first_items[group + 1]):
            if_blank = filled
            for cell in range(packing.first_cells[item], packing.first_cells[item + 1]):
                log_probability = lanes.log(load(cells, cell * WIDTH))
                for entry in range(first, if_blank, WIDTH):
                    store(logs, filled, load(logs, entry) + log_probability)
                    filled += WIDTH


@inlined
def _empty_tables(sums: Floats, packing: Packing, cells: Floats) -> None:
    """Add up the counts of the codes into those of the cells, leaving zeros. The reverse of `_build_tables`."""
    for group in range(len(packing.first_items) - 1):
        first, size = packing.first_entries[group] * WIDTH, packing.first_entries[group + 1] * WIDTH
        size -= first
        for item in range(packing.first_items[group + 1] - 1, packing.first_items[group] - 1, -1):
            size = np.int64(
                np.uint32(size) // np.uint32(packing.first_cells[item + 1] - packing.first_cells[item] + 1)
            )
            taken = first + size
            for cell in range(packing.first_cells[item], packing.first_cells[item + 1]):
                total = splat(0.0)
                for entry in range(first, first + size, WIDTH):
                    count = load(sums, taken)
                    total += count
                    store(sums, entry, load(sums, entry) + count)
                    store(sums, taken, splat(0.0))
                    taken += WIDTH
                store(cells, cell * WIDTH, total)
        store(cells, len(cells) - WIDTH, load(sums, first))
        store(sums, first, splat(0.0))


@inlined
def _look_up(logs: Floats, first_entries: Ints, codes: Ints, lines: Floats) -> None:
    """Fill eight lines, a class each, with the rows' joint log probabilities."""
    for octet in range(len(codes)):
        rows = lanes.zero_square()
        for group in range(codes.shape[1]):
            rows = lanes.add_entries(
                rows, logs, first_entries[group], codes, (octet * codes.shape[1] + group) * WIDTH
            )
        lanes.store_square(lanes.transpose(rows), lines, octet * WIDTH, _LINE)


@inlined
def _count(sums: Floats, first_entries: Ints, codes: Ints, lines: Floats) -> None:
    """Add the rows' weighted posteriors to the entries of their codes."""
    for octet in range(len(codes)):
        rows = lanes.transpose(lanes.load_square(lines, octet * WIDTH, _LINE))
        for group in range(codes.shape[1]):
            lanes.add_to_entries(
                rows, sums, first_entries[group], codes, (octet * codes.shape[1] + group) * WIDTH
            )


@inlined
def _normalize(
    lines: Floats,
    run: int,
    n_classes: int,
    first_row: int,
    n_octets: int,
    weights: Floats,
    row_logs: Floats,
    posteriors: Floats,
    row_scores: Floats,
) -> float:
    """Turn one run's lines into weighted posteriors, and give the weighted log-likelihood of these rows."""
    n_rows, stop = weights.shape[1], n_classes * _LINE
    weights_at = (run if len(weights) > 1 else 0) * n_rows + first_row
    logs_at = (run * n_classes if len(row_logs) > n_classes else 0) * n_rows + first_row
    zero = log_likelihood = splat(0.0)
    for row in range(0, n_octets * WIDTH, WIDTH):
        for k in range(n_classes if row_logs.size else 0):
            store(
                lines,
                k * _LINE + row,
                load(lines, k * _LINE + row) + load(row_logs, logs_at + k * n_rows + row),
            )
        peak = splat(-np.inf)
        for at in range(row, stop, _LINE):
            peak = lanes.maximum(peak, load(lines, at))
        total = zero
        for at in range(row, stop, _LINE):
            share = lanes.exp(load(lines, at) - peak)
            store(lines, at, share)
            total += share
        score, weight = peak + lanes.log(total), load(weights, weights_at + row)
        log_likelihood += lanes.if_greater(weight, zero, weight * score, zero)
        scale = lanes.if_greater(total, zero, splat(1.0) / total, zero)
        if row_scores.size:
            store(row_scores, run * n_rows + first_row + row, score)
        for k in range(n_classes if posteriors.size else 0):
            store(
                posteriors,
                (run * n_classes + k) * n_rows + first_row + row,
                load(lines, k * _LINE + row) * scale,
            )
        scale *= weight
        for at in range(row, stop, _LINE):
            store(lines, at, load(lines, at) * scale)
    return float(lanes.total(log_likelihood))
