"""Three algorithms for A·diag(source_item_weights)·Aᵀ·diag(user_weights)·A·diag(target_item_weights).

| Algorithm             | Work                              | Fastest for             |
|-----------------------|-----------------------------------|-------------------------|
| `score_through_users` | users × links, 32 users at a time | dense networks          |
| `score_through_items` | links × a row of the item matrix  | many users, as in shops |
| `score_along_paths`   | the paths of length 3             | sparse networks         |
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from recsim.kernels import simd
from recsim.kernels.jit import compile_inline, compile_kernel, compile_without_allocation
from recsim.kernels.simd import HALF_WIDTH, TILE_WIDTH, WIDTH

SIMD_SHA256 = "b0b1e7d76e9f7576a64c9bc2cec7b2406c7793a64603f1a15c52a5afbcb86090"
MAX_MATRIX_BYTES, MAX_MATRIX_BYTES_PER_LINK = 2**27, 400  # the item matrix is limited to the larger of these
SPARSE_COST = 2  # of a float in a sparse row of the item matrix, relative to one in a dense row
MAX_SMALL_NETWORK_SIZE = 2**22  # users × items
DENSE = -1  # the entry count that marks a dense row


class WeightedGraph(NamedTuple):
    """A network's CSR arrays by user and by item, and the three diagonal weight matrices."""

    indptr: NDArray
    indices: NDArray
    item_indptr: NDArray
    user_indices: NDArray
    source_item_weights: NDArray
    user_weights: NDArray
    target_item_weights: NDArray


@compile_inline
def _get_row_range(indptr: NDArray, row: int) -> range:
    return range(uint32(indptr[row]), uint32(indptr[row + 1]))


@compile_kernel
def compute_row_widths(graph: WeightedGraph) -> NDArray:
    """Return the floats to reserve for each row of the item matrix: one an item if dense, otherwise two a path."""
    indptr, indices, item_count = graph.indptr, graph.indices, len(graph.source_item_weights)
    widths = np.zeros(item_count, np.int64)
    for user in range(len(indptr) - 1):
        for link in _get_row_range(indptr, user):
            widths[uint32(indices[link])] += 2 * (indptr[user + 1] - indptr[user])
    for item, width in enumerate(widths):
        aligned_width = width + -width % TILE_WIDTH
        is_dense = width * SPARSE_COST >= item_count or aligned_width >= item_count
        widths[item] = item_count + -item_count % WIDTH if is_dense else aligned_width
    return widths


@compile_kernel
def estimate_costs(graph: WeightedGraph) -> tuple[float, float, float]:
    """Return the approximate nanoseconds to score all users through users, through items and along paths.

    The constants come from benchmarks. They are equal on every machine, because the algorithm affects the last bits.
    """
    indptr, indices, item_indptr = graph.indptr, graph.indices, graph.item_indptr
    user_count, item_count, link_count = float(len(indptr) - 1), float(len(item_indptr) - 1), float(len(indices))
    item_pair_count = path_count = 0.0
    for user in range(len(indptr) - 1):
        degree, neighbour_count = float(indptr[user + 1] - indptr[user]), np.int64(0)
        for link in _get_row_range(indptr, user):
            item = uint32(indices[link])
            neighbour_count += np.int64(item_indptr[item + uint32(1)] - item_indptr[item])
        item_pair_count += degree * degree
        path_count += (degree + 1) * neighbour_count
    output_cost = user_count * item_count * (0.4 if item_count < 8192 else 0.8)  # longer rows exceed the L2 cache
    stored_count, addition_count = item_count * item_count, link_count * item_count
    if user_count * item_count > MAX_SMALL_NETWORK_SIZE:  # in a small network, sparse rows save too little to count
        stored_count = addition_count = 0.0
        for row, width in enumerate(compute_row_widths(graph)):
            stored_count += width
            addition_count += float(item_indptr[row + 1] - item_indptr[row]) * min(width * SPARSE_COST, item_count)
    item_matrix_cost = 0.5 * (stored_count + item_pair_count) + 0.08 * addition_count + output_cost
    if 4 * stored_count > max(MAX_MATRIX_BYTES, MAX_MATRIX_BYTES_PER_LINK * link_count):
        item_matrix_cost = np.inf
    return 0.06 * user_count * link_count + output_cost, item_matrix_cost, path_count


