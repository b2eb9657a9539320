"""Kernels over links in compressed sparse row (CSR) format."""

import numpy as np
from numpy import uint32  # an unsigned index avoids Numba's check for negative indices
from numpy.typing import NDArray

from recsim.kernels.jit import compile_kernel, compile_without_allocation


@compile_kernel
def count_links(indices: NDArray, item_count: int) -> NDArray:
    """Return each item's degree."""
    degrees = np.zeros(item_count, np.int64)
    for item in indices:
        degrees[uint32(item)] += 1
    return degrees


@compile_kernel
def transpose_links(indptr: NDArray, indices: NDArray, item_degrees: NDArray) -> tuple[NDArray, NDArray]:
    """Return the CSR arrays of the items × users matrix."""
    item_indptr = np.zeros(len(item_degrees) + 2, np.uint32)
    for item in range(len(item_degrees)):
        item_indptr[item + 2] = item_indptr[item + 1] + item_degrees[item]
    next_offsets, user_indices = item_indptr[1:], np.empty(len(indices), np.uint32)
    for user in range(len(indptr) - 1):
        for link in range(uint32(indptr[user]), uint32(indptr[user + 1])):
            item_index = uint32(indices[link])
            user_indices[next_offsets[item_index]] = user
            next_offsets[item_index] += 1
    return item_indptr[:-1], user_indices


@compile_kernel
def update_links(
    indptr: NDArray, indices: NDArray, added_indptr: NDArray, added_items: NDArray, removal_draws: NDArray
) -> tuple[NDArray, NDArray]:
    """Return the CSR arrays with `added_items` inserted.

    `removal_draws` is empty, or has a uniform number for each added item, which selects one old link to remove.
    """
    new_indptr, new_indices = np.zeros(len(indptr), np.int32), np.empty(len(indices) + len(added_items), np.int32)
    for user in range(len(indptr) - 1):
        row, size = new_indices[new_indptr[user] :], 0
        for link in range(uint32(indptr[user]), uint32(indptr[user + 1])):
            row[uint32(size)] = indices[link]
            size += 1
        for draw in removal_draws[added_indptr[user] : added_indptr[user + 1]][:size]:
            for offset in range(uint32(draw * size), uint32(size - 1)):
                row[offset] = row[offset + uint32(1)]
            size -= 1
        for item in added_items[added_indptr[user] : added_indptr[user + 1]]:
            position = size
            while position > 0 and row[uint32(position - 1)] > item:
                row[uint32(position)] = row[uint32(position - 1)]
                position -= 1
            row[position] = item
            size += 1
        new_indptr[user + 1] = new_indptr[user] + size
    return new_indptr, new_indices[: new_indptr[-1]]


@compile_kernel
def find_links(
    indptr: NDArray, indices: NDArray, query_indptr: NDArray, query_items: NDArray, item_count: int
) -> NDArray:
    """Return the offset in `indices` of each queried (user, item) pair, or -1 if the pair is not a link."""
    last_offsets, offsets = np.full(item_count, -1, np.int32), np.empty(len(query_items), np.int32)
    for user in range(len(indptr) - 1):
        for link in range(uint32(indptr[user]), uint32(indptr[user + 1])):
            last_offsets[uint32(indices[link])] = link
        for query in range(uint32(query_indptr[user]), uint32(query_indptr[user + 1])):
            offset = last_offsets[uint32(query_items[query])]
            offsets[query] = offset if offset >= indptr[user] else -1
    return offsets


@compile_without_allocation
def sum_ranking_scores(
    ranks: NDArray, probe_indptr: NDArray, indptr: NDArray, item_count: int
) -> tuple[float, float, float]:
    """Return the numerators of `rs`, `rs_classic` and `chance`, summed in a fixed order. Rank 0 means linked."""
    rs_sum, classic_sum, chance_sum = 0.0, 0.0, 0.0
    for user in range(len(indptr) - 1):
        user_ranks = ranks[probe_indptr[user] : probe_indptr[user + 1]]
        weight, candidate_count = 1 / len(user_ranks) / item_count, item_count - (indptr[user + 1] - indptr[user])
        # Linked items tie after all candidates.
        linked_rank, chance_rank = (candidate_count + 1 + item_count) / 2, (candidate_count + 1) / 2
        for rank in user_ranks:
            rs_sum += (rank if rank else linked_rank) * weight
            classic_sum += rank / max(candidate_count, 1)
            chance_sum += (chance_rank if rank else linked_rank) * weight
    return rs_sum, classic_sum, chance_sum
