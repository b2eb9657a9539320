"""A town: users, businesses, dated reviews and undated friendships."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from recsim import validation
from recsim.coldstart import frames
from recsim.coldstart.matrices import build_binary_matrix

type Date = str | datetime.date

DAY = pd.Timedelta(days=1)
YEAR = pd.DateOffset(years=1)


@dataclass(frozen=True, eq=False, repr=False)
class Town:
    """The data of one town, as `load` and `Town.from_frames` return it.

    Attributes
    ----------
    users, businesses
        The users' ids, and a table of `name`, `categories`, `latitude` and `longitude`. Both are sorted by id as text.
    user_ids, business_ids
        The same ids with their original types.
    reviews
        `user_index`, `business_index`, `stars` and `date`, sorted by date.
    friends
        The symmetric binary adjacency matrix of `users`.
    friend_counts
        Each user's number of friends, including those who are not in `users`.
    cutoff
        An exclusive upper bound on the dates of `reviews`.
    row_counts
        How many input rows were merged, skipped or incomplete, by reason.
    """

    name: str
    users: pd.Index
    businesses: pd.DataFrame
    user_ids: pd.Index
    business_ids: pd.Index
    reviews: pd.DataFrame
    friends: sparse.csr_matrix
    friend_counts: NDArray
    cutoff: pd.Timestamp
    row_counts: Mapping[str, int]
    source: str = "the town"
    synthetic: bool = False

    @staticmethod
    def from_frames(
        reviews: pd.DataFrame,
        friends: pd.DataFrame,
        businesses: pd.DataFrame | None = None,
        name: str = "town",
        *,
        dayfirst: bool | None = None,
        time_format: str | None = None,
    ) -> Town:
        """Build a town from DataFrames. Column names and values are interpreted as `load` interprets them.

        Parameters
        ----------
        reviews
            `user_id`, `business_id`, `date`, and optionally `stars`. The catalogue is the businesses reviewed here.
        friends
            `user_id`, and `friend_id` with one id or a list of ids. Friendships are symmetric. It may have no rows.
        businesses
            `business_id`, and optionally `categories`, `name`, `latitude` and `longitude`.
        name
            The town's name in results.
        dayfirst
            Whether 01/02/2016 is in February. It is required only if the dates are ambiguous.
        time_format
            The `strptime` format of `date`. By default it is inferred.

        Returns
        -------
        Town

        Notes
        -----
        Columns may have other usual names, such as `customer`, `venue`, `score` or `lng`. `stars` is 0 or more, on any
        scale. Identical rows count once, and recommendations keep the id types of these DataFrames.

        A `friend_id` list is split at `,` `;` `|` and spaces, except at a character that occurs in a `user_id`.
        Categories are split at `,` `;` and `|`. A business with several rows gets all their categories, and the first
        value of each other column. A reviewed business without a row gets no categories, and a warning.

        The last reviews are date outliers, presumed to have a mistyped year, if they follow a gap of over a year and
        are at most 1% of all reviews, or a single one. `end` and the command's default cutoff ignore them. `fit` warns
        and omits them unless `cut` is later, and `evaluate` warns and ignores those after the test period.

        Examples
        --------
        >>> reviews = pd.DataFrame({"user_id": ["ann", "bob"], "business_id": "cafe", "date": "2016-03-01"})
        >>> Town.from_frames(reviews, pd.DataFrame({"user_id": ["ann"], "friend_id": ["bob"]}))
        <Town town: reviewers 2, businesses 1, reviews 2, friendships among reviewers 1>
        """
        reviews = frames.parse_reviews(reviews, dayfirst, time_format)
        friends = frames.parse_friends(friends, reviews.user_id)
        businesses = reviews[["business_id"]].drop_duplicates() if businesses is None else businesses
        return build_town(reviews, friends, frames.parse_businesses(businesses), name)

    def select_before(self, cutoff: Date) -> Town:
        """Return the town with only the reviews before `cutoff`, without duplicate rows."""
        cutoff = validation.check_timestamp(cutoff, "cut")
        return replace(self, reviews=self.reviews[self.reviews.date < cutoff].drop_duplicates(), cutoff=cutoff)

    def split(self, cutoff: pd.Timestamp, end: pd.Timestamp) -> tuple[Town, sparse.csr_matrix]:
        """Return the town before `cutoff`, and the users × businesses matrix of first reviews in [cutoff, end)."""
        train = self.select_before(cutoff)
        return train, (self.select_before(end).visits > train.visits).tocsr()

    def build_user_row(self, user_ids: Iterable[str]) -> sparse.csr_matrix:
        """Return a 1 × users binary matrix of `user_ids`. Unknown ids are ignored."""
        return sparse.csr_matrix(self.users.isin(list(user_ids)), dtype=np.float32)

    def with_newcomer(self, friend_ids: Sequence[str]) -> Town:
        """Return the town with one more user, at the last index, who has these friends and no reviews."""
        row = self.build_user_row(friend_ids)
        return replace(
            self,
            users=self.users.append(pd.Index([""])),
            friends=sparse.bmat([[self.friends, row.T], [row, None]], format="csr"),
            friend_counts=np.append(self.friend_counts, len(set(friend_ids))),
        )

    @cached_property
    def date_outliers(self) -> pd.Series:
        """The dates that follow a gap of over a year, if they are at most 1% of the reviews, or a single review.

        Their years are presumed to be mistyped.
        """
        last_dates = self.reviews.date.tail(max(len(self.reviews) // 100, 1) + 1)
        return last_dates[(last_dates - YEAR > last_dates.shift()).cummax()]

    @cached_property
    def end(self) -> pd.Timestamp:
        """The midnight after the last review that is not a date outlier."""
        return self.reviews.date.drop(self.date_outliers.index).max().normalize() + DAY

    @cached_property
    def last_year(self) -> Town:
        """The town with only the reviews of the year before the cutoff."""
        return replace(self, reviews=self.reviews[self.reviews.date >= self.cutoff - YEAR])

    @cached_property
    def visits(self) -> sparse.csr_matrix:
        """The binary users × businesses matrix of reviews."""
        shape = len(self.users), len(self.businesses)
        return build_binary_matrix(self.reviews.user_index, self.reviews.business_index, shape)

    @cached_property
    def reviewer_counts(self) -> NDArray[np.float32]:
        """Each business's number of distinct reviewers."""
        return np.bincount(self.visits.indices, minlength=len(self.businesses)).astype(np.float32)

    @cached_property
    def has_history(self) -> NDArray[np.bool_]:
        """Which users have a review."""
        return np.diff(self.visits.indptr) > 0

    @cached_property
    def known_friends(self) -> sparse.csr_matrix:
        """`friends`, restricted to the columns of users who have a review."""
        return (self.friends.multiply(self.has_history) > 0).tocsr().astype(np.float32)

    @cached_property
    def is_new(self) -> NDArray[np.bool_]:
        """Which businesses had no review until 90 days before the cutoff."""
        return self.per_place(self.reviews.date < self.cutoff - 90 * DAY) == 0

    @cached_property
    def categories(self) -> sparse.csr_matrix:
        """The binary businesses × categories matrix."""
        pairs = self.businesses.categories.reset_index(drop=True).explode().dropna()
        category_indices, names = pd.factorize(pairs, sort=True)
        return build_binary_matrix(pairs.index, category_indices, (len(self.businesses), len(names)))

    @cached_property
    def has_categories(self) -> bool:
        """Whether any reviewed business has a category."""
        return bool(self.categories[self.reviewer_counts > 0].nnz)

    def per_place(self, weights: NDArray | pd.Series | None = None) -> NDArray:
        """Aggregate the reviews by business.

        Parameters
        ----------
        weights
            One value per row of `reviews`, such as `reviews.stars`.

        Returns
        -------
        ndarray
            Each business's sum of `weights`, by default its review count.
        """
        return np.bincount(self.reviews.business_index, weights, len(self.businesses))

    def summary(self) -> pd.Series:
        """Describe the town.

        Returns
        -------
        Series
            The town's size, then the nonzero counts of input rows that were merged, ignored or incomplete.
        """
        sizes = {
            "reviewers": int(self.has_history.sum()),
            "businesses": len(self.businesses),
            "reviews": len(self.reviews),
            "friendships among reviewers": self.known_friends[self.has_history].nnz // 2,
        }
        row_counts = {**self.row_counts, "date outliers ignored": len(self.date_outliers)}
        return pd.Series(sizes | {reason: count for reason, count in row_counts.items() if count}, name=self.name)

    def __repr__(self) -> str:
        return f"<Town {self.name}: {', '.join(f'{label} {count:,}' for label, count in self.summary().items())}>"


