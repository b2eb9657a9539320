"""The seven networks of Xue et al. (2019). MovieLens is the paper's own; the other six are stand-ins."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
lazy from scipy.io import loadmat

from recsim import paths
from recsim.data import sampling
from recsim.data.network import Network
from recsim.io import downloads
from recsim.io.columns import Selector
from recsim.io.interactions import read_interactions
from recsim.io.sources import Source

# The paper's name for each network.
NAMES = {
    "movielens": "MovieLens",
    "netflix": "Netflix",
    "delicious": "Delicious",
    "amazon": "Amazon",
    "stackexchange": "Stack Overflow",
    "epinions": "Epinions",
    "douban": "Douban",
}
# The data sets whose links have dates. They are never sampled.
DATED = {
    "movielens": "MovieLens",
    "santa-barbara": "Santa Barbara",
    "reno": "Reno",
    "movietweetings": "MovieTweetings",
    "ciao": "Ciao",
}
TITLES = {
    **{name: f"{title} (stand-in)" for name, title in NAMES.items()},
    "stackexchange": "Stack Exchange (stand-in)",
    **DATED,
    "boise": "Boise",
    "saint-louis": "Saint Louis",
    "held-out": "Boise and Saint Louis",  # the towns on which no cold-start method was designed
}
MIN_RATINGS = {"movielens": 4, "movietweetings": 7, "ciao": 4}  # the lowest rating that is a link
# The epoch of each Yelp extract's `ts` column, which is in seconds.
YELP_EPOCHS = {
    "santa-barbara": "2005-03-01 16:57:17",
    "reno": "2005-04-21 03:05:05",
    "boise": "2006-08-15 02:19:50",
    "saint-louis": "2005-05-11 04:16:34",
}
# The source is too small for the paper's shape, so it gets a smaller one of the same density.
STACKEXCHANGE_SHAPE = (959, 1582, 5047)


def load(
    source: Source | pd.DataFrame,
    full: bool = False,
    *,
    user: Selector = None,
    item: Selector = None,
    rating: Selector = None,
    time: Selector | bool = None,
    min_rating: float | None = None,
    dayfirst: bool | None = None,
    time_format: str | None = None,
    layout: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    drop_missing: bool = False,
    keep_negatives: bool = False,
) -> Network:
    """Load a named data set, or call `read_interactions` and then `Network.from_frame`.

    Parameters
    ----------
    source
        A file, a directory, a glob pattern, a list of those, a DataFrame, or a name: movielens, netflix, delicious,
        amazon, stackexchange, epinions, douban, santa-barbara, reno, movietweetings or ciao.
    full
        Whether a stand-in data set is its whole source, instead of a sample in the paper's shape.
    user, item, rating, time
        As in `read_interactions`, except that no time is read unless `time` is True or selects a column.
    dayfirst, time_format, layout, header, delimiter, encoding, sheet
        As in `read_interactions`.
    min_rating, drop_missing, keep_negatives
        As in `Network.from_frame`.

    Returns
    -------
    Network

    Examples
    --------
    >>> load(pd.DataFrame({"Customer": [7, 8], "SKU": ["tea", "jam"]}))
    <Network DataFrame: 2 users, 2 items, 2 links; rows read 2, rows merged 0; user from Customer, item from SKU>
    """
    if name := match_name(source):
        arguments = locals() | {"time": None if isinstance(time, bool) else time}
        if unused := [f"{key}=" for key, default in (load.__kwdefaults__ or {}).items() if arguments[key] != default]:
            raise ValueError(f"only a file takes {' and '.join(unused)}, not the data set {name!r}")
        net = _load_dated(name) if name in DATED else _load_stand_in(name, full)
        return replace(net, times=None, source_rows=None) if time is False else net

    try:
        frame = read_interactions(
            source, user=user, item=item, rating=min_rating is not None if rating is None else rating,
            time=False if time is None else time, dayfirst=dayfirst, time_format=time_format, layout=layout,
            header=header, delimiter=delimiter, encoding=encoding, sheet=sheet,
        )  # fmt: skip
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error}, and is not one of {', '.join(NAMES | DATED)}") from None
    name = _get_source_name(source)
    net = Network.from_frame(
        frame, min_rating=min_rating, time="time" if "time" in frame else None, time_format="number",
        drop_missing=drop_missing, keep_negatives=keep_negatives, name=f"{name} (file)" if match_name(name) else name,
    )  # fmt: skip
    if not net.n_links:
        remedy = "keep_negatives=True" if min_rating is None else "a lower min_rating="
        cause = f"every row is filtered out; pass {remedy}" if net.rows.get("filtered") else "it has no complete rows"
        raise ValueError(f"{name} gives no links: {cause}")
    if time is True and net.times is None:
        return replace(net, columns={**net.columns, "time": "no column (none found; name one with time=)"})
    return net


READ_OPTIONS = tuple(load.__kwdefaults__ or ())


def _get_source_name(source: Source | pd.DataFrame) -> str:
    """Return a name for `source` that contains no path and no partition value.

    >>> _get_source_name("shop/orders.csv"), _get_source_name("shop/orders/*.csv")
    ('orders.csv', 'orders')
    """
    if not isinstance(source, str | os.PathLike):
        return "DataFrame" if isinstance(source, pd.DataFrame) else f"{len(source)} sources"
    if Path(source).expanduser().is_file():
        return Path(source).name
    parts = Path(os.path.abspath(source)).parts
    return next(part.partition("=")[0] for part in reversed(parts) if not part.startswith("*"))


def match_name(source: object) -> str | None:
    """Return the data set that `source` names, ignoring case, or None if it is not a name."""
    return source.lower() if isinstance(source, str) and source.lower() in NAMES | DATED else None


def get_title(name: str) -> str:
    """Return a network's display name, which marks a stand-in.

    >>> get_title("movielens"), get_title("netflix")
    ('MovieLens', 'Netflix (stand-in)')
    """
    return TITLES.get(name, name)


@cache
def read_paper_table() -> pd.DataFrame:
    """Return Tables 1 and 2 of the paper, indexed by data set: users, items, links, n_star and density."""
    table = pd.read_csv(paths.PAPER_TABLES / "xue-datasets.csv", index_col="dataset")
    table = table.rename(index={title: name for name, title in NAMES.items()})
    return table.assign(density=table["links"] / table["users"] / table["items"])


def read_reviews(name: str) -> pd.DataFrame:
    """Return every review of a Yelp town or of Ciao: user_id, business_id, stars, date, and for Ciao category."""
    files = downloads.fetch_dataset(name)
    if name == "ciao":
        names = ["user_id", "business_id", "category", "stars", "helpfulness", "date"]
        ratings = pd.DataFrame(read_matlab(files["ciao_rating_with_timestamp.mat"], "rating"), columns=names)
        return ratings.assign(date=pd.to_datetime(ratings.date, unit="s"))
    events = pd.read_csv(files["train_events.csv"]).query("rel_id < 5")  # 0 to 4 are stars, and 5 is a tip
    since_epoch = pd.to_timedelta(events.ts, unit="s")
    return events.assign(stars=events.rel_id + 1, date=pd.Timestamp(YELP_EPOCHS[name]) + since_epoch)


def read_matlab(path: Path, variable: str) -> np.ndarray:
    """Return one variable of a MATLAB file as integers."""
    return loadmat(path)[variable].astype(np.int64)


def _load_dated(name: str) -> Network:
    """Return a data set whose links have dates."""
    if name in ("movielens", "movietweetings"):
        ratings = read_interactions(*downloads.fetch_dataset(name).values(), rating=2, time=3)
        frame = ratings.astype({"user": int, "item": int})
    else:
        frame = read_reviews(name).rename(
            columns={"user_id": "user", "business_id": "item", "stars": "rating", "date": "time"}
        )
    return replace(Network.from_frame(frame, min_rating=MIN_RATINGS.get(name), time="time", name=name), columns={})


def _load_stand_in(name: str, full: bool) -> Network:
    """Return a stand-in's whole source, or its sample in the paper's shape."""
    links = pd.concat([_read_links(name, path) for path in downloads.fetch_dataset(name).values()])
    net = Network.from_frame(pd.DataFrame(links.to_numpy(int), columns=["user", "item"]), name=f"{name} (whole source)")
    paper_shape = read_paper_table()[["users", "items", "links"]].loc[name]
    shape = STACKEXCHANGE_SHAPE if name == "stackexchange" else paper_shape
    return net if full else replace(sampling.sample(net, *shape), name=name)


def _read_links(name: str, path: Path) -> pd.DataFrame:
    """Return two columns, the users and the items, from one of a stand-in's source files."""
    if name == "epinions":
        return pd.DataFrame(read_matlab(path, "rating")[:, :2])
    if name == "stackexchange":
        return pd.read_csv(path).query("VoteTypeId == 5")[["UserId", "PostId"]]
    return load(path, layout="lists" if name in ("amazon", "douban") else "links").to_frame()
