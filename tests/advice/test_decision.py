import re

import numpy as np
import pandas as pd

from recsim import Diffusion, Network
from recsim.advice import decision, messages
from recsim.advice.decision import Objective, Verdict

CONTROLS = ["recent bestsellers", "bestsellers", "random offers"]


def generate_case(seed):
    """Return random test results, the names selected among them, and whether the split is temporal."""
    rng = np.random.RandomState(seed)
    ratios = np.append(1, rng.choice([0.5, 1, 1.1, 1.3, 3.5], 5, p=[0.4, 0.2, 0.15, 0.15, 0.1]))
    widths = np.append(0, rng.choice([0.04, 0.2], 5))
    results = pd.DataFrame(
        {"ratio": ratios, "ratio_low": ratios - widths, "ratio_high": ratios + widths},
        ["current", "candidate A", "candidate B", *CONTROLS],
    )
    results["found"], results["users"] = ratios * rng.choice([0.05, 0.25]), rng.choice([199, 200], p=[0.1, 0.9])
    results["exposure_gini"] = np.append(0.8, rng.choice([0.7, 0.803, 0.9], 5))
    is_temporal = rng.random_sample() < 0.95
    selected_count = 2 * (is_temporal and rng.random_sample() < 0.95)
    selected = rng.choice(results.index[:4], selected_count).tolist()
    return results.loc[list(dict.fromkeys(["current", *selected, *CONTROLS]))], selected, is_temporal


def test_render_decision_random_results_give_consistent_text():
    verdicts = set()
    for seed in range(400):
        results, selected, is_temporal = generate_case(seed)
        actual = decision.make_decision(results, selected, is_temporal)
        text = "\n".join(messages.render_decision(actual, Diffusion(), is_temporal, []))
        most_found, balanced = (results.loc[actual.advised_names[objective]] for objective in Objective)
        used, rejected = (set(re.findall(pattern, text)) for pattern in (r", use (.*?)\. It", r"selected (.*?)\. It"))
        significant = results[results["ratio_low"] > 1]
        verdicts.add(actual.verdict)

        assert most_found["found"] >= balanced["found"] >= results["found"]["current"]
        assert balanced["exposure_gini"] <= 0.805
        assert used == {most_found.name, balanced.name} - {"current"} <= set(significant.index) & set(selected)
        assert rejected == set(selected) - used - {"current"}
        assert text.startswith(f"Use {most_found.name}: ") == bool(used)
        assert not text.startswith("Keep what you have") or significant.empty
        for name in rejected:
            (paragraph,) = re.findall(rf"selected {name}\. It.*", text)
            assert "not significant" not in paragraph or name not in significant.index
            assert "at least its recall" not in paragraph or results["found"][name] <= most_found["found"]
        if not text.startswith(("Too little data", "No advice: this log")):
            assert results["users"].min() >= 200
            for name, row in significant.iterrows():
                if name in selected:
                    assert row["found"] <= (balanced if row["exposure_gini"] <= 0.805 else most_found)["found"]
                elif row["ratio_low"] > most_found["ratio"]:
                    assert re.search(f"A control has a higher recall.*[:;] {name}, with {row['ratio']:.2f}", text)
    assert verdicts == set(Verdict)


def test_count_later_rows_counts_each_source_row_under_its_first_kind():
    rows = [("ann", "tea", 1, 1), ("bo", "jam", 1, 1), ("bo", "post", 1, 1), (None, "tea", 1, 1), ("cy", "ham", -1, 1)]
    rows += [(None, "tea", 1, 5), ("ann", None, 1, 6), ("cy", "post", 1, 6)]  # guest, guest, excluded item
    rows += [("cy", "ham", 1, 6), ("cy", "ham", 1, 7), ("cy", "tea", 1, 7), ("ann", "ham", 1, 7)]  # new users, new item
    rows += [("ann", "tea", 1, 5)] * 4 + [("ann", "jam", 1, 8)] * 5  # repeats, tested
    rows += [(None, "tea", -1, 9), ("bo", "tea", -1, 9), ("bo", "tea", 1, None)]  # not counted
    frame = pd.DataFrame(rows, columns=["user", "item", "quantity", "time"])
    net = Network.from_frame(frame, time="time", drop_missing=True)
    actual = decision.count_later_rows(net, 5, np.flatnonzero(net.items == "post"))
    expected = {"guest": 2, "excluded item": 1, "new user": 3, "new item": 1, "repeat": 4, "tested": 5}
    assert actual.to_dict() == expected
