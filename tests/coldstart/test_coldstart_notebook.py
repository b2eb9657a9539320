"""The cold-start notebook on a user's own town."""

import re

import papermill
import pytest

from recsim import coldstart, paths, results

NOTEBOOK_PATH = paths.NOTEBOOKS / "08_cold_start.ipynb"
CUTOFF = "2016-07-01"


def run_notebook(directory, files, **parameters):
    """Run the notebook on the town in `files`. Return its saved tables by name, and the executed notebook as text."""
    (directory / "town").mkdir()
    for name, frame in files.items():
        frame.to_csv(directory / "town" / f"{name}.csv", index=False)
    parameters |= {"source": str(directory / "town"), "out": str(directory), "cut": CUTOFF}
    executed = papermill.execute_notebook(NOTEBOOK_PATH, None, parameters, progress_bar=False)
    tables = {path.stem.split("_")[2]: results.read(path) for path in (directory / "tables").glob("*.csv")}
    return tables, str(executed)


@pytest.mark.slow
def test_notebook_own_town_saves_tables_without_ids(tmp_path, frames, small_town):
    files = dict(zip(["reviews", "friends", "businesses"], frames, strict=True))
    saved, text = run_notebook(tmp_path, files, alphas=[0, 1])
    methods = saved["methods"].set_index(["test", "method"])
    expected = coldstart.evaluate(small_town, 2, cut=CUTOFF)
    assert methods.mrr_ratio_low["scenario 2"].tolist() == pytest.approx(expected.mrr_ratio_low.tolist(), rel=1e-5)
    assert saved["friends"].query("method == 'tey' and test == 'scenario 2'").users.sum() == expected.users[0]
    assert saved["years"].cut.unique().tolist() == ["2014-07-01", "2015-07-01", CUTOFF]
    assert saved["twenty"].groupby(["test", "table"]).size().tolist() == [20] * 4
    assert saved["parts"].method.nunique() == 8
    spread = saved["spread"].set_index("table")
    paper_means = spread["mean"].filter(like="paper").round(4).tolist()
    assert paper_means == [0.57, 0.5725, 0.61, 0.5683, 0.6017, 0.3425, 0.3425, 0.3108, 0.3383]
    # 1 / rank has a standard deviation of 0.29 in a random ranking, so a mean of 20 lies within 0.127 of chance.
    assert (spread.high.random - spread.low.random).tolist() == pytest.approx([2 * 0.127] * 2, abs=0.02)
    assert not re.search(r"(user|place)\d", "".join(table.to_csv() for table in saved.values()))
    assert not re.search(r"user\d\d\d", text)


@pytest.mark.slow
def test_notebook_tiny_town_without_newcomers_or_categories_prints_notes(tmp_path, frames):
    reviews, friends, businesses = frames
    early_user_ids = reviews.user_id[reviews.date < "2015"].unique()[:8]
    reviews = reviews[reviews.user_id.isin(early_user_ids) & (reviews.date < "2017")]
    files = {"reviews": reviews.assign(stars=1), "friends": friends, "businesses": businesses.assign(categories="")}
    saved, text = run_notebook(tmp_path, files)
    assert "scenario 2" not in set(saved["methods"].test)
    assert saved["methods"].mrr_low.isna().all()
    assert re.search(r"Note: the data end \d+ days into the 356", text)
    assert "without its interest term." in text
