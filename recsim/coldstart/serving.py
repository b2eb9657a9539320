"""Fit a method once, then recommend for one user, for many users, or for a newcomer."""

import pickle
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from recsim import validation
from recsim.coldstart.evaluation import resolve_methods
from recsim.coldstart.matrices import split_batches
from recsim.coldstart.methods import ComponentScorer, Method, check_scores
from recsim.coldstart.town import Date, Town, describe_date_outliers
from recsim.data.identifiers import format_ids
from recsim.simulation import plugins

# Increment the format whenever a stored class or closure changes.
PICKLE_VERSION = f"format 2 on {sys.implementation.cache_tag}"


class Model:
    """A method fitted to a town, as `fit` returns it. It can be stored with `pickle` or `joblib`."""

    def __init__(self, train: Town, excluded_items: sparse.csr_matrix, label: str, method: Method) -> None:
        self.town, self.label = train, label
        self._method, self._excluded_items = method, excluded_items
        self._scorer = _fit_component_scorer(method, train)
        self._category_labels = train.businesses.categories.map(", ".join).to_numpy()

    def recommend(self, user: Any = None, k: int = 10, *, friends: Iterable | None = None) -> pd.DataFrame:
        """Return the `k` highest-scoring businesses that a user has not reviewed.

        Parameters
        ----------
        user
            A user's id, or a list of ids.
        k
            The number of businesses per user.
        friends
            Instead of `user`: the ids of the friends of one newcomer, who has no reviews.

        Returns
        -------
        DataFrame
            Indexed by rank: `business_id`, `name`, `kind` (the categories), `score` and its components. For a list of
            ids, a `user` column comes first, in the list's order. Ties are ordered by the text of `business_id`.
        """
        k = validation.check_integer(k, "k", min_value=1)
        if (user is None) == (friends is None):
            raise ValueError("pass exactly one of user= and friends=")
        if friends is not None:
            components = self._score_newcomer(_format_id_list(friends))
            return self._select_top(components, np.zeros((1, len(self.town.businesses))), k)

        user_ids = _format_id_list(user)
        user_indices = self.town.users.get_indexer(user_ids)
        if (user_indices < 0).any():
            unknown_id = user_ids[np.argmin(user_indices)]
            raise ValueError(f"{self.town.name} has no user {unknown_id!r}; for a newcomer, pass friends= instead")
        if not user_ids:
            return self.recommend(self.town.users[:1]).head(0)
        table = pd.concat(
            self._select_top(self._scorer(batch), self._excluded_items[batch].toarray(), k)
            for batch in split_batches(user_indices, len(self.town.businesses))
        )
        if pd.api.types.is_list_like(user):
            lengths = np.minimum(k, len(self.town.businesses) - np.diff(self._excluded_items.indptr)[user_indices])
            table.insert(0, "user", self.town.user_ids[user_indices.repeat(lengths)])
        return table

    def __repr__(self) -> str:
        return f"<Model {self.label} of {self.town.name}, from the reviews before {self.town.cutoff:%Y-%m-%d}>"

    def __getstate__(self) -> tuple[str, bytes]:
        """A scorer is a closure, stored as bytecode that is valid only for the same recsim and Python."""
        return PICKLE_VERSION, cloudpickle.dumps(vars(self))

    def __setstate__(self, state: tuple[str, bytes]) -> None:
        version, attributes = state
        if version != PICKLE_VERSION:
            raise ValueError(f"this model was stored in {version}, not {PICKLE_VERSION}; fit it again")
        vars(self).update(pickle.loads(attributes))

    def _score_newcomer(self, friend_ids: list[str]) -> dict[str, NDArray]:
        """Return the score components of a user who has these friends and no reviews."""
        if unknown_ids := [friend_id for friend_id in friend_ids if friend_id not in self.town.users]:
            message = f"{unknown_ids[:5]} are not in {self.town.name}, and count as friends without reviews"
            warnings.warn(message, stacklevel=3)
        if hasattr(self._scorer, "score_newcomer"):
            return self._scorer.score_newcomer(friend_ids)
        scorer = _fit_component_scorer(self._method, self.town.with_newcomer(friend_ids))
        return scorer(np.array([len(self.town.users)]))

    def _select_top(self, components: dict[str, NDArray], excluded_items: NDArray, k: int) -> pd.DataFrame:
        """Return the top `k` businesses of each user in a batch, with their attributes and score components."""
        scores = check_scores(components["score"], self.label, excluded_items.shape)
        top_lists = [_find_top_indices(row, mask, k) for row, mask in zip(scores, excluded_items == 0, strict=True)]
        rows, indices = np.repeat(np.arange(len(top_lists)), list(map(len, top_lists))), np.concatenate(top_lists)
        columns = {
            "business_id": self.town.business_ids[indices],
            "name": self.town.businesses["name"].array[indices],
            "kind": self._category_labels[indices],
            **{name: np.broadcast_to(values, scores.shape)[rows, indices] for name, values in components.items()},
        }
        ranks = np.concatenate([np.arange(1, len(top_list) + 1) for top_list in top_lists])
        return pd.DataFrame(columns, pd.Index(ranks, name="rank")).rename_axis(columns=self.town.name)


