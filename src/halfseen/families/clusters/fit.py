"""A table in, fitted clusters out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.arrays import Ints
from halfseen.data.items import Selection
from halfseen.data.table import Piece, Table
from halfseen.errors import InputError, check_number, counted, note
from halfseen.families.clusters import means, quality, search
from halfseen.families.clusters.kernels import Cells
from halfseen.families.clusters.result import ClusterFit, Plan, Step, note_unanswered
from halfseen.families.clusters.rows import Rows
from halfseen.families.clusters.space import Space, totals

_MOST_RECORDED_ROWS = 1000
_MOST_SORTED_ROWS = 1000  # ties are common in small tables, and the order of the rows should not settle them
_REORDERINGS = 5

Centres = NDArray[Any]
"""The medoids' rows in the table, or the means as clusters × quantities."""


@dataclass(frozen=True)
class _Found:
    trail: list[Centres]
    """At the start and after each iteration."""
    n_iter: int
    converged: bool
    searched: Space


def fit_clusters(
    table: Table, selection: Selection, plan: Plan, numeric: Sequence[str] = (), may_be_fewer: bool = False
) -> ClusterFit:
    """`may_be_fewer` lets the number of clusters give way where equal rows leave too few for it."""
    rng, is_means = np.random.default_rng(plan.seed), plan.is_means
    rows = Rows.of(table, "euclidean" if is_means else plan.metric, selection, numeric)
    distinct, positions = rows.space.collapsed()
    usable = np.flatnonzero(rows.is_answered[distinct.rows] & (distinct.weights > 0))
    if plan.init is None and len(usable) <= min(_MOST_SORTED_ROWS, plan.sample_size):
        usable = usable[distinct.part(usable).order_by_quantities()]
    space = distinct.part(usable)
    plan = _feasible(plan, len(space), table.origin, may_be_fewer and len(positions) >= plan.n_clusters)
    k = plan.n_clusters
    start = None if plan.init is None else _start(plan.init, positions, usable)
    found = _find_means(rows, space, start, plan, rng) if is_means else _find_medoids(space, start, plan, rng)
    trail = found.trail if plan.init is not None else _largest_first(found)
    centres = _targets(trail[-1])
    labels, distances = distinct.nearest(centres)
    losses = space.weights * plan.losses(distances[usable])
    ruler, numbers = (rows.ruler, trail[-1]) if is_means else rows.centred_on(trail[-1])
    searched, searched_labels = found.searched, labels[positions[found.searched.rows]]
    fit = ClusterFit(
        coding=ruler,
        columns=table.names,
        plan=plan,
        numbers=numbers,
        codes=np.empty((0, k), np.int8) if is_means else rows.codes[:, trail[-1]],
        medoid_names=None if is_means else _names(table, ruler.id_columns, trail[-1]),
        labels=labels.astype(np.int16)[positions],
        sizes=totals(labels[usable], space.weights, k),
        distance_sums=totals(labels[usable], losses, k),
        n_unanswered=float(rows.space.weights[~rows.is_answered].sum()),
        n_distinct=len(space),
        steps=tuple(_steps(rows.space, searched, trail, plan)),
        n_iter=found.n_iter,
        converged=found.converged,
        silhouette=quality.silhouette(searched, searched_labels, k, searched is space, rng),
        map=quality.draw_map(searched, searched_labels, centres, ruler.is_flat, rng),
    )
    _note_doubts(fit)
    return fit


def _feasible(plan: Plan, n_distinct: int, origin: str, may_be_fewer: bool) -> Plan:
    if n_distinct >= plan.n_clusters:
        return plan
    if not (may_be_fewer and n_distinct):
        raise InputError(
            f"{counted(plan.n_clusters, 'cluster')} need as many different rows, and {origin} has "
            f"n_samples={n_distinct}. Ask for fewer clusters."
        )
    note(f"Found {counted(n_distinct, 'cluster')}, not {plan.n_clusters}: one for each different row.")
    return replace(plan, n_clusters=n_distinct)


def _start(init: Sequence[int], positions: Ints, usable: Ints) -> Ints:
    """The starting rows among the usable ones. `positions` has each row's among the distinct ones."""
    seen: dict[int, int] = {}
    for row in init:
        check_number("A row of init (--init)", row, 0, len(positions) - 1, whole=True)
        if positions[row] not in usable:
            raise InputError(
                f"init (--init) names row {row}, which has no answer or no weight. Name another."
            )
        if positions[row] in seen:
            raise InputError(
                f"init (--init) names the rows {seen[positions[row]]} and {row}, which are the same. "
                "Name rows that differ."
            )
        seen[positions[row]] = row
    return np.searchsorted(usable, list(seen))


