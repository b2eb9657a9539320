"""Load a town from a named data set, from a Yelp download, or from a user's own tables."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsim.coldstart import cities
from recsim.coldstart.demo import generate_town
from recsim.coldstart.frames import COLUMN_ALIASES, LIST_PUNCTUATION, OPTIONAL_COLUMNS
from recsim.coldstart.town import Town
from recsim.data import identifiers
from recsim.io import datasets, delimited, downloads, tables
from recsim.io.columns import open_named_columns

TOWN_NAMES = ("demo", "santa-barbara", "reno", "ciao", "boise", "saint-louis")
# The file names of reviews, friends and businesses: a user's own tables, then Yelp's 2022, 2017 and Kaggle releases.
LAYOUTS = (
    ("reviews.csv", "friends.csv", "businesses.csv"),
    ("yelp_academic_dataset_review.json", "yelp_academic_dataset_user.json", "yelp_academic_dataset_business.json"),
    ("review.json", "user.json", "business.json"),
    ("yelp_review.csv", "yelp_user.csv", "yelp_business.csv"),
)


def load(
    source: str | os.PathLike,
    city: str | Sequence[str] | None = None,
    *,
    dayfirst: bool | None = None,
    time_format: str | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
) -> Town:
    """Load a town.

    Parameters
    ----------
    source
        "santa-barbara", "reno", "ciao", "boise", "saint-louis", the synthetic "demo", or a directory. A directory
        holds an unpacked Yelp download, or reviews.csv, friends.csv and optionally businesses.csv.
    city
        The city to select from a directory, such as "Tampa" or "Franklin, TN", or a list of cities.
    dayfirst, time_format
        As for `Town.from_frames`.
    delimiter, encoding
        The format of the text files. By default the delimiter is detected.

    Returns
    -------
    Town

    Notes
    -----
    A Yelp download is review.json, user.json and business.json (2017–18), yelp_academic_dataset_review.json and its two
    companions (2022), or yelp_review.csv and its two (Kaggle). Only the friend lists of the city's reviewers are read.

    `city` ignores case, accents, spaces and punctuation. A name that occurs in several states is an error, and a
    warning lists similar names that were excluded. Ids from files are text, so read your own copy with `dtype=str`.

    Examples
    --------
    >>> load("demo").name
    'synthetic demo town'
    """
    if isinstance(source, str) and source.lower() in TOWN_NAMES:
        if city:
            raise ValueError(f"city= applies only to a directory, and {source!r} is a single town")
        return generate_town() if source.lower() == "demo" else _load_named_town(source.lower())
    review_path, friend_path, *business_paths = list_town_files(source)
    is_yelp = review_path.name.lower() != "reviews.csv"
    options = {"delimiter": delimiter, "encoding": encoding}

    name, row_filter = Path(source).expanduser().resolve().name, None
    businesses = _read_table(business_paths[0], "businesses", options) if business_paths else pd.DataFrame()
    if is_yelp and "name" in businesses:  # Kaggle's release has an extra pair of quotes around each name.
        businesses["name"] = businesses["name"].astype(object).str.strip('"')
    with tables.locate_errors(review_path.parent):
        if city:
            city_names = [str(city_name) for city_name in np.atleast_1d(city)]
            businesses, name = cities.select_cities(businesses, city_names)
            business_ids = businesses.business_id.dropna()
            row_filter = "business_id", [*business_ids, *identifiers.parse_ids(business_ids).dropna()]  # "7.0" and "7"
        elif is_yelp and (locations := cities.get_locations(businesses)).label_key.nunique() > 1:
            raise ValueError(f"there are several cities; pass city=. The largest are {cities.format_cities(locations)}")
        reviews = _read_table(review_path, "reviews", options, row_filter)
        if is_yelp:
            friends, external_counts = _read_yelp_friends(friend_path, reviews.user_id.cat.categories, options)
        else:
            friends, external_counts = _read_table(friend_path, "friends", options), pd.Series(dtype=np.int32)
        town = Town.from_frames(
            reviews, friends, businesses if business_paths else None, name, dayfirst=dayfirst, time_format=time_format
        )

    if unlisted_count := town.row_counts["businesses without attributes"]:
        message = f"{business_paths[0].name} lacks {unlisted_count} of the reviewed businesses, which get no categories"
        warnings.warn(message, stacklevel=2)
    return replace(
        town,
        source=str(review_path),
        friend_counts=town.friend_counts + external_counts.reindex(town.users, fill_value=0).to_numpy(),
        row_counts={
            **town.row_counts,
            "reviews elsewhere": reviews.attrs["skipped_rows"],
            "friendships with non-reviewers": int(external_counts.sum()),
        },
    )


def is_town(path: str | os.PathLike) -> bool:
    """Return whether `path` is a directory that has one of a town's files, or an archive such as Yelp's download."""
    names = _index_directory(path)
    return any(name.endswith((".zip", ".tar", ".tgz", ".tar.gz")) or name in np.ravel(LAYOUTS) for name in names)


def list_town_files(directory: str | os.PathLike) -> list[Path]:
    """Return the files that `load` reads: reviews, friends, and businesses if present. Raise if one is missing."""
    paths = _index_directory(directory)
    layout = max(LAYOUTS, key=lambda names: len(paths.keys() & names))
    if missing_names := [name for name in layout if name not in paths and name != "businesses.csv"]:
        raise FileNotFoundError(
            f"{directory} has no {' or '.join(missing_names)}. A town is one of {', '.join(TOWN_NAMES)}, "
            "or a directory with one of these sets of files:\n"
            + "".join(f"  {', '.join(names)}\n" for names in LAYOUTS)
            + "Unpack an archive first, with `python -m zipfile -e ARCHIVE.zip DIRECTORY`, and a tar file (Yelp's "
            "zip file contains one) with `python -m tarfile -e ARCHIVE.tar DIRECTORY`."
        )
    return [paths[name] for name in layout if name in paths]


def _index_directory(directory: str | os.PathLike) -> dict[str, Path]:
    """Return the entries of `directory` by lowercase name. It is empty if `directory` is not a directory."""
    return {path.name.lower(): path for path in sorted(Path(directory).expanduser().glob("*"))}


def _load_named_town(name: str) -> Town:
    """Download and load Ciao or a Yelp city."""
    paths, reviews = downloads.fetch_dataset(name), datasets.read_reviews(name)
    if name == "ciao":
        trust_pairs = datasets.read_matlab(paths["trustnetwork.mat"], "trustnetwork")
        friends = pd.DataFrame(trust_pairs, columns=["user_id", "friend_id"])
        businesses = reviews.drop_duplicates("business_id")
        businesses = businesses.assign(categories="Category " + businesses.category.astype(str))
    else:
        friends = pd.read_csv(paths["static_user_friend_edges.csv"])
        businesses = pd.read_csv(paths["business_id_map.csv"], dtype=str)
        businesses["name"] = businesses["name"].str.strip(delimited.PADDING)
    if name == "santa-barbara":
        # The file's ratings and review counts date from 2022 and would leak the test year, so they are not used.
        categories = pd.read_csv(paths["yelp_sb_businesses.csv"], index_col="yelp_id").category
        businesses["categories"] = businesses.raw_business_id.map(categories)
    return replace(Town.from_frames(reviews, friends, businesses, datasets.get_title(name)), source=name)


def _read_table(
    path: Path, table_name: str, options: dict[str, Any], row_filter: tables.RowFilter | None = None
) -> pd.DataFrame:
    """Read a table's columns as text. The file is streamed, so rows that `row_filter` rejects take no memory."""
    table, indices = open_named_columns(path, COLUMN_ALIASES[table_name], OPTIONAL_COLUMNS, **options)
    return tables.read_tables([table], indices, row_filter)


