"""Which columns of a training table are inputs, and which value of each means off."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from halfseen.arrays import Value
from halfseen.data.coding import Item
from halfseen.data.columns import Column, describe_columns
from halfseen.data.items import (
    COUNT_NAME,
    Selection,
    check_items,
    is_id,
    is_measurement,
    note_roles,
    refuse_counts_beside,
    unused_ids,
)
from halfseen.data.switches import off_code
from halfseen.data.table import Piece, Table
from halfseen.data.tally import BLANK, tally
from halfseen.errors import InputError, listing, note
from halfseen.families.noisy_or.inputs import PLAIN, Switches, plain_codes


def choose_switches(table: Table, target: str, selection: Selection, said: Mapping[str, Value]) -> Switches:
    """`said` has the off values that the user gave."""
    names = tuple(name for name in selection.chosen(table) if name != target)
    if names == table.names and not said and all(table.pieces.gather(_is_plain)):
        return replace(Switches.plain(names), missing=table.missing)
    columns = describe_columns(names, table.pieces.map(partial(tally, names))) if names else []
    ids = [
        column.name for column in columns if column.n_answers and column.name not in said and is_id(column)
    ]
    kept = [column for column in columns if column.n_answers and column.name not in ids]
    suspects = [c for c in kept if c.is_numeric and not set(c.values) <= set(PLAIN) and c.name not in said]
    for name in (c.name for c in suspects if COUNT_NAME.fullmatch(c.name)):
        refuse_counts_beside(table, [*(c.name for c in kept if c.name != name), target], Selection([name]))
    amounts = dict.fromkeys(c.name for c in suspects if c.values[0] == 0)
    _refuse_measurements([c for c in suspects if c.name not in amounts])
    pairs = [(Item(c.name, PLAIN), 0) if c.name in amounts else _switch(c, said.get(c.name)) for c in kept]
    if len(amounts) < len(kept) or not kept:
        check_items(table, [column for column in kept if column.name not in amounts])
    items, off = zip(*pairs, strict=True)
    note_roles(ids, [column for column in columns if not column.n_answers])
    _note_guesses(list(amounts), [item for item in items if item.name not in said and off_code(item) is None])
    return Switches(items, (*ids, *unused_ids(table, (*names, target))), table.missing, off, tuple(amounts))


def _refuse_measurements(columns: Sequence[Column]) -> None:
    if negative := [c.name for c in columns if float(c.values[0]) < 0 and c.values != (-1, 1)]:
        raise InputError(
            f"Negative values in data are neither on nor off, and occur in {listing(negative)}. If they mean "
            "blank, use --missing (NaN in Python). Otherwise name the off value with --off COLUMN=VALUE."
        )
    if found := [c.name for c in columns if c.n_distinct > 2 and (not c.is_whole or is_measurement(c))]:
        raise InputError(
            f"An input is on or off, and these columns hold measurements: {listing(found)}. Turn them into "
            "0 and 1, or leave them out with --ignore."
        )


def _note_guesses(amounts: Sequence[str], coded: Sequence[Item]) -> None:
    if amounts:
        note(f"Any number above 0 counts as on in {listing(amounts)}.")
    if lowest := [f"{item.categories[0]!r} in {item.name!r}" for item in coded]:
        note(
            f"The lowest code was taken as off: {listing(lowest, show=str)}. --off COLUMN=VALUE changes that."
        )


def said_code(item: Item, said: Value) -> int:
    if (code := item.code_of(said)) == BLANK:
        raise InputError(
            f"--off (off=): {item.name!r} has no value {said!r}, only {listing(item.categories)}."
        )
    return code


def _is_plain(piece: Piece) -> bool:
    return plain_codes(piece) is not None


def _switch(column: Column, said: Value | None) -> tuple[Item, int]:
    values = column.values
    if set(values) <= set(PLAIN):
        values = PLAIN if column.is_numeric else (False, True)
    item = Item(column.name, values)
    if said is not None:
        return item, said_code(item, said)
    off = off_code(item)
    if len(values) == 1:  # the state that is never seen needs a name too
        words = ("no", "yes") if isinstance(values[0], str) else PLAIN
        return Item(column.name, (words[0], *values) if off is None else (*values, words[1])), 0
    if off is not None and len(values) == 2:  # a third word may as well mean unknown as on
        return item, off
    if column.is_numeric:
        return item, 0
    raise InputError(
        f"Which value of {column.name!r} means off: {listing(values)}? Say so with --off {column.name}=VALUE "
        f"(in Python, off={{{column.name!r}: VALUE}}), and all others will count as on. Name those that "
        "mean blank with --missing, or leave the column out with --ignore."
    )
