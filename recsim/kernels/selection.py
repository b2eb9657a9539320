"""Kernels that mask, rank and select items in a `ScoreBatch`, by counting instead of sorting."""

from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint32
from numpy.typing import NDArray

from recsim.kernels import simd
from recsim.kernels.jit import compile_inline, compile_kernel, compile_without_allocation
from recsim.kernels.simd import WIDTH

SIMD_SHA256 = "b0b1e7d76e9f7576a64c9bc2cec7b2406c7793a64603f1a15c52a5afbcb86090"
NO_ITEM = -1
EQUAL, GREATER, NOT_EQUAL = range(3)
MAX_TOP_COPY_RANK = 56  # up to this rank, selecting from a copy of the top scores is faster


class ScoreBatch(NamedTuple):
    """The scores of a batch of users. An item that is not a candidate for a user has the score -inf.

    In a dense batch, `scores` is users × items and `items` is empty. A packed batch has no negative score, and omits
    zeros: row i starts with `stored_counts[i]` scores, for the `items` in the same columns, in any order. If all rows
    share one order, `items` has one row and `columns` is its inverse permutation.
    """

    scores: NDArray
    items: NDArray
    stored_counts: NDArray
    candidate_counts: NDArray
    columns: NDArray = np.empty(0, np.int32)


def make_dense_batch(scores: NDArray, candidate_counts: NDArray | None = None) -> ScoreBatch:
    """Wrap a users × items array without copying it. By default, every item is a candidate."""
    item_counts = np.int64(scores.shape[1]).repeat(len(scores))
    candidate_counts = item_counts.copy() if candidate_counts is None else candidate_counts
    return ScoreBatch(scores, np.empty((1, 0), np.int32), item_counts, candidate_counts)


def copy_batch(batch: ScoreBatch) -> ScoreBatch:
    """Return a copy that a policy may modify. The unused end of packed rows is not copied."""
    scores, items, size = np.empty_like(batch.scores), np.empty_like(batch.items), batch.stored_counts.max(initial=0)
    item_count = len(batch.columns) or size  # a shared order lists the omitted items too
    scores[:, :size], items[:, :item_count] = batch.scores[:, :size], batch.items[:, :item_count]
    return batch._replace(scores=scores, items=items, stored_counts=batch.stored_counts.copy())


@compile_inline
def _get_row_items(items: NDArray, row_index: int) -> NDArray:
    return items[min(row_index, len(items) - 1)]


@compile_kernel
def unpack_scores(batch: ScoreBatch) -> NDArray:
    """Return the scores as users × items. A packed batch is unpacked in place, and is invalid afterwards."""
    for row_index in range(len(batch.scores) if batch.items.size else 0):
        row, items = batch.scores[row_index], _get_row_items(batch.items, row_index)
        stored_scores = row[: batch.stored_counts[row_index]].copy()
        row[:] = 0
        for column, score in enumerate(stored_scores):
            row[uint32(items[column])] = score
    return batch.scores


@compile_inline
def _count_above(row: NDArray, threshold: Any) -> tuple[np.int64, np.int64]:
    """Count the values > `threshold` and >= `threshold`. 32-bit counters fill as many lanes as the values do."""
    greater_count = at_least_count = int32(0)
    for column in range(len(row)):
        greater_count = int32(greater_count + int32(row[column] > threshold))
        at_least_count = int32(at_least_count + int32(row[column] >= threshold))
    return np.int64(greater_count), np.int64(at_least_count)


@compile_kernel
def count_candidates(scores: NDArray) -> NDArray:
    """Return each row's number of scores above -inf, or 0 if the row has a NaN."""
    counts = np.empty(len(scores), np.int64)
    for row_index in range(len(scores)):
        candidate_count, non_nan_count = _count_above(scores[row_index], scores.dtype.type(-np.inf))
        counts[row_index] = candidate_count if non_nan_count == scores.shape[1] else 0
    return counts


@compile_inline
def _search_item(items: NDArray, size: int, item: int) -> np.int64:
    """Return the index of `item` in `items[:size]`, or `size`. Without an early exit, the loop is vectorised."""
    position = int32(size)
    for index in range(size):
        position = min(position, int32(index) if items[index] == item else int32(size))
    return np.int64(position)


