"""Reads the files of examples."""

import csv


def read_rows(folder, names):
    """The rows of each `<name>.tsv`, as dicts."""
    rows = []
    for name in names:
        with (folder / f"{name}.tsv").open(encoding="utf-8") as file:
            rows += csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    return rows