def _find_medoids(space: Space, start: Ints | None, plan: Plan, rng: np.random.Generator) -> _Found:
    if start is None:
        start = search.best_start(space.charged(), plan.n_clusters, plan.starts, rng)
        if len(space) > plan.sample_size:
            start = search.improved_start(
                space.charged(), plan.sample_size // 3 + plan.n_clusters, start, rng
            )
    if len(space) > plan.sample_size:
        space, start = search.working_sample(space, plan.sample_size, start, rng)
    method = search.swap if plan.method == "swap" else search.alternate
    trail, converged = _follow(method(space.charged(), start), plan.max_iter)
    return _Found([space.rows[medoids] for medoids in trail], len(trail) - 1, converged, space)


def _find_means(rows: Rows, space: Space, start: Ints | None, plan: Plan, rng: np.random.Generator) -> _Found:
    if len(blanks := np.argwhere(np.isnan(rows.numbers)[space.rows])):
        position, column = blanks[0]
        raise InputError(
            f"Row {space.rows[position] + 1:,}, column {rows.ruler.names[column]!r}: k-means cannot use a blank "
            "(NaN). Use the method swap, which can."
        )
    if start is None:
        check_number("max_iter (--max-iter)", plan.max_iter, 1)
        best, n_iter = means.best_means(space, plan.n_clusters, plan.starts, plan.max_iter, plan.seed)
        trail, converged = [best], n_iter < plan.max_iter
    else:
        trail, converged = _follow(means.lloyd(space, rows.numbers[space.rows[start]]), plan.max_iter)
        n_iter = len(trail) - 1
    shown = space if len(space) <= plan.sample_size else space.part(*space.sample(plan.sample_size, rng))
    return _Found(trail, n_iter, converged, shown)


def _follow(steps: Iterator[tuple[Centres, bool]], max_iter: int) -> tuple[list[Centres], bool]:
    trail = []
    while True:
        centres, converged = next(steps)
        trail.append(centres)
        if converged or len(trail) > max_iter:
            return trail, bool(converged)


def _targets(centres: Centres) -> Ints | Cells:
    return centres if centres.ndim == 1 else Cells(centres, np.empty((len(centres), 0), np.uint64))


def _largest_first(found: _Found) -> list[Centres]:
    """Ties go to the lowest cluster, so a new order can change the sizes, and is tried again."""
    space, last = found.searched, found.trail[-1]
    order = np.arange(len(last))
    for _ in range(_REORDERINGS):
        labels, distances = space.nearest(_targets(last[order]))
        sizes, sums = (np.bincount(labels, space.weights * factor, len(last)) for factor in (1, distances))
        before, order = order, order[np.lexsort((sums, -sizes))]
        if np.array_equal(order, before):
            break
    return [centres[order] for centres in found.trail]


def _steps(whole: Space, searched: Space, trail: Sequence[Centres], plan: Plan) -> Iterator[Step]:
    assignment = None
    for centres in trail:
        _, distances = searched.nearest(_targets(centres))
        inertia = float((searched.weights * plan.losses(distances)).sum())
        medoids = None if plan.is_means else tuple(centres.tolist())
        yield Step(inertia, medoids, centres if plan.is_means else None, assignment)
        if len(whole) <= _MOST_RECORDED_ROWS:
            assignment = whole.nearest(_targets(centres))[0].astype(np.int16)


def _names(table: Table, id_columns: Sequence[str], medoids: Ints) -> tuple[str | None, ...] | None:
    if not id_columns:
        return None
    found = dict(chain.from_iterable(table.pieces.gather(partial(_cells_at, id_columns[0], medoids))))
    return tuple(found[row] for row in medoids.tolist())


def _cells_at(name: str, rows: Ints, piece: Piece) -> list[tuple[int, str | None]]:
    inside = rows[(rows >= piece.first_row) & (rows < piece.first_row + len(piece))]
    cells = piece.series(name).gather(inside - piece.first_row).cast(str)
    return list(zip(inside.tolist(), cells.to_list(), strict=True))


def _note_doubts(fit: ClusterFit) -> None:
    if fit.n_unanswered:
        note_unanswered(fit.n_unanswered)
    if fit.is_sampled:
        note(fit.sampling_in_words())
    if not fit.converged:
        note(
            f"The clusters had not converged after {counted(fit.n_iter, 'iteration')}. Raise max_iter to go on."
        )