@compile_inline
def _find_column(items: NDArray, columns: NDArray, size: int, item: int, hint: int) -> np.int64:
    """Return the column of `item` in a row, or the column >= `size` in which it would be stored."""
    if len(items) == 0:
        return np.int64(item)
    if len(columns):
        return np.int64(columns[uint32(item)])
    return np.int64(hint) if hint < size and items[uint32(hint)] == item else _search_item(items, size, item)


@compile_inline
def _extend_row(row: NDArray, items: NDArray, size: int, column: int, item: int) -> int:
    """Extend a packed row with zeros so that it stores `item` in `column`, and return its new size."""
    if column < size:
        return size
    row[size : column + 1], items[column] = 0, item
    return column + 1


@compile_without_allocation
def mask_items(batch: ScoreBatch, users: NDArray, indptr: NDArray, indices: NDArray) -> None:
    """Remove each user's items in the CSR arrays from their candidates."""
    scores, batch_items, stored_counts, candidate_counts, columns = batch
    for row_index, user in enumerate(users):
        row, items = scores[row_index], _get_row_items(batch_items, row_index)
        size, candidate_count = stored_counts[row_index], candidate_counts[row_index]
        for index, item in enumerate(indices[indptr[user] : indptr[user + 1]]):
            column = _find_column(items, columns, size, item, index)
            size = _extend_row(row, items, size, column, item)
            candidate_count -= row[uint32(column)] > -np.inf
            row[uint32(column)] = -np.inf
        stored_counts[row_index], candidate_counts[row_index] = size, candidate_count


@compile_without_allocation
def rank_probe_links(
    batch: ScoreBatch, users: NDArray, indptr: NDArray, indices: NDArray, ranks: NDArray, tie_counts: NDArray
) -> None:
    """Write each probe link's rank, averaged over its ties, and the number of those. Both are 0 for a masked item."""
    scores, batch_items, stored_counts, _, columns = batch
    for row_index, user in enumerate(users):
        row, rank_of_zero = scores[row_index, : stored_counts[row_index]], (0.0, 0)
        for link in range(indptr[user], indptr[user + 1]):
            column = _find_column(_get_row_items(batch_items, row_index), columns, len(row), indices[link], 0)
            if column >= len(row) or row[column] == 0:
                if not rank_of_zero[1]:
                    rank_of_zero = _compute_average_rank(row, row.dtype.type(0), scores.shape[1] - len(row))
                ranks[link], tie_counts[link] = rank_of_zero
            else:
                is_masked = row[column] == -np.inf
                ranks[link], tie_counts[link] = (0.0, 0) if is_masked else _compute_average_rank(row, row[column], 0)


@compile_inline
def _compute_average_rank(row: NDArray, score: Any, omitted_tie_count: int) -> tuple[float, Any]:
    """Return the average rank of the items with this score, and their number."""
    greater_count, at_least_count = _count_above(row, score)
    tie_count = at_least_count - greater_count + omitted_tie_count
    return greater_count + (tie_count + 1) / 2, tie_count


@compile_inline
def _load_padded(row: NDArray, offset: int) -> Any:
    """Load WIDTH values of `row`, padded with -inf past its end."""
    remaining = len(row) - offset
    return simd.load(row, offset) if remaining >= WIDTH else simd.load_masked(row, offset, (1 << remaining) - 1)


@compile_inline
def _compute_lane_maxima(row: NDArray) -> Any:
    maxima = simd.splat(row.dtype.type(-np.inf))
    for offset in range(0, len(row), WIDTH):
        maxima = simd.maximum(_load_padded(row, offset), maxima)
    return maxima