@compile_inline
def _align_buffer(buffer: NDArray) -> NDArray:
    """Return the floats of `buffer` from its first cache line boundary, which skips fewer than 16."""
    return buffer[(-np.int64(buffer.ctypes.data) & 63) // 4 :]


@compile_kernel
def pack_items(item_indptr: NDArray) -> tuple[NDArray, NDArray, int]:
    """Return a permutation of the items, its inverse, and the number of leading items that need a score.

    An item without links scores zero, and a feedback loop soon leaves most items without links.
    """
    degrees = item_indptr[1:] - item_indptr[:-1]
    linked_count, columns = np.count_nonzero(degrees), np.arange(len(degrees)).astype(np.int32)
    if linked_count > 0.7 * len(degrees):  # the permutation would cost more than it saves
        return columns, columns, len(degrees)
    ends, items = np.bincount(degrees)[::-1].cumsum()[::-1], np.empty_like(columns)
    for item, degree in enumerate(degrees):  # counting sort, by descending degree
        ends[degree] -= 1
        columns[item], items[ends[degree]] = ends[degree], item
    return items, columns, int(linked_count)


@compile_inline
def _load_neighbour(values: NDArray, neighbours: NDArray, link: int) -> Any:
    return simd.load_half(values, np.int64(uint32(neighbours[link])) * HALF_WIDTH)


@compile_without_allocation
def _sum_neighbours(adjacency: tuple, nodes: NDArray, source: NDArray, target: NDArray, target_rows: NDArray) -> None:
    """Set row `target_rows[i]` of `target` to the weight of `nodes[i]` × the sum of its neighbours' rows of `source`.

    Two nodes are summed at a time, which hides the latency of the additions and reuses cached neighbours.
    """
    indptr, neighbours, weights = adjacency
    for index_a in range(0, len(nodes), 2):
        index_b = min(index_a + 1, len(nodes) - 1)
        node_a, node_b = uint32(nodes[index_a]), uint32(nodes[index_b])
        sum_a = sum_b = simd.splat_half(np.float32(0))
        start_a, stop_a = uint64(indptr[node_a]), uint64(indptr[node_a + 1])
        start_b, stop_b = uint64(indptr[node_b]), uint64(indptr[node_b + 1])
        common_length = min(stop_a - start_a, stop_b - start_b)
        for offset in range(common_length):
            sum_a = sum_a + _load_neighbour(source, neighbours, start_a + offset)
            sum_b = sum_b + _load_neighbour(source, neighbours, start_b + offset)
        for link in range(start_a + common_length, stop_a):
            sum_a = sum_a + _load_neighbour(source, neighbours, link)
        for link in range(start_b + common_length, stop_b):
            sum_b = sum_b + _load_neighbour(source, neighbours, link)
        simd.store(target, np.int64(target_rows[index_a]) * HALF_WIDTH, sum_a * simd.splat_half(weights[node_a]))
        simd.store(target, np.int64(target_rows[index_b]) * HALF_WIDTH, sum_b * simd.splat_half(weights[node_b]))


@compile_inline
def _set_source_items(graph: WeightedGraph, users: NDArray, item_values: NDArray, factor: int) -> None:
    """In each user's lane, set their linked items to `factor` × the source item weight."""
    for lane, user in enumerate(users):
        for link in _get_row_range(graph.indptr, user):
            item = uint32(graph.indices[link])
            item_values[uint64(item * HALF_WIDTH + lane)] = graph.source_item_weights[item] * np.float32(factor)


@compile_kernel
def score_through_users(
    graph: WeightedGraph, users_by_degree: NDArray, users: NDArray, items: NDArray, scores: NDArray
) -> None:
    """Write the scores of `items` to the start of each row, by two passes over all links with one lane a user.

    The order `users_by_degree` makes the loop lengths predictable. The row count of `scores` must be a multiple of
    TILE_WIDTH. Up to TILE_WIDTH - 1 further columns are overwritten with undefined values.
    """
    item_values = _align_buffer(np.zeros((len(graph.source_item_weights) + 1) * HALF_WIDTH, np.float32))
    user_values = _align_buffer(np.empty((len(graph.user_weights) + 1) * HALF_WIDTH, np.float32))
    tile, tile_rows = _align_buffer(np.empty((TILE_WIDTH + 1) * HALF_WIDTH, np.float32)), np.arange(TILE_WIDTH)
    adjacency = graph.indptr, graph.indices, graph.user_weights
    for start in range(0, len(users), HALF_WIDTH):
        lane_users = users[start : start + HALF_WIDTH]
        _set_source_items(graph, lane_users, item_values, 1)
        _sum_neighbours(adjacency, users_by_degree, item_values, user_values, users_by_degree)
        _set_source_items(graph, lane_users, item_values, 0)
        _score_target_items(graph, items, user_values, tile, tile_rows, scores[start:], len(lane_users))


@compile_without_allocation
def _score_target_items(
    graph: WeightedGraph,
    items: NDArray,
    user_values: NDArray,
    tile: NDArray,
    tile_rows: NDArray,
    scores: NDArray,
    row_count: int,
) -> None:
    """Sum the users' values for TILE_WIDTH items at a time, and transpose each tile into columns of `scores`."""
    adjacency = graph.item_indptr, graph.user_indices, graph.target_item_weights
    for start in range(0, len(items), TILE_WIDTH):
        tile_items = items[start : start + TILE_WIDTH]
        _sum_neighbours(adjacency, tile_items, user_values, tile, tile_rows)
        if start + TILE_WIDTH <= scores.shape[1]:
            for lane in range(0, row_count, TILE_WIDTH):
                simd.transpose(tile[lane:], scores[lane, start:], scores.shape[1])
        else:
            for lane in range(row_count):
                for column in range(len(tile_items)):
                    scores[lane, start + column] = tile[column * HALF_WIDTH + lane]


@compile_inline
def _scatter_add(value: Any, targets: NDArray, links: range, totals: NDArray, nonzeros: NDArray, count: int) -> int:
    """Add a positive `value` to the links' targets. Append new targets to `nonzeros[:count]`, and return its length."""
    for link in links:
        target = uint32(targets[link])
        nonzeros[uint32(count)] = target  # unconditional, because a branch here would be mispredicted
        count += totals[target] == 0
        totals[target] += value
    return count


@compile_kernel
def build_item_matrix(graph: WeightedGraph, widths: NDArray, zeros: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return the flattened items × items factor of the product, and each row's offset and entry count.

    A dense row has an entry for every item, and a sparse row has (entry, item) pairs.
    `zeros` is the buffer, of length sum(widths) + 2 × WIDTH.
    """
    indptr, indices, item_indptr, user_indices, source_item_weights, user_weights, target_item_weights = graph
    matrix, item_count = _align_buffer(zeros), len(source_item_weights)
    row_offsets, entry_counts = widths.cumsum() - widths, np.full(item_count, DENSE)
    totals, nonzeros = np.zeros(item_count, np.float32), np.empty(item_count + 1, np.int32)
    for item in range(item_count):
        row, count, is_dense = matrix[row_offsets[item] :], 0, widths[item] >= item_count
        for item_link in _get_row_range(item_indptr, item):
            if item_link + 16 < len(user_indices):  # in a large network, each user's links are a cache miss
                simd.prefetch(indptr, np.int64(user_indices[item_link + 16]))
                simd.prefetch(user_weights, np.int64(user_indices[item_link + 16]))
                simd.prefetch(indices, np.int64(indptr[user_indices[item_link + 8]]))
            user = user_indices[item_link]
            weight = source_item_weights[item] * user_weights[user]
            if is_dense:
                for link in _get_row_range(indptr, user):
                    row[uint32(indices[link])] += weight
            else:
                count = _scatter_add(weight, indices, _get_row_range(indptr, user), totals, nonzeros, count)
        if is_dense:
            for target in range(item_count):
                row[target] *= target_item_weights[target]
        else:
            integer_row, entry_counts[item] = row.view(np.int32), count
            for index, target in enumerate(nonzeros[:count]):
                row[2 * index], integer_row[2 * index + 1] = totals[target] * target_item_weights[target], target
                totals[target] = 0
    return matrix, row_offsets, entry_counts


@compile_kernel
def compute_item_row(graph: WeightedGraph, item: int) -> NDArray:
    """Return one row of the item matrix, without building the others."""
    row = np.zeros(len(graph.source_item_weights), np.float32)
    for item_link in _get_row_range(graph.item_indptr, item):
        user = graph.user_indices[item_link]
        for link in _get_row_range(graph.indptr, user):
            row[uint32(graph.indices[link])] += graph.user_weights[user]
    return row * graph.source_item_weights[item] * graph.target_item_weights


@compile_kernel
def write_ease_weights(inverse: NDArray, items: NDArray, weights: NDArray) -> None:
    """Write I − P·diag(1 / diag P) to the rows and columns `items` of `weights`, from the lower triangle of P.

    `weights` may be `inverse` itself. Reading TILE_WIDTH rows at a time keeps the transposed writes in the cache.
    """
    factors = -1 / np.diag(inverse)
    for start in range(0, len(items), TILE_WIDTH):
        for column in range(min(start + TILE_WIDTH, len(items))):
            for row in range(max(start, column), min(start + TILE_WIDTH, len(items))):
                value, i, j = inverse[row, column] * (row != column), uint32(items[row]), uint32(items[column])
                weights[i, j], weights[j, i] = value * factors[column], value * factors[row]


@compile_without_allocation
def score_through_items(graph: WeightedGraph, item_matrix: tuple, users: NDArray, scores: NDArray) -> None:
    """Write the sum of each user's rows of the item matrix to `scores`, which is flat and padded by WIDTH floats.

    Rows are added in item order, so the result does not depend on whether a row is dense or sparse.
    """
    matrix, row_offsets, entry_counts = item_matrix
    item_count, integer_matrix = len(graph.source_item_weights), matrix.view(np.int32)
    for row_index, user in enumerate(users):
        row, items = scores[row_index * item_count :], graph.indices[graph.indptr[user] : graph.indptr[user + 1]]
        start = 0
        while True:
            stop = start
            while stop < len(items) and entry_counts[items[stop]] == DENSE:
                stop += 1
            if start == 0 or stop > start:
                _add_dense_rows(matrix, row_offsets, items[start:stop], start > 0, row, item_count)
            if stop == len(items):
                break
            row_offset = row_offsets[items[stop]]
            for offset in range(uint64(row_offset), uint64(row_offset + 2 * entry_counts[items[stop]]), uint64(2)):
                row[uint32(integer_matrix[offset + uint64(1)])] += matrix[offset]
            start = stop + 1


@compile_inline
def _add_dense_rows(
    matrix: NDArray, row_offsets: NDArray, items: NDArray, is_initialized: bool, row: NDArray, item_count: int
) -> None:
    """Add the rows of `items` to `row`, or overwrite it if it is not initialized. The sum stays in registers."""
    for column in range(0, item_count, WIDTH):
        total = simd.load(row, column) if is_initialized else simd.splat(np.float32(0))
        for item in items:
            offset = row_offsets[uint32(item)] + column
            for cache_line in range(0, WIDTH, TILE_WIDTH):  # the matrix is larger than the L2 cache
                simd.prefetch(matrix, offset + 2 * WIDTH + cache_line)
            total = total + simd.load(matrix, offset)
        simd.store(row, column, total)  # the next user overwrites any lanes past the end of this row


@compile_kernel
def score_along_paths(graph: WeightedGraph, users: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return each user's nonzero scores, their items and their count, by Gustavson's algorithm.

    A user's linked items come first.
    """
    indptr, indices, item_indptr, user_indices, source_item_weights, user_weights, target_item_weights = graph
    user_count, item_count = len(user_weights), len(source_item_weights)
    buffer = np.empty((2, len(users), item_count), np.int32)  # glibc would unmap two separate arrays on every call
    scores, items, stored_counts = buffer[0].view(np.float32), buffer[1], np.empty(len(users), np.int64)
    user_values, neighbours = np.zeros(user_count, np.float32), np.empty(user_count + 1, np.int32)
    item_values, nonzeros = np.zeros(item_count, np.float32), np.empty(item_count + 1, np.int32)
    for row, user in enumerate(users):
        neighbour_count = nonzero_count = 0
        for link in _get_row_range(indptr, user):
            item = uint32(indices[link])
            value, links = source_item_weights[item], _get_row_range(item_indptr, item)
            neighbour_count = _scatter_add(value, user_indices, links, user_values, neighbours, neighbour_count)
        for index in range(-1, neighbour_count):
            neighbour = uint32(user if index < 0 else neighbours[index])
            if user_values[neighbour] > 0:
                value, links = user_values[neighbour] * user_weights[neighbour], _get_row_range(indptr, neighbour)
                nonzero_count = _scatter_add(value, indices, links, item_values, nonzeros, nonzero_count)
                user_values[neighbour] = 0
        for index in range(nonzero_count):
            item = uint32(nonzeros[index])
            scores[row, index], items[row, index] = item_values[item] * target_item_weights[item], item
            item_values[item] = 0
        stored_counts[row] = nonzero_count
    return scores, items, stored_counts
