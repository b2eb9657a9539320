"""The bipartite network of users and items."""

import hashlib
import json
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from recsim import validation
from recsim.data import identifiers
from recsim.data.identifiers import format_ids
from recsim.data.timestamps import parse_timestamps


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A binary bipartite network of users and items. Build one with `recsim.load` or a `from_` method.

    Attributes
    ----------
    users, items
        The ids, sorted and matched as text, so neither the order of rows nor the type of an id changes a result.
    indptr, indices
        The links in CSR format: user `u` has the items `indices[indptr[u]:indptr[u + 1]]`, in ascending order.
    name
        The name of the data set or the file.
    rows
        The numbers of source rows that were read, filtered, merged or dropped: read = links + merged + filtered +
        missing.
    times
        Each link's timestamp, or a number that only orders the links. None if the network has no times.
    columns
        The source column for each role, such as "user".
    unlinked_pairs
        The `user` and `item` ids, as categoricals, of the rows that `from_frame` filtered out or dropped.
        `recommend_items` never recommends these pairs. Simulations ignore them, and a network from `split`, `sample`,
        `thin` or `keep` has none.
    source_rows
        The result of `to_rows`, if it has more rows than there are links. Otherwise None.

    Examples
    --------
    >>> net = Network.from_frame(pd.DataFrame({"user": ["ann", "ann", "bo"], "item": ["tea", "tea", "jam"]}))
    >>> net
    <Network: 2 users, 2 items, 2 links; rows read 3, rows merged 1>
    """

    users: NDArray
    items: NDArray
    indptr: NDArray[np.int32]
    indices: NDArray[np.int32]
    name: str = ""
    rows: Mapping[str, int] = field(default_factory=dict)
    times: NDArray | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    unlinked_pairs: pd.DataFrame | None = None
    source_rows: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        # The kernels do no bounds checking, so the arrays are validated here and stored as read-only copies.
        indptr, indices = np.asarray(self.indptr), np.asarray(self.indices)
        _check_links(indptr, indices, self.n_users, self.n_items)
        object.__setattr__(self, "indptr", make_read_only(indptr.astype(np.int32)))
        object.__setattr__(self, "indices", make_read_only(indices.astype(np.int32)))
        if self.times is not None and (np.shape(self.times) != indices.shape or pd.isna(self.times).any()):
            raise ValueError(f"times must have one non-missing value for each of the {len(indices):,} links")

    @classmethod
    def from_codes(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        user_codes: ArrayLike,
        item_codes: ArrayLike,
        name: str = "",
        rows: Mapping[str, int] | None = None,
        times: ArrayLike | None = None,
    ) -> Network:
        """Build a network that links `users[user_codes[j]]` to `items[item_codes[j]]`.

        Parameters
        ----------
        users, items
            The ids. Those without a link are kept.
        user_codes, item_codes
            Each link's index into `users` and `items`. Duplicate links are merged.
        name, rows
            The attributes of the same names. `rows` gains the number of merged links.
        times
            Each link's time. A merged link has the earliest.

        Returns
        -------
        Network
        """
        users, user_order = _sort_ids(users)
        items, item_order = _sort_ids(items)
        pairs = user_order[np.asarray(user_codes, np.int32)], item_order[np.asarray(item_codes, np.int32)]
        del user_codes, item_codes  # frees a caller's temporary arrays before the peak of memory
        links = sparse.csr_matrix((np.ones(len(pairs[0]), bool), pairs), shape=(len(users), len(items)))
        links.sum_duplicates()
        rows = {} if rows is None else {**rows, "merged": len(pairs[0]) - links.nnz}
        source_rows = None if times is None or len(pairs[0]) == links.nnz else _build_rows(*pairs, np.asarray(times))
        if times is not None:
            times = _find_earliest_times(pairs[0].astype(np.int64) * len(items) + pairs[1], np.asarray(times))
        return cls(users, items, links.indptr, links.indices, name, rows, times, source_rows=source_rows)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        user: Hashable = "user",
        item: Hashable = "item",
        *,
        rating: Hashable = "rating",
        min_rating: float | None = None,
        time: Hashable | None = None,
        dayfirst: bool | None = None,
        time_format: str | None = None,
        drop_missing: bool = False,
        keep_negatives: bool = False,
        name: str = "",
    ) -> Network:
        """Build a network with one link for each distinct user and item in a DataFrame.

        Parameters
        ----------
        frame
            One row per interaction, such as `recsim.read_interactions` returns.
        user, item, rating, time
            Exact column names. `rating` is used only with `min_rating`. A link has the earliest time of its rows.
        min_rating
            Rows with a lower rating give no link. Their users and items are kept.
        dayfirst, time_format
            How to parse a time column of text, as in `recsim.read_interactions`.
        drop_missing
            Whether to drop rows without an id or a time, such as guest orders or a last row of totals. They are
            otherwise an error.
        keep_negatives
            If False, a row gives no link if its `quantity` is <= 0, or its `label` is the lower of 0 and 1, or of -1
            and 1.
        name
            The network's name.

        Returns
        -------
        Network
        """
        validation.check_boolean(drop_missing, "drop_missing")
        names = {"user": user, "item": item, "rating": None if min_rating is None else rating, "time": time}
        names = {role: column for role, column in names.items() if column is not None}
        for role, column in names.items():
            if list(frame.columns).count(column) != 1 or (role == "item" and item == user):
                raise ValueError(f"{role}={column!r} must name a column of its own among {list(frame.columns)}")
        if not validation.check_boolean(keep_negatives, "keep_negatives"):
            names |= identifiers.find_feedback_columns(column for column in frame if column not in names.values())
        table = {role: frame[column] for role, column in names.items()}
        table |= {role: identifiers.parse_ids(table[role]) for role in ("user", "item")}
        rows, is_complete = Counter(read=len(frame)), np.ones(len(frame), bool)
        for role in [role for role in ("user", "item", "time") if role in table]:
            if (is_missing := identifiers.is_missing(table[role]) & is_complete).any():
                cause = f"the {role} is missing; pass drop_missing=True to drop such rows"
                identifiers.check_rows(table[role], is_missing & (not drop_missing), cause)
                is_complete &= ~is_missing
                rows["missing a time" if role == "time" else "missing an id"] += int(is_missing.sum())
        complete_table = _select_rows(table, is_complete)

        if min_rating is not None:
            identifiers.parse_ratings(complete_table["rating"])  # a dropped row's rating may be invalid
        elif frame.attrs.get("layout") == "matrix" and rating in frame:
            identifiers.check_rows(frame[rating], frame[rating] < 0, "a matrix entry is negative; pass min_rating=")
        is_link = is_complete.copy()
        is_link[is_complete] = _is_positive(complete_table, min_rating)
        if table.keys() & {"rating", "quantity", "label"}:
            rows["filtered"] = int(is_complete.sum() - is_link.sum())
        link_times, anonymous_times = None, np.empty(0)
        if time is not None:
            has_time = ~identifiers.is_missing(table["time"])
            times = parse_timestamps(_select_rows(table, has_time)["time"], dayfirst, time_format, allow_numbers=True)
            link_times, anonymous_times = (times.to_numpy()[mask[has_time]] for mask in (is_link, ~is_complete))
            anonymous_times = anonymous_times[_is_positive(_select_rows(table, has_time & ~is_complete), min_rating)]

        user_codes, users = identifiers.factorize_column(complete_table["user"])
        item_codes, items = identifiers.factorize_column(complete_table["item"])
        if frame.attrs.get("layout") in ("lists", "matrix"):  # their categories include the ids without a link
            users = np.append(users, frame[user].astype("category").cat.categories)
            items = np.append(items, frame[item].astype("category").cat.categories)
        net = cls.from_codes(
            users, items, user_codes[is_link[is_complete]], item_codes[is_link[is_complete]], name, rows, link_times
        )
        if len(anonymous_times):
            net = replace(
                net, source_rows=pd.concat([net.to_rows(), _build_rows(-1, -1, anonymous_times)], ignore_index=True)
            )
        labels = frame.attrs.get("columns", {})
        return replace(
            net,
            columns={role: labels[column] for role, column in names.items() if column in labels},
            unlinked_pairs=pd.DataFrame({role: table[role].array[~is_link] for role in ("user", "item")}, copy=False),
        )

    @classmethod
    def from_matrix(
        cls, matrix: Any, users: ArrayLike | None = None, items: ArrayLike | None = None, name: str = ""
    ) -> Network:
        """Build a network with one link for each positive entry of a matrix.

        Parameters
        ----------
        matrix
            A users × items array, sparse matrix or DataFrame. In a DataFrame, NaN is no link.
        users, items
            The ids. By default, a DataFrame's labels, or else zero-padded numbers.
        name
            The network's name.

        Returns
        -------
        Network
        """
        if isinstance(matrix, pd.DataFrame):
            users = matrix.index if users is None else users
            items = matrix.columns if items is None else items
            matrix = matrix.fillna(0).to_numpy(float)
        entries = sparse.coo_matrix(matrix)
        if not (entries.data >= 0).all():
            raise ValueError("matrix has a negative or NaN entry; pass a mask of the links, such as matrix > 0")
        users, items = _check_ids(users, "users", entries.shape[0]), _check_ids(items, "items", entries.shape[1])
        return cls.from_codes(users, items, entries.row[entries.data > 0], entries.col[entries.data > 0], name)

    @property
    def n_users(self) -> int:
        """The number of users."""
        return len(self.users)

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    @property
    def n_links(self) -> int:
        """The number of links."""
        return len(self.indices)

    @property
    def density(self) -> float:
        """Links ÷ (users × items), which Xue et al. call sparsity."""
        return self.n_links / max(self.n_users * self.n_items, 1)

    @property
    def user_degrees(self) -> NDArray[np.int32]:
        """The number of links of each user."""
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def item_degrees(self) -> NDArray[np.int64]:
        """The number of links of each item."""
        return np.bincount(self.indices, minlength=self.n_items)

    @property
    def user_indices(self) -> NDArray[np.int64]:
        """The user index of each link, parallel to `indices`."""
        return np.repeat(np.arange(self.n_users), self.user_degrees)

    @property
    def first_link(self) -> tuple[Any, Any]:
        """The user id and item id of the first link, to verify that the columns are not swapped."""
        return self.users[np.argmax(self.user_degrees > 0)], self.items[self.indices[0]]

    @property
    def links(self) -> sparse.csr_matrix:
        """The users × items matrix, as a new copy."""
        arrays = np.ones(self.n_links, np.float32), self.indices.copy(), self.indptr.copy()
        return sparse.csr_matrix(arrays, shape=(self.n_users, self.n_items))

    @property
    def fingerprint(self) -> str:
        """A platform-independent SHA-256 of the ids and links."""
        digest = hashlib.sha256(json.dumps([format_ids(self.users), format_ids(self.items)]).encode())
        digest.update(self.indptr.astype("<i4").tobytes() + self.indices.astype("<i4").tobytes())
        return digest.hexdigest()

    def keep(self, links: NDArray[np.bool_]) -> Network:
        """Return a network with the same users and items and a subset of the links, and no record of source rows.

        Parameters
        ----------
        links
            A boolean mask, parallel to `indices`.

        Returns
        -------
        Network
        """
        offsets = np.concatenate([[0], np.cumsum(links)])
        times = None if self.times is None else self.times[links]
        return Network(
            self.users, self.items, offsets[self.indptr], self.indices[links], self.name, {}, times, self.columns
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with the `user` and `item` id of each link."""
        return pd.DataFrame({"user": self.users[self.user_indices], "item": self.items[self.indices]}).infer_objects()

    def to_rows(self) -> pd.DataFrame:
        """Return the `user_index`, `item_index` and `time` of each unfiltered source row of a network with times.

        Duplicates are not merged, and both indices are -1 in a row that lacks an id.
        """
        rows = self.source_rows
        return _build_rows(self.user_indices, self.indices, self.times) if rows is None else rows.copy(deep=False)

    def summary(self) -> pd.Series:
        """Return a Series with the network's size, its `rows` counts and its source `columns`."""
        size = {"users": self.n_users, "items": self.n_items, "links": self.n_links}
        rows = {f"rows {outcome}": count for outcome, count in self.rows.items()}
        columns = {f"{role} from": column for role, column in self.columns.items()}
        return pd.Series(size | rows | columns, name=self.name)

    def __repr__(self) -> str:
        parts = [
            f"{self.n_users:,} users, {self.n_items:,} items, {self.n_links:,} links",
            ", ".join(f"rows {outcome} {count:,}" for outcome, count in self.rows.items()),
            ", ".join(f"{role} from {column}" for role, column in self.columns.items()),
        ]
        title = f"Network {self.name}".strip()
        return f"<{title}: {'; '.join(filter(None, parts))}>"


