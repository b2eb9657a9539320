"""The command `recsim recommend`."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from recsim import output, results
from recsim.advice.serving import iter_recommendations
from recsim.cli import flags
from recsim.io import datasets, lists, sources
from recsim.simulation.config import SimulationConfig
from recsim.validation import check_integer

# The arguments of `add_argument`, by parameter name.
FLAGS: dict[str, dict[str, Any]] = {
    "dataset": {"required": True, "help": "a file, a directory or quoted glob of files, or a data set's name"},
    "recommender": {"help": "a built-in such as 'EASE(200)', or module:function (default: Diffusion)"},
    "policy": {"help": "a built-in such as Trending, or module:function (default: the top items)"},
    "k": {"type": int, "default": 10, "help": "the number of items for each user (default: %(default)s)"},
    "users": {"metavar": "FILE", "help": "the users to recommend to, one id per line (default: all)"},
    "basket": {"nargs": "+", "metavar": "ITEM", "help": "recommend to one new user who has these items"},
    "exclude_items": flags.RUN_FLAGS["exclude_items"],
    "seed": {"type": int, "default": 0, "help": "the seed of tie-breaking and sampling (default: %(default)s)"},
    "out": {"type": Path, "metavar": "FILE", "help": "the CSV file to write (default: standard output)"},
}


def export_recommendations(options: argparse.Namespace) -> None:
    """Write each user's top k items as CSV: user, rank, item, score and fallback."""
    # The other arguments are validated first, because reading the log may take minutes.
    config = SimulationConfig().with_options(
        recommender=options.recommender,
        policy=options.policy,
        slots=check_integer(options.k, "-k", min_value=1, max_value=1000),
        seed=options.seed,
        exclude_items=lists.read_ids(options.exclude_items),
    )
    users = lists.read_ids(options.users) if options.users else None
    output_path = options.out and options.out.expanduser()
    if output_path and os.path.lexists(output_path):
        inputs = [options.users, options.exclude_items, not datasets.match_name(options.dataset) and options.dataset]
        is_input = any(output_path.samefile(file) for source in inputs if source for file in sources.list_files(source))
        if is_input or not output_path.is_file(follow_symlinks=False):
            raise ValueError(f"--out {output_path} must be a new path, or a regular file that is not an input")
    read_options = {name: value for name in flags.READ_FLAGS if (value := getattr(options, name)) is not None}
    net = datasets.load(options.dataset, time=read_options.pop("time", True), **read_options)
    print(net, file=sys.stderr)

    chunks = (  # as categoricals, each distinct id is escaped only once
        results.encode_rows(frame.astype({"user": "category", "item": "category"}), header=index == 0)
        for index, frame in enumerate(iter_recommendations(net, config, users, options.basket, progress=True))
    )
    if output_path:
        output.write_files(output_path.parent, {output_path.name: chunks})
    else:
        sys.stdout.buffer.writelines(chunks)
