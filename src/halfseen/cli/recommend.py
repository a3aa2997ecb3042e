from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from halfseen.cli.options import ChosenK, Json, ModelPath, ReadFlags, TableOut
from halfseen.cli.output import print_json
from halfseen.data.files import open_table
from halfseen.errors import InputError
from halfseen.families.classes.result import ClassFit
from halfseen.families.kinds import load_result
from halfseen.families.recommender.advisor import Advisor, People
from halfseen.families.recommender.detection import find_layout, id_columns
from halfseen.families.recommender.plain_classes import advisor_of
from halfseen.families.recommender.report import describe_person, popularity_grid
from halfseen.families.recommender.result import RecommenderFit
from halfseen.families.result import Result
from halfseen.formats.output import check_outputs
from halfseen.formats.tables import write_table
from halfseen.report.document import Document
from halfseen.report.terminal import as_text

Titles = Annotated[Sequence[str], Parameter(consume_multiple=True, show_default=False, json_list=False)]
_TOP = 10


def command(
    model: ModelPath,
    /,
    *,
    user: str | None = None,
    like: Titles = (),
    dislike: Titles = (),
    everyone: Annotated[bool, Parameter(name="--all")] = False,
    popular: bool = False,
    top: int | None = None,
    min_ratings: int = 1,
    ratings: str | None = None,
    k: ChosenK = None,
    out: TableOut = None,
    json: Json = False,
    read: ReadFlags = ReadFlags(),
) -> None:
    """Recommend items, from a recommender or from latent classes of a table of 1, 0 and ?.

    For example: halfseen recommend films.model --like Frozen --dislike Inception

    Parameters
    ----------
    user
        For this user. The rows of a wide table without IDs count from 0.
    like
        For a newcomer who liked these items, by title or ID.
    dislike
        For a newcomer who disliked these items.
    everyone
        For all users, as a table.
    popular
        Rank the items by the share of their raters who liked them.
    top
        How many items: 10 by default, and all with --popular.
    min_ratings
        With --popular, leave out the items with fewer ratings.
    ratings
        With --user or --all, take the people and their ratings from this file, without fitting again.
    """
    if [user is not None, bool(like or dislike), everyone, popular].count(True) != 1:
        raise InputError("Give one of these: --user, --like and --dislike, --all, or --popular.")
    if (ratings is not None and user is None and not everyone) or (min_ratings != 1 and not popular):
        raise InputError("--ratings goes with --user or --all, and --min-ratings goes with --popular.")
    check_outputs([out], [model, ratings])
    result = load_result(model).choose(k)
    advisor, wanted = _advisor(result, model), _TOP if top is None else top
    if popular:
        ranking = advisor.popularity(top, min_ratings)
        document = Document("Popularity", [popularity_grid(advisor, ranking, min_ratings)])
        return _deliver({"popularity": [ranking]}, document, out, json)
    if like or dislike:
        verdicts = [
            (name, liked) for names, liked in ((like, 1), (dislike, 0)) for name in _split(advisor, names)
        ]
        person = advisor.newcomer(verdicts)
    elif user is not None:
        person = _people(result, advisor, ratings, read).find(user)
    else:
        tops = advisor.tops(_people(result, advisor, ratings, read), wanted, read.threads)
        return _deliver({"recommendations": tops}, None, out, json)
    best = advisor.top(person, wanted)
    document = describe_person(advisor, "a newcomer" if user is None else f"user {user}", person, best)
    return _deliver({"recommendations": [best], "groups": [advisor.groups(person)]}, document, out, json)


def _advisor(result: Result, path: Path) -> Advisor:
    if isinstance(result, RecommenderFit):
        return result.advisor
    if isinstance(result, ClassFit):
        return advisor_of(result)
    raise InputError(
        f"{path} is a {result.kind} model. Give one from `halfseen fit recommender` or `fit classes`."
    )


def _people(result: Result, advisor: Advisor, path: str | None, read: ReadFlags) -> People:
    if path is None:
        return advisor.known()
    if isinstance(result, RecommenderFit):
        table = result.read(path, read.reading(), read.threads)
        return advisor.newcomers(table, result.layout_of(table))
    table = open_table(path, read.reading(known=id_columns(), has_ids=True), read.threads)
    return advisor.newcomers(table, find_layout(table, table.names))


def _split(advisor: Advisor, names: Sequence[str]) -> Iterator[str]:
    """Commas separate titles, unless they are part of one."""
    for name in names:
        parts = [part.strip() for part in name.split(",")]
        is_list = not advisor.catalog.knows(name) and any(map(advisor.catalog.knows, parts))
        yield from parts if is_list else [name]


def _deliver(
    tables: dict[str, Iterable[pl.DataFrame]], document: Document | None, out: Path | None, json: bool
) -> None:
    """The first table is the one that --out gets."""
    if json:
        tables = {name: list(pieces) for name, pieces in tables.items()}
    if out is not None or (document is None and not json):
        write_table(next(iter(tables.values())), out)
    if json:
        print_json({name: pl.concat(pieces).to_dicts() for name, pieces in tables.items()})
    elif out is None and document is not None:
        print(as_text(document))