def _read_yelp_friends(path: Path, reviewer_ids: pd.Index, options: dict[str, Any]) -> tuple[pd.DataFrame, pd.Series]:
    """Return the friendships among reviewers, and each reviewer's number of other friends.

    Those other friends number in the millions, so they are counted in batches and never stored.
    """
    table, indices = open_named_columns(path, COLUMN_ALIASES["friends"], **options)
    reviewers = pa.array(reviewer_ids.tolist(), pa.string())
    pairs, external_counts = [np.empty((2, 0), np.int32)], np.zeros(len(reviewers), np.int32)
    chunks = (chunk.filter(pc.is_in(chunk["user_id"], reviewers)) for chunk in table.iter_chunks(indices))
    for batch in chain.from_iterable(chunk.combine_chunks().to_batches(max_chunksize=5000) for chunk in chunks):
        friend_lists = pc.split_pattern(batch["friend_id"], ",")
        edges = pa.table(
            {
                "user": pc.index_in(batch["user_id"], reviewers).take(pc.list_parent_indices(friend_lists)),
                "friend": pc.ascii_trim(friend_lists.flatten(), LIST_PUNCTUATION),
            }
        )
        edges = edges.filter(~pc.field("friend").isin(["", "None"])).group_by(["user", "friend"]).aggregate([])
        sources, targets = edges["user"].to_numpy(), pc.index_in(edges["friend"], reviewers).fill_null(-1).to_numpy()
        external_counts += np.bincount(sources[targets < 0], minlength=len(reviewers))
        pairs.append(np.stack([sources, targets])[:, targets >= 0])
    user_ids, friend_ids = (pd.Categorical.from_codes(codes, reviewer_ids) for codes in np.hstack(pairs))
    return pd.DataFrame({"user_id": user_ids, "friend_id": friend_ids}), pd.Series(external_counts, reviewer_ids)
