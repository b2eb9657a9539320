"""Parameters as papermill injects them, after the parameters cell."""

import pytest

from recsim import notebook

DEFAULTS = """\
seeds = None
n_values = None
heats = None
policies = None
cut = None
dataset = "movielens"
city = ""
user = None
time = True
sheet = None
header = None
min_rating = None
drop_missing = False
version = None
my_label = "first"
my_number = None
out = "build"
"""
SETTINGS = {"seeds": 3, "n_values": [1], "heats": [0.5], "policies": ["TopL(5)"], "cut": "2017-01-01"}


def start_with_injected(assignment):
    """Return the configuration of a notebook into which papermill has injected `assignment`."""
    namespace = {"In": ["", "import recsim", DEFAULTS, f"# Parameters\n{assignment}", "PROFILES = ...", "config = ..."]}
    exec(DEFAULTS + assignment, namespace)
    return notebook.start("mine", namespace, {"quick": SETTINGS})


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("n_values = '1,20, 300'", (1, 20, 300)),
        ("n_values = '[1,2]'", (1, 2)),
        ("n_values = 300", (300,)),
        ("n_values = [1, 20]", (1, 20)),
        ("n_values = ''", ()),
        ("heats = '0,0.5'", (0.0, 0.5)),
        ("policies = 'Trending(0.5, 0.1),TopL(3)'", ("Trending(0.5, 0.1)", "TopL(3)")),
        ("seeds = None", 3),
        ("seeds = '4'", 4),
        ("min_rating = 4", 4.0),
        ("drop_missing = 'TRUE'", True),
        ("header = 'false'", False),
        ("user = False", False),
        ("user = 2024", "2024"),
        ("version = None", None),
        ("city = ['Tampa', 'Tampa Bay']", ("Tampa", "Tampa Bay")),
    ],
)
def test_start_injected_value_gets_the_parameters_type(assignment, expected):
    assert repr(getattr(start_with_injected(assignment), assignment.split()[0])) == repr(expected)


@pytest.mark.parametrize("name", ["version", "out", "dataset", "city", "sheet", "user", "time", "cut"])
@pytest.mark.parametrize("text", ["1.10", "007", "false", "True", "Franklin, TN"])
def test_start_injected_text_stays_as_typed(name, text):
    assert getattr(start_with_injected(f"{name} = {text!r}"), name) == text


@pytest.mark.parametrize(
    "assignment",
    [
        "version = 1.1",
        "version = 7",
        "version = True",
        "out = 2024.1",
        "out = None",
        "dataset = 2024",
        "city = [1.1]",
        "sheet = 2024.1",
        "user = 1.1",
        "cut = 2016",
        "my_label = 1.1",
    ],
)
def test_start_text_that_papermill_coerced_raises_and_names_the_raw_flag(assignment):
    with pytest.raises(ValueError, match=f"must be text.* `-r {assignment.split()[0]} "):
        start_with_injected(assignment)


@pytest.mark.parametrize(
    "assignment",
    ["seeds = 'ten'", "seeds = 2.5", "seeds = True", "seeds = [1]", "n_values = '1;2'", "drop_missing = 'maybe'"],
)
def test_start_value_of_wrong_type_raises(assignment):
    with pytest.raises(ValueError, match=f"parameter {assignment.split()[0]} must be of type"):
        start_with_injected(assignment)


def test_start_misspelt_parameter_raises_and_lists_the_valid_ones():
    with pytest.raises(ValueError, match="unknown parameter 'seed'; the parameters are seeds, n_values, "):
        start_with_injected("seed = 3")


def test_start_added_parameter_without_a_type_is_accepted():
    assert start_with_injected("my_number = 1.5").profile_stamp == "any"


def test_start_users_comment_is_not_mistaken_for_the_injected_cell():
    namespace = {"In": ["", "import recsim", "# Parameters\nversion = 2\nout = 'build'"], "version": 2, "out": "build"}
    assert notebook.start("mine", namespace).version == 2