@compile_inline
def _partition_scores(row: NDArray, pivot: Any) -> tuple[int, Any, Any]:
    """Return the number of scores > `pivot`, the minimum of those, and the maximum of the others."""
    infinity, minus_infinity = simd.splat(row.dtype.type(np.inf)), simd.splat(row.dtype.type(-np.inf))
    upper_minima, lower_maxima, greater_count = simd.truncate(infinity), simd.truncate(minus_infinity), 0
    for offset in range(0, len(row), WIDTH):
        values = _load_padded(row, offset)
        mask = simd.greater(values, simd.splat(pivot))
        greater_count += simd.count_bits(mask)
        upper_minima = simd.minimum(simd.where(mask, values, infinity), upper_minima)
        lower_maxima = simd.maximum(simd.where(mask, minus_infinity, values), lower_maxima)
    return greater_count, simd.reduce_min(upper_minima), simd.reduce_max(lower_maxima)


@compile_inline
def _interpolate_scores(low: float, high: float, fraction: float) -> float:
    """Interpolate from `low` to `high`: on the bit patterns if both are positive, which approximates a log scale."""
    if low <= 0:
        return low * (1 - fraction) + high * fraction
    start, stop = np.float64(low).view(np.int64), np.float64(high).view(np.int64)
    return np.int64(start + np.int64((stop - start) * fraction)).view(np.float64)


@compile_inline
def _select_kth_score(row: NDArray, k: int, high: Any, candidate_count: int, estimate: float) -> Any:
    """Return the k-th highest score by interpolation search. `high` is the maximum; `estimate` affects only speed.

    The result lies in [low, high]. `above_count` scores are > `high`, and `at_least_count` are >= `low`.
    """
    cast = row.dtype.type
    low, above_count, at_least_count, streak = cast(-np.inf), 0, candidate_count, 0
    while low < high and k > above_count + 1:
        if k == at_least_count and low > -np.inf:
            return low
        if (above_count > 0 and low > 0) or abs(streak) > 2 or not max(low, 0) < estimate < high:
            if low == -np.inf:  # most rows end in a long tie at zero, so try that first
                estimate = 0 if high > 0 else np.nextafter(high, low) if high == 0 else low
            else:  # interpolate, or bisect if the same bound moves repeatedly
                fraction = (at_least_count - k + 0.5) / (at_least_count - above_count) if abs(streak) < 2 else 0.5
                estimate = _interpolate_scores(low, high, fraction)
        pivot = cast(estimate) if low <= cast(estimate) < high else low
        greater_count, upper_minimum, lower_maximum = _partition_scores(row, pivot)
        estimate = pivot * (greater_count + 0.5) / k  # scores decay roughly as 1 / rank
        if greater_count >= k:
            low, at_least_count, streak = upper_minimum, greater_count, max(streak, 0) + 1
        else:
            high, above_count, streak = lower_maximum, greater_count, min(streak, 0) - 1
    return high


