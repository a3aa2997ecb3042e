"""Rules that judge whole columns, though a table is only ever seen a piece at a time.

A rule is a generator. It yields a question, and is sent the answer of each piece. The rules of all columns
advance together, so that a table on disk or on a cluster is passed over a few times, however wide it is.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import polars as pl

from halfseen.formats.tables.cells import FEW

Verdict = TypeVar("Verdict")
Step = tuple[Callable[..., pl.Series], tuple[Hashable, ...]]


class Part:
    """The cells of one column in one piece."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells, self.dtype = cells, cells.dtype
        self.filled = len(cells) - cells.null_count()
        self._later: dict[Step, Part] = {}

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """The distinct cells, or else more than a few of them. An Enum's stand in the order of its codes."""
        if isinstance(self.dtype, pl.Enum):
            return tuple(self.dtype.categories.to_list())
        values = self.cells.head(20 * FEW).unique().drop_nulls()
        if len(values) <= FEW and len(self.cells) > 20 * FEW:
            values = self.cells.unique().drop_nulls()
        return tuple(values.head(FEW + 1).cast(pl.String).to_list())

    def after(self, steps: Iterable[Step]) -> "Part":
        part = self
        for step in steps:
            if step not in part._later:
                part._later[step] = Part(step[0](part.cells, *step[1]))
            part = part._later[step]
        return part


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows of one file."""

    cells: pl.DataFrame
    file: int
    number: int
    """Its place among all the table's stretches."""

    @cached_property
    def parts(self) -> list[Part]:
        return list(map(Part, self.cells.get_columns()))


class Stretches(Protocol):
    """Wherever they are kept. Functions must be picklable."""

    def map(self, function: Callable[[Stretch], Stretch]) -> "Stretches": ...

    def gather(self, function: Callable[[Stretch], Verdict]) -> Iterator[Verdict]: ...


@dataclass(frozen=True)
class Held:
    """Stretches in memory."""

    stretches: Sequence[Stretch]

    def map(self, function: Callable[[Stretch], Stretch]) -> "Held":
        return Held(list(self.gather(function)))

    def gather(self, function: Callable[[Stretch], Verdict]) -> Iterator[Verdict]:
        return map(function, self.stretches)


Question = Callable[[Part], Any]
Inquiry = Generator[Question, Sequence[Any], Verdict]


@dataclass(frozen=True)
class Cells:
    """A whole column, as it will be after some steps."""

    steps: tuple[Step, ...] = ()

    def then(self, function: Callable[..., pl.Series], *arguments: Hashable) -> "Cells":
        return Cells((*self.steps, (function, arguments)))

    def each(self, question: Callable[..., Verdict], *arguments: Any) -> Inquiry[Sequence[Verdict]]:
        """What `question` says of the column's series in each piece."""
        return (yield partial(self._answer, question, arguments))

    def __call__(self, part: Part) -> pl.Series:
        return part.after(self.steps).cells

    def _answer(self, question: Callable[..., Verdict], arguments: tuple[Any, ...], part: Part) -> Verdict:
        return question(self(part), *arguments)


def settle(stretches: Stretches, inquiries: Sequence[Inquiry[Verdict]]) -> list[Verdict]:
    """The verdicts of one inquiry for each column."""
    verdicts: dict[int, Verdict] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(inquiries)))
    while True:
        questions = {}
        for place, answer in answers.items():
            try:
                questions[place] = inquiries[place].send(answer)
            except StopIteration as end:
                verdicts[place] = end.value
        if not questions:
            return [verdicts[place] for place in range(len(inquiries))]
        by_column = zip(*stretches.gather(partial(_answers, questions)), strict=True)
        answers = dict(zip(questions, by_column, strict=True))


def _answers(questions: dict[int, Question], stretch: Stretch) -> list[Any]:
    return [question(stretch.parts[place]) for place, question in questions.items()]
