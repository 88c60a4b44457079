"""The tables that come with the package, as ``distlearn reproduce`` wrote them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

FOLDER = Path(__file__).parent


class Recorded(NamedTuple):
    """A table, and the JSON record of the command, settings and machine behind it."""

    table: pd.DataFrame
    record: dict[str, Any]


def load_recorded(name: str) -> Recorded:
    """Read a table that comes with the package.

    Parameters
    ----------
    name : str
        The name of an experiment, such as ``"svm-gap"`` or ``"distill-traffic"``. A
        further run has its folder in front: ``"longer/distill-reference"``. The book's
        page on the command lists them all.

    Returns
    -------
    table : pandas.DataFrame
        As ``run_experiment`` returns it.
    record : dict
        Its provenance. ``record["command"]`` makes the table again.

    Raises
    ------
    ValueError
        If no table has that name. The message lists all that there are.

    Examples
    --------
    >>> table, record = load_recorded("paper/distill-devices")
    >>> record["settings"]["n_devices"]
    [2, 4, 8, 16]
    """
    names = sorted(
        path.relative_to(FOLDER).with_suffix("").as_posix()
        for path in FOLDER.rglob("*.csv")
    )
    if name not in names:
        raise ValueError(f"no recorded table {name!r}; choose from {', '.join(names)}")
    record = json.loads((FOLDER / f"{name}.json").read_bytes())
    return Recorded(pd.read_csv(FOLDER / f"{name}.csv"), record)