def make_read_only(array: NDArray) -> NDArray:
    """Return `array` with its writeable flag cleared."""
    array.flags.writeable = False
    return array


def _check_links(indptr: NDArray, indices: NDArray, n_users: int, n_items: int) -> None:
    """Raise ValueError unless `indptr` and `indices` are a canonical CSR structure of the given shape."""
    if indptr.dtype.kind not in "iu" or indices.dtype.kind not in "iu" or indices.ndim != 1:
        raise ValueError("indptr and indices must be one-dimensional arrays of integers")
    if indptr.shape != (n_users + 1,) or indptr[0] or indptr[-1] != len(indices) or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"indptr must be {n_users + 1:,} non-decreasing offsets from 0 to {len(indices):,}")
    is_ascending = np.concatenate([[True], indices[1:] > indices[:-1], [True]])
    is_ascending[indptr] = True  # a user's first item follows another user's last
    if not is_ascending.all() or indices.min(initial=0) < 0 or (len(indices) and indices.max() >= n_items):
        raise ValueError(f"indices must be in [0, {n_items - 1:,}], and strictly ascending for each user")


def _select_rows(table: dict[str, pd.Series], mask: NDArray) -> dict[str, pd.Series]:
    """Return the rows in `mask` of each column, without a copy if that is all of them."""
    return table if mask.all() else {role: column[mask] for role, column in table.items()}


