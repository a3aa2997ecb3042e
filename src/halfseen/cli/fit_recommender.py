from dataclasses import replace
from pathlib import Path

from halfseen.cli.options import ColumnFlags, Data, EMFlags, ReadFlags
from halfseen.cli.output import FitOutputFlags
from halfseen.families.recommender.detection import Shape, find_layout, id_columns, note_layout
from halfseen.families.recommender.fit import Options, fit_recommender
from halfseen.families.recommender.training import TOL


def command(
    ratings: Data,
    /,
    *,
    titles: Path | None = None,
    threshold: float | None = None,
    k: int | None = None,
    shrinkage: float | None = None,
    layout: Shape | None = None,
    read: ReadFlags = ReadFlags(),
    columns: ColumnFlags = ColumnFlags(),
    em: EMFlags = EMFlags(),
    output: FitOutputFlags = FitOutputFlags(),
) -> None:
    """Learn who will like what, from likes and dislikes.

    The table has a row for each rating (user, item, rating; --columns names them in that order), or a row for
    each user and a column for each item.

    For example: halfseen fit recommender ratings.csv --threshold 4 --titles movies.csv --out films.model

    Parameters
    ----------
    titles
        A file with a title a line for each column or numbered item, or with an ID and a title on each line.
    threshold
        For stars: the lowest rating that means liked.
    k
        The number of taste groups. Chosen on held-out ratings by default.
    shrinkage
        How strongly the groups are drawn together, from 0.01. Chosen on held-out ratings by default.
    layout
        Whether a row is a rating or a user. Detected by default.
    em.starts
        The number of starts, whose predictions are averaged. By default 32 for few ratings, down to 8 for many.
    em.tol
        Stop when less than this share of the log-likelihood is left to gain; 0.001 by default.
    """
    output.check(ratings, titles)
    options, settings = Options(k, shrinkage, threshold), em.settings()
    if em.tol is None and settings.tol is not None:
        settings = replace(settings, tol=TOL)
    known = {} if columns.columns else id_columns()
    table = columns.open(ratings, read, known=known | dict.fromkeys(columns.columns[:2], ()), has_ids=True)
    found = find_layout(table, columns.selection().chosen(table), layout, in_order=len(columns.columns) == 3)
    note_layout(table, found)
    output.deliver(fit_recommender(table, found, options, settings, titles))