@compile_inline
def _mark_columns(row: NDArray, comparison: int, score: Any, masks: NDArray) -> int:
    """Set the bits in `masks` of the columns that are EQUAL to, GREATER than or NOT_EQUAL to `score`; count them."""
    threshold, count = simd.splat(score), 0
    for offset in range(0, len(row), WIDTH):
        values = _load_padded(row, offset)
        mask = simd.greater(values, threshold) if comparison == GREATER else simd.equal(values, threshold)
        if comparison == NOT_EQUAL:
            mask = ~mask if len(row) - offset >= WIDTH else ~mask & ((1 << (len(row) - offset)) - 1)
        masks[uint32(offset // WIDTH)], count = mask, count + simd.count_bits(mask)
    return count


@compile_inline
def _find_nth_bit(masks: NDArray, n: int) -> int:
    word = 0
    while n >= simd.count_bits(masks[word]) and word + 1 < len(masks):
        n -= simd.count_bits(masks[word])
        word += 1
    mask = masks[word]
    for _ in range(n):
        mask &= mask - 1
    return word * WIDTH + simd.find_first_bit(mask)


@compile_inline
def _list_marked_items(masks: NDArray, count: int, items: NDArray, output: NDArray) -> None:
    """Write the items of the `count` marked columns to `output`, or the columns themselves if `items` is empty."""
    word, mask = 0, masks[0]
    for index in range(count):
        while mask == 0:
            word += 1
            mask = masks[word]
        column = uint32(word * WIDTH + simd.find_first_bit(mask))
        output[index], mask = items[column] if len(items) else int32(column), mask & (mask - 1)


@compile_inline
def _find_nth_item(items: NDArray, n: int, is_member: bool, item_count: int) -> int:
    """Return the n-th smallest item, from 0, of the unsorted `items` if `is_member`, otherwise of their complement."""
    if is_member and len(items) == 1:
        return int(items[0])
    low, high = n, item_count - 1 if is_member else n + len(items)
    while low < high:
        middle = (low + high) // 2
        at_most_count = len(items) - _count_above(items, int32(middle))[0]
        if is_member:
            low, high = (low, middle) if at_most_count > n else (middle + 1, high)
        else:  # the result is n plus the number of `items` below it
            low, high = (low, n + at_most_count) if n + at_most_count <= middle else (n + at_most_count, high)
    return low


@compile_inline
def _sample_tied_item(
    row: NDArray, items: NDArray, score: Any, draw: float, item_count: int, masks: NDArray, workspace: NDArray
) -> int:
    """Return the item that `draw` selects, in item order, among those with this `score`."""
    is_stored = len(items) == 0 or score != 0  # a packed row omits zeros, so mark their complement
    count = _mark_columns(row, EQUAL if is_stored else NOT_EQUAL, score, masks)
    n = int(draw * (count if is_stored else item_count - count))
    if len(items) == 0:
        return _find_nth_bit(masks, n)
    _list_marked_items(masks, count, items, workspace)
    return _find_nth_item(workspace[:count], n, is_stored, item_count)


@compile_inline
def _find_top_threshold(row: NDArray, k: int) -> Any:
    """Return a value that at least `k` scores exceed, and seldom many more; or -inf."""
    maxima, minus_infinity = _compute_lane_maxima(row), simd.splat(row.dtype.type(-np.inf))
    for _ in range(k - 1):
        maxima = simd.where(simd.equal(maxima, simd.splat(simd.reduce_max(maxima))), minus_infinity, maxima)
    return np.nextafter(simd.reduce_max(maxima), row.dtype.type(-np.inf))


@compile_kernel
def select_by_rank(batch: ScoreBatch, min_rank: int, max_rank: int, draws: NDArray) -> NDArray:
    """For each user and slot, select the item at a uniform rank in [min_rank, max_rank], clipped to the candidates.

    `draws` is users × slots, and also breaks ties. With several slots, `batch` is modified.
    """
    item_count, selected_items = batch.scores.shape[1], np.full(draws.shape, NO_ITEM, int32)
    masks, ties = np.empty(item_count // WIDTH + 1, np.int64), np.empty(item_count, int32)
    workspace = masks, ties, np.empty(item_count, batch.scores.dtype), np.empty(item_count, int32)
    _select_by_rank(batch, min_rank, max_rank, draws, workspace, selected_items)
    return selected_items


@compile_without_allocation
def _select_by_rank(
    batch: ScoreBatch, min_rank: int, max_rank: int, draws: NDArray, workspace: tuple, selected_items: NDArray
) -> None:
    scores, batch_items, stored_counts, candidate_counts, batch_columns = batch
    masks, ties, top_scores, top_items = workspace
    item_count, slot_count = scores.shape[1], draws.shape[1]
    deepest_rank = max_rank + slot_count - 1
    decay = 1.0  # rank × score ÷ maximum score of the last selection, which predicts the next one's score
    for row_index in range(len(scores)):
        row, items, columns = scores[row_index], _get_row_items(batch_items, row_index), batch_columns
        size, remaining = stored_counts[row_index], candidate_counts[row_index]
        omitted_count, threshold = item_count - size, scores.dtype.type(0)
        if slot_count > 1 and deepest_rank <= min(MAX_TOP_COPY_RANK, remaining):
            threshold = _find_top_threshold(row[:size], deepest_rank)
        if threshold > 0:  # every selection exceeds it, so continue with a copy of those scores
            size = remaining = _mark_columns(row[:size], GREATER, threshold, masks)
            _list_marked_items(masks, size, items[:0], ties)
            for index, column in enumerate(ties[:size]):
                top_scores[index], top_items[index] = row[column], items[column] if len(items) else column
            row, items, columns, omitted_count = top_scores, top_items, columns[:0], 0
        for slot in range(min(slot_count, remaining)):
            scaled_draw = draws[row_index, slot] * (min(max_rank, remaining) - min(min_rank, remaining) + 1)
            rank, tie_draw = min(min_rank, remaining) + int(scaled_draw), scaled_draw - int(scaled_draw)
            score = scores.dtype.type(0)
            if rank <= remaining - omitted_count:
                maximum = simd.reduce_max(_compute_lane_maxima(row[:size]))
                score = _select_kth_score(row[:size], rank, maximum, remaining - omitted_count, decay * maximum / rank)
                decay = rank * score / maximum
            item = _sample_tied_item(row[:size], items, score, tie_draw, item_count, masks, ties)
            selected_items[row_index, slot], remaining = item, remaining - 1
            if slot + 1 < slot_count:
                column = _find_column(items, columns, size, item, 0)
                new_size = _extend_row(row, items, size, column, item)
                row[column], size, omitted_count = -np.inf, new_size, omitted_count - (new_size - size)


@compile_kernel
def sum_positive_scores(batch: ScoreBatch) -> NDArray:
    """Return each row's sum of positive scores, in float64."""
    totals, lane_totals, zero = np.empty(len(batch.scores)), np.empty(WIDTH), simd.splat(0.0)
    for row_index, size in enumerate(batch.stored_counts):
        row, total = batch.scores[row_index, :size], zero
        for offset in range(0, size, WIDTH):
            total = total + simd.maximum(simd.to_float64(_load_padded(row, offset)), zero)
        simd.store(lane_totals, 0, total)
        totals[row_index] = lane_totals.sum()
    return totals


@compile_without_allocation
def rescale_scores(
    batch: ScoreBatch, user_factors: NDArray, item_factors: NDArray, item_offsets: NDArray, min_score: Any
) -> None:
    """Set each stored score to max(score, min_score) × user factor × item factor + item offset, except for -inf."""
    lowest_finite, minus_infinity = np.finfo(batch.scores.dtype).min, np.float32(-np.inf)

    def rescale_score(score: Any, user_factor: Any, item: Any) -> Any:
        value = max(score, min_score) * user_factor * item_factors[item] + item_offsets[item]
        value = value if value > lowest_finite else lowest_finite  # also replaces the NaN of inf × 0
        return value if score > minus_infinity else minus_infinity

    for row_index, user_factor in enumerate(user_factors):
        row, items = batch.scores[row_index], _get_row_items(batch.items, row_index)
        if len(items):
            for column in range(batch.stored_counts[row_index]):
                row[column] = rescale_score(row[column], user_factor, uint32(items[column]))
        else:  # a separate loop, so that it is vectorised
            for column in range(len(row)):
                row[column] = rescale_score(row[column], user_factor, column)


@compile_without_allocation
def add_weighted_scores(totals: NDArray, batch: ScoreBatch, user_weights: NDArray, omitted_score: Any) -> None:
    """Add each user's weight × their scores to `totals`. An omitted item has `omitted_score`. `batch` is modified."""
    for row_index, weight in enumerate(user_weights):
        row, total = batch.scores[row_index], totals[row_index]
        items = _get_row_items(batch.items, row_index)[: batch.stored_counts[row_index]]
        for column, item in enumerate(items):
            row[column] = total[uint32(item)] + row[column] * weight
        for column in range(len(total)):
            total[column] += (omitted_score if batch.items.size else row[column]) * weight
        for column, item in enumerate(items):
            total[uint32(item)] = row[column]


@compile_kernel
def store_top_zeros(batch: ScoreBatch, priors: NDArray, items_by_prior: NDArray, count: int) -> None:
    """Extend each packed row with the `count` omitted items of highest prior, and with their ties.

    If the rows share one order, they store all items afterwards.
    """
    is_stored = np.zeros(batch.items.shape[1], np.bool_)
    for row_index, size in enumerate(batch.stored_counts):
        row, items, new_size = batch.scores[row_index], _get_row_items(batch.items, row_index), size
        if len(batch.columns):
            row[size:], batch.stored_counts[row_index] = 0, len(row)
            continue
        for item in items[:size]:
            is_stored[uint32(item)] = True
        for item in items_by_prior:
            if new_size >= size + count and priors[item] < priors[items[new_size - 1]]:
                break
            if not is_stored[item]:
                new_size = _extend_row(row, items, new_size, new_size, item)
        for item in items[:size]:
            is_stored[uint32(item)] = False
        batch.stored_counts[row_index] = new_size


@compile_inline
def _sum_lane_weights(row: NDArray, items: NDArray, factors: NDArray, lane_totals: NDArray) -> None:
    """Write each lane's sum of max(score, 0) × factor. An item's lane is its index modulo WIDTH."""
    total = zero = simd.splat(0.0)
    for offset in range(0, 0 if len(items) else len(row), WIDTH):
        positive_scores = simd.maximum(simd.to_float64(_load_padded(row, offset)), zero)
        total = total + positive_scores * simd.maximum(_load_padded(factors, offset), zero)
    simd.store(lane_totals, 0, total)
    for column, item in enumerate(items[: len(row)]):
        lane_totals[uint32(item) % uint32(WIDTH)] += max(np.float64(row[uint32(column)]), 0.0) * factors[uint32(item)]


@compile_inline
def _list_lane_columns(items: NDArray, size: int, lane: int, columns: NDArray) -> NDArray:
    """Return the columns of a row's stored items in one lane, in item order. `columns` is the buffer."""
    count = 0
    for column in range(0 if len(items) else lane, size, 1 if len(items) else WIDTH):
        if not len(items) or uint32(items[column]) % uint32(WIDTH) == lane:
            index, count = count, count + 1
            while len(items) and index and items[columns[index - 1]] > items[column]:  # insertion sort
                columns[index], index = columns[index - 1], index - 1
            columns[index] = column
    return columns[:count]


@compile_without_allocation
def _sample_column(row: NDArray, items: NDArray, factors: NDArray, draw: float, workspace: tuple) -> int:
    """Sample a column with weights max(score, 0) × factor: first a lane, then one of its items. -1 if all are 0."""
    lane_totals, columns = workspace
    _sum_lane_weights(row, items, factors, lane_totals)
    remainder, selected_lane, selected_column = draw * lane_totals.sum(), -1, -1
    for lane in range(WIDTH):
        if lane_totals[lane] > 0:
            selected_lane = lane
            if remainder < lane_totals[lane]:
                break
            remainder -= lane_totals[lane]
    for column in _list_lane_columns(items, len(row) if selected_lane >= 0 else 0, max(selected_lane, 0), columns):
        weight = max(np.float64(row[column]), 0.0) * factors[items[column] if len(items) else column]
        if weight > 0:
            selected_column, remainder = column, remainder - weight
            if remainder < 0:
                break
    return selected_column


@compile_kernel
def sample_weighted(batch: ScoreBatch, factors: NDArray, draws: NDArray) -> NDArray:
    """For each user and slot, sample an item with weights max(score, 0) × factor, or uniformly if all weights are 0.

    `draws` is users × slots. `batch` is modified.
    """
    item_count, selected_items = batch.scores.shape[1], np.full(draws.shape, NO_ITEM, int32)
    masks, lane_totals, ties = np.empty(item_count // WIDTH + 1, np.int64), np.empty(WIDTH), np.empty(item_count, int32)
    for row_index, size in enumerate(batch.stored_counts):
        row, items = batch.scores[row_index], _get_row_items(batch.items, row_index)
        for slot, draw in enumerate(draws[row_index, : batch.candidate_counts[row_index]]):
            column = _sample_column(row[:size], items, factors, draw, (lane_totals, ties))
            if column < 0:  # tie all candidates at 0
                for index in range(size):
                    row[index] = 0 if row[index] > -np.inf else row[index]
                item = _sample_tied_item(row[:size], items, row.dtype.type(0), draw, item_count, masks, ties)
                column = _find_column(items, batch.columns, size, item, 0)
                size = _extend_row(row, items, size, column, item)
            selected_items[row_index, slot], row[column] = items[column] if len(items) else column, -np.inf
    return selected_items