def _is_positive(table: dict[str, pd.Series], min_rating: float | None) -> NDArray[np.bool_]:
    """Return a mask of the rows that no rating, quantity or label filters out."""
    is_positive = np.ones(len(table["user"]), bool)
    if min_rating is not None:
        is_positive &= identifiers.parse_numbers(table["rating"]) >= validation.check_range(min_rating, "min_rating")
    for role in table.keys() & {"quantity", "label"}:
        is_positive &= ~identifiers.is_negative_feedback(table[role], role)
    return is_positive


def _build_rows(user_indices: Any, item_indices: Any, times: NDArray | None) -> pd.DataFrame:
    return pd.DataFrame(
        {"user_index": np.int32(user_indices), "item_index": np.int32(item_indices), "time": times}, copy=False
    )


def _find_earliest_times(pairs: NDArray, times: NDArray) -> NDArray:
    """Return the earliest time of each distinct value of `pairs`, in ascending order of those values."""
    order = np.argsort(pairs)
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    return np.minimum.reduceat(times[order], starts)


def _sort_ids(ids: ArrayLike) -> tuple[NDArray, NDArray[np.int32]]:
    """Return the distinct ids sorted as text, and the index of each element of `ids` among them."""
    texts = format_ids(ids)
    ids_by_text = dict(zip(texts, np.asarray(ids, dtype=object), strict=True))
    indices = {text: index for index, text in enumerate(sorted(ids_by_text))}
    sorted_ids = np.fromiter((ids_by_text[text] for text in indices), object, len(indices))
    return sorted_ids, np.fromiter((indices[text] for text in texts), np.int32, len(texts))


def _check_ids(ids: ArrayLike | None, name: str, count: int) -> NDArray:
    """Return `count` distinct ids, or zero-padded numbers if `ids` is None."""
    values = identifiers.generate_ids(count) if ids is None else np.array(ids, object)
    if values.shape != (count,) or len(set(format_ids(values))) != count:
        raise ValueError(f"{name} must be {count} distinct ids, to match the matrix")
    return values