def fit(town: Town, method: str | Method = "learned", *, cut: Date | None = None) -> Model:
    """Fit a method to a town.

    Parameters
    ----------
    town
        The town to fit.
    method
        A name in `METHODS`, or a function `fit(train) -> score`.
    cut
        Fit only the reviews before this date. By default all are fitted except `town.date_outliers`, with a warning.

    Returns
    -------
    Model
        The components of "learned" sum to its score. The score of "tey" is `interest` times the sum of the others.
    """
    train = town.select_before(town.end if cut is None else cut)
    if train.last_year.reviews.empty:
        raise ValueError(f"{town.source} has no review in the year before cut={cut!r}")
    if cut is None and len(town.date_outliers):
        warnings.warn(f"{town.name}: {describe_date_outliers(town.date_outliers)}", stacklevel=2)
    excluded_items = town.visits if cut is None else train.visits
    if callable(method):
        return Model(train, excluded_items, plugins.get_label(method), method)
    return Model(train, excluded_items, method, resolve_methods([method])[method])


def recommend(
    town: Town,
    user: Any = None,
    k: int = 10,
    method: str | Method = "learned",
    *,
    friends: Iterable | None = None,
    cut: Date | None = None,
) -> pd.DataFrame:
    """Fit a method, and return the recommendations for one user or one newcomer.

    Parameters
    ----------
    town, method, cut
        As for `fit`.
    user, k, friends
        As for `Model.recommend`, except that `user` must be a single id.

    Returns
    -------
    DataFrame
        As from `Model.recommend`.
    """
    if pd.api.types.is_list_like(user):
        raise ValueError(
            "user must be one id, got a list. For a newcomer with these friends, pass friends=[...]; "
            "for several users, call fit(town).recommend([...])"
        )
    return fit(town, method, cut=cut).recommend(user, k, friends=friends)


def _fit_component_scorer(method: Method, train: Town) -> ComponentScorer:
    """Fit `method`. If it has no `fit_components`, the score is the only component."""
    if hasattr(method, "fit_components"):
        return method.fit_components(train)
    score = method(train)
    return lambda user_indices: {"score": score(user_indices)}


def _format_id_list(ids: Any) -> list[str]:
    """Return one id, or an iterable of ids, as a list of strings."""
    return format_ids(list(ids) if pd.api.types.is_list_like(ids) else [ids])


def _find_top_indices(scores: NDArray, is_candidate: NDArray, k: int) -> NDArray:
    """Return the indices of the `k` highest-scoring candidates, in descending order of score."""
    indices = np.flatnonzero(is_candidate)
    if len(indices) > k:
        indices = indices[scores[indices] >= np.partition(scores[indices], -k)[-k]]
    return indices[np.argsort(-scores[indices], kind="stable")[:k]]
