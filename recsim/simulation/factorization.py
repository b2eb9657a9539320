"""Recommenders that factorise a matrix. They call LAPACK, so their last bits depend on the processor and threads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy.linalg import lapack
lazy from scipy.sparse.linalg import svds

from recsim.kernels.scorers import Scorer, build_item_model_scorer
from recsim.kernels.scoring import write_ease_weights
from recsim.kernels.selection import ScoreBatch, make_dense_batch
from recsim.simulation.recommenders import Links, to_network
from recsim.validation import check_integer, check_range

MAX_EASE_ITEMS, EASE_BYTES_PER_PAIR = 20_000, 12  # a fit holds up to three items × items matrices of float32
SVD_ROUNDING_ERROR = 1e-6  # of a score in float32


@dataclass(frozen=True)
class EASE:
    """The linear autoencoder of Steck (2019), for up to 20,000 items.

    The scores are A·B, for B = I − P·diag(1 / diag P) and P = (AᵀA + regularization·I)⁻¹.

    Parameters
    ----------
    regularization
        The weight of the L2 penalty.

    Notes
    -----
    A fit takes up to 12 bytes for each pair of items.
    """

    regularization: float = 200.0

    def __post_init__(self) -> None:
        value = check_range(self.regularization, "regularization", min_value=1e-3, max_value=1e12)
        object.__setattr__(self, "regularization", value)

    def __call__(self, links: Links) -> Scorer:
        network = to_network(links)
        if network.n_items > MAX_EASE_ITEMS:
            gigabytes = EASE_BYTES_PER_PAIR * network.n_items**2 / 1e9
            raise ValueError(
                f"EASE takes at most {MAX_EASE_ITEMS:,} items, got {network.n_items:,}, which would need "
                f"{gigabytes:,.1f} GB. Use RP3beta or PureSVD, or select fewer items with recsim.sample"
            )
        return build_item_model_scorer(network, self._fit_weights)

    def _fit_weights(self, gram: NDArray) -> None:
        """Overwrite AᵀA with B. An item without links has zero weights, so it is left out of the inversion."""
        linked_items = np.flatnonzero(gram.diagonal())
        if not len(linked_items):
            return
        matrix = gram if len(linked_items) == len(gram) else gram.take(linked_items, 0).take(linked_items, 1)
        np.fill_diagonal(matrix, matrix.diagonal() + self.regularization)
        # The transpose is in Fortran order, so LAPACK works in place, and leaves P in the lower triangle of `matrix`.
        _, status = lapack.spotrf(matrix.T, clean=False, overwrite_a=True)
        if status:
            raise ValueError(f"regularization={self.regularization:g} is too small for float32 on this network")
        lapack.spotri(matrix.T, overwrite_c=True)
        write_ease_weights(matrix, linked_items, gram)


@dataclass(frozen=True)
class PureSVD:
    """The truncated SVD of Cremonesi et al. (2010).

    The scores are A·V·Vᵀ, for the leading right singular vectors V.

    Parameters
    ----------
    rank
        The number of singular vectors.
    """

    rank: int = 16

    def __post_init__(self) -> None:
        object.__setattr__(self, "rank", check_integer(self.rank, "rank", min_value=1))

    def __call__(self, links: Links) -> Scorer:
        matrix = to_network(links).links
        if min(matrix.shape) <= 4 * self.rank:  # ARPACK needs a rank well below both dimensions
            item_factors = np.linalg.svd(matrix.toarray(), full_matrices=False).Vh[: self.rank]
        else:
            item_factors = svds(matrix.astype(float), self.rank, rng=0)[2].astype(np.float32, order="C")
        user_factors = matrix @ item_factors.T

        def score_batch(users: NDArray) -> ScoreBatch:
            scores = user_factors[users] @ item_factors
            scores[np.abs(scores) < SVD_ROUNDING_ERROR] = 0  # otherwise rounding errors would order tied items
            return make_dense_batch(scores)

        return Scorer(score_batch, matrix.shape[0], is_nonnegative=False)