def build_town(reviews: pd.DataFrame, friends: pd.DataFrame, businesses: pd.DataFrame, name: str) -> Town:
    """Encode the tables that the `frames.parse_*` functions return as a `Town`."""
    friendships = friends.dropna()
    users, user_ids, (authors, sources, targets) = frames.encode_ids(
        reviews.user_id, friendships.user_id, friendships.friend_id
    )
    catalogue, business_ids, (business_indices,) = frames.encode_ids(reviews.business_id)
    if len(targets) and not np.isin(targets, authors).any():
        raise ValueError("no friend is a reviewer: friend_id must hold the same ids as the reviews' user_id")
    columns = {"user_index": authors, "business_index": business_indices, "stars": reviews.stars, "date": reviews.date}
    reviews = pd.DataFrame(columns).sort_values(["date", "user_index", "business_index", "stars"], ignore_index=True)
    is_loop = sources == targets
    directed = build_binary_matrix(sources[~is_loop], targets[~is_loop], (len(users), len(users)))
    adjacency = directed.maximum(directed.T).tocsr()

    attributes = businesses.reindex(catalogue.rename("business_id"))[["name", "categories", "latitude", "longitude"]]
    attributes["name"] = attributes["name"].astype(object).where(attributes["name"].notna(), catalogue)
    attributes["categories"] = [names if isinstance(names, tuple) else () for names in attributes.categories]
    return Town(
        name=name,
        users=users,
        businesses=attributes,
        user_ids=user_ids,
        business_ids=business_ids,
        reviews=reviews,
        friends=adjacency,
        friend_counts=np.diff(adjacency.indptr),
        cutoff=reviews.date.max().normalize() + DAY,
        row_counts={
            "repeat reviews": int(reviews.duplicated(["user_index", "business_index"]).sum()),
            "friendships with oneself": int(is_loop.sum()),
            "friendships without a friend": len(friends) - len(friendships),
            "duplicate business rows": int(businesses.row_count.sum()) - len(businesses),
            "businesses without reviews": len(businesses.index.difference(catalogue)),
            "businesses without attributes": len(catalogue.difference(businesses.index)),
        },
    )


def describe_date_outliers(dates: pd.Series) -> str:
    """Return the message that reports `dates` as ignored."""
    return (
        f"date outliers are ignored: {len(dates):,} of the reviews, from {dates.min():%Y-%m-%d} on, "
        "follow a gap of over a year"
    )
