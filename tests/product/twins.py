"""A table saved in each format, and as people and spreadsheets save it."""

import gzip

import polars as pl
import pyreadstat

FORMATS = {
    "gzip": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode(), mtime=0)),
    "parquet": lambda table, path: table.write_parquet(path),
    "xlsx": lambda table, path: _write_sheet(table, path),
    "sav": lambda table, path: pyreadstat.write_sav(table, str(path)),
    "dta": lambda table, path: pyreadstat.write_dta(table, str(path)),
}


def _write_sheet(table, path):
    with path.open("wb") as stream:
        table.write_excel(stream, position="B3")


def _shouting(table):
    """Every seventh answer in capitals with a space after it, and whole numbers with a decimal point."""
    is_changed = pl.int_range(pl.len()) % 7 == 6
    words = pl.col(pl.String).exclude("id", "film")
    return table.with_columns(
        pl.when(is_changed).then(words.str.to_uppercase() + " ").otherwise(words),
        pl.col(pl.Int64).cast(pl.Float64),
    )


def _padded(table):
    header, *rows = table.write_csv(null_value="NA").splitlines()
    commas = "," * (table.width + 1)
    lines = [f"Health survey{commas}", commas, *(f"{line},," for line in (header, *rows)), commas]
    return "\r".join([*lines[:6], "", *lines[6:]])


def _text(make, encoding="utf-8"):
    return lambda table, path: path.write_bytes(make(table).encode(encoding))


TWINS = {
    **FORMATS,
    "semicolons in cp1252": _text(
        lambda table: table.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n"), "cp1252"
    ),
    "tabs in utf-16": _text(lambda table: table.write_csv(separator="\t", null_value="?"), "utf-16"),
    "quoted with a mark": _text(
        lambda table: table.write_csv(separator="|", quote_style="always"), "utf-8-sig"
    ),
    "title and blank rows": _text(_padded),
    "letter case": _text(lambda table: _shouting(table).write_csv()),
    "empty column": _text(lambda table: table.with_columns(notes=None).write_csv()),
}
