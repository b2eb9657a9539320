import json
import zipfile

import pandas as pd
import pytest

from recsim import coldstart
from recsim.coldstart import Town, loading

REVIEWS = [
    {"user_id": "007", "business_id": "b1", "stars": 5, "date": "2016-03-25", "text": 'Good,\n"really"'},
    {"user_id": "7", "business_id": "b1", "stars": 3, "date": "2016-04-01", "text": ""},
    {"user_id": "7", "business_id": "b1", "stars": 4, "date": "2016-05-02", "text": "Again"},
    {"user_id": "ann", "business_id": "b2", "stars": 1, "date": "2017-01-02", "text": "?"},
    {"user_id": "far", "business_id": "b3", "stars": 2, "date": "2016-01-02", "text": "Away"},
]
FRIENDS = {"007": ["7", "7", "ghost", "far"], "7": [], "ann": ["7", "ann"], "far": ["007"]}
BUSINESSES = [
    {"business_id": "b1", "name": "Café", "city": "Coeur d'Alene", "categories": ["Food", "Beer, Wine"]},
    {"business_id": "b2", "name": "Two", "city": "coeur d'alene ", "categories": []},
    {"business_id": "b3", "name": "Three", "city": "Tampa", "categories": ["Food"]},
]
CITY = "Coeur d'Alene"
FILE_NAMES = {
    "own": ("reviews.csv", "friends.csv", "businesses.csv"),
    "2017": ("review.json", "user.json", "business.json"),
    "2022": tuple(f"yelp_academic_dataset_{table}.json" for table in ("review", "user", "business")),
    "kaggle": ("yelp_review.csv", "yelp_user.csv", "yelp_business.csv"),
}


@pytest.fixture
def directory(tmp_path):
    (path := tmp_path / "it's [a] *directory").mkdir()
    return path


def write_town(directory, layout, reviews=REVIEWS, businesses=BUSINESSES):
    users = [{"user_id": user, "friends": ", ".join(friends) or "None"} for user, friends in FRIENDS.items()]
    if layout == "own":
        users = [{"user_id": user, "friend_id": friend} for user in FRIENDS for friend in FRIENDS[user] or [None]]
    if layout == "2017":
        users = [{"user_id": user, "friends": friends} for user, friends in FRIENDS.items()]
    else:
        delimiter = ", " if layout == "2022" else ";"
        businesses = [row | {"categories": delimiter.join(row["categories"]) or None} for row in businesses]
    if layout == "kaggle":
        businesses = [row | {"name": f'"{row["name"]}"'} for row in businesses]
    paths = [directory / name for name in FILE_NAMES[layout]]
    for path, records in zip(paths, (reviews, users, businesses), strict=True):
        if path.suffix == ".json":
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        else:
            pd.DataFrame(records).to_csv(path, index=False)
    return paths


def load_dates(directory, dates, **options):
    write_town(directory, "own", [REVIEWS[1] | {"date": date} for date in dates])
    return coldstart.load(directory, **options).reviews.date.dt.strftime("%Y-%m-%d %H:%M").tolist()


def assert_towns_equal(actual, expected):
    pd.testing.assert_frame_equal(actual.reviews, expected.reviews)
    pd.testing.assert_frame_equal(actual.businesses, expected.businesses)
    assert actual.users.equals(expected.users)
    assert (actual.friends != expected.friends).nnz == 0
    assert actual.summary().to_dict() == expected.summary().to_dict()


@pytest.mark.parametrize("layout", FILE_NAMES)
def test_load_every_layout_gives_same_town(directory, layout):
    write_town(directory, layout)
    town = coldstart.load(directory, CITY.upper())
    assert town.name == CITY
    assert town.users[town.reviews.user_index].tolist() == ["007", "7", "7", "ann"]
    assert town.reviews.stars.tolist() == [5, 3, 4, 1]
    assert town.reviews.date.tolist() == [pd.Timestamp(review["date"]) for review in REVIEWS[:4]]
    assert town.businesses[["name", "categories"]].values.tolist() == [["Café", ("Beer", "Food", "Wine")], ["Two", ()]]
    assert town.friends[:3, :3].toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert town.friend_counts[:3].tolist() == [3, 2, 1]
    assert town.summary()[["reviews elsewhere", "repeat reviews"]].tolist() == [1, 1]


def test_load_and_from_frames_with_aliases_give_same_town(directory):
    tables = {
        "reviews": "Customer,venue,score,Timestamp\n1,x,4,1456800000\n2,y,2.5,1459500000\n3,y,5,1459600000\n",
        "friends": 'userID,friends\n1,"2, 3, 9"\n2,3.0\n3,\n',
        "businesses": "place_id,Category,lat,lng\nx,Tea,1.5,-2\ny,Jam,,\ny,Art,3,4\n",
    }
    for name, text in tables.items():
        (directory / f"{name}.csv").write_text(text)
    town = coldstart.load(directory)
    assert town.reviews.stars.tolist() == [4, 2.5, 5]
    assert town.businesses.values.tolist() == [["x", ("Tea",), 1.5, -2], ["y", ("Art", "Jam"), 3, 4]]
    assert town.friend_counts.tolist() == [3, 2, 2, 1]
    assert_towns_equal(Town.from_frames(*(pd.read_csv(directory / f"{name}.csv") for name in tables)), town)


@pytest.mark.parametrize(
    ("write_options", "load_options"),
    [
        ({"sep": ";", "decimal": ",", "lineterminator": "\r\n", "encoding": "utf-8-sig"}, {}),
        ({"sep": "\t", "encoding": "utf-16"}, {"encoding": "utf-16"}),
        ({"quoting": 1, "date_format": "%d.%m.%Y"}, {}),
        ({"date_format": "%y%d%m"}, {"time_format": "%y%d%m"}),
    ],
)
def test_load_spreadsheet_exports_give_same_town(directory, frames, write_options, load_options):
    frames = [*frames[:2], frames[2].round(4)]
    for name, frame in zip(FILE_NAMES["own"], frames, strict=True):
        frame.to_csv(directory / name, index=False, **write_options)
    assert_towns_equal(coldstart.load(directory, **load_options), Town.from_frames(*frames))


@pytest.mark.parametrize("layout", FILE_NAMES)
def test_load_missing_column_truncated_line_or_missing_file_names_the_file(directory, layout):
    undated = [{key: value for key, value in review.items() if key != "date"} for review in REVIEWS]
    review_path, friend_path, _ = write_town(directory, layout, undated)
    with pytest.raises(ValueError, match=f"{review_path.name}.*named date"):
        coldstart.load(directory, CITY)
    write_town(directory, layout)
    review_path.write_bytes(review_path.read_bytes()[:-12])
    with pytest.raises(ValueError, match=f"{review_path.name}.*line [57]"):
        coldstart.load(directory, CITY)
    friend_path.unlink()
    with pytest.raises(FileNotFoundError, match=f"has no {friend_path.name}"):
        coldstart.load(directory, CITY)


@pytest.mark.parametrize("layout", ["own", "2022"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"user_id": ""}, "user_id is missing"),
        ({"stars": "five"}, "stars must be a number"),
        ({"date": ""}, "date is missing"),
        ({"date": "2016-02-30"}, "the date cannot be read"),
    ],
)
def test_load_invalid_cell_names_file_and_line(directory, layout, changes, message):
    review_path, *_ = write_town(directory, layout, [REVIEWS[1], REVIEWS[2] | changes])
    with pytest.raises(ValueError, match=f"{review_path.name}, line {3 if layout == 'own' else 2}: {message}"):
        coldstart.load(directory, CITY)


def test_load_unknown_or_omitted_city_raises(directory):
    write_town(directory, "2022")
    with pytest.raises(ValueError, match=r"no city 'Tmapa'. The nearest names are .*'Tampa' \(1\)"):
        coldstart.load(directory, "Tmapa")
    with pytest.raises(ValueError, match="several cities; pass city="):
        coldstart.load(directory)
    with pytest.raises(ValueError, match=r"review\.json has no eligible user for scenario 1"):
        coldstart.evaluate(coldstart.load(directory, "Tampa"))
    with pytest.raises(ValueError, match="is a single town"):
        coldstart.load("demo", "Tampa")


def test_load_city_without_businesses_raises(directory):
    write_town(directory, "own")[2].unlink()
    with pytest.raises(ValueError, match="no business has a city; omit city="):
        coldstart.load(directory, "Tampa")


def test_load_city_spellings_are_merged_and_similar_names_warn(directory):
    names = ["Saint-Jérôme", "Saint Jerome", "St. Jerome"]
    write_town(directory, "own", businesses=[row | {"city": name} for row, name in zip(BUSINESSES, names, strict=True)])
    with pytest.warns(UserWarning, match=r"excluded: 'St\. Jerome' \(1\)"):
        assert coldstart.load(directory, "saint jerome").businesses.index.tolist() == ["b1", "b2"]
    assert len(coldstart.load(directory, ["Saint Jerome", "St Jérôme"]).reviews) == 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", ["own", "2022"])
def test_load_city_in_two_states_requires_the_state(directory, layout):
    locations = [{"city": "Salem", "state": state} for state in ("OR", "or", "MA")]
    write_town(
        directory, layout, businesses=[row | location for row, location in zip(BUSINESSES, locations, strict=True)]
    )
    with pytest.raises(ValueError, match=r"several states; pass city=.*'Salem, OR' \(2\), 'Salem, MA' \(1\)"):
        coldstart.load(directory, "Salem")
    town = coldstart.load(directory, "salem, or")
    assert (town.name, town.businesses.index.tolist()) == ("Salem, OR", ["b1", "b2"])
    assert len(coldstart.load(directory, ["Salem, OR", "Salem, MA"]).businesses) == 3


def test_load_city_on_one_of_a_business_rows_keeps_all_categories(directory):
    write_town(directory, "own")[2].write_text("business_id,city,category\nb1,Reno,Tea\nb1,,Jam\nb2,Boise,Art\n")
    assert coldstart.load(directory, "Reno").businesses.categories.tolist() == [("Jam", "Tea")]


def test_load_city_float_business_id_matches_and_missing_one_raises(directory):
    *_, business_path = write_town(directory, "own", [review | {"business_id": 7} for review in REVIEWS])
    business_path.write_text("business_id,city\n7.0,Reno\n8.0,Boise\n")
    assert len(coldstart.load(directory, "Reno").reviews) == 5
    business_path.write_text("business_id,city\n7.0,Reno\n,Reno\n")
    with pytest.raises(ValueError, match=r"businesses\.csv, line 3: business_id is missing"):
        coldstart.load(directory, "Reno")


def test_load_incomplete_businesses_and_no_friendships_warns(directory):
    _, friend_path, business_path = write_town(directory, "own")
    friend_path.write_text("user_id,friend_id\n")
    business_path.write_text("Our places\nBusiness ID;Categories;Latitude;Longitude\nb1;Food;34,5;-119,25\nb9;Food;;\n")
    with pytest.warns(UserWarning, match="businesses.csv lacks 2 of the reviewed businesses"):
        town = coldstart.load(directory)
    assert town.businesses.loc["b1"].tolist() == ["b1", ("Food",), 34.5, -119.25]
    assert (len(town.reviews), town.friends.nnz, town.summary()["businesses without reviews"]) == (5, 0, 1)
    assert coldstart.recommend(town, "007").business_id.tolist() == ["b2", "b3"]


def test_load_ambiguous_date_requires_dayfirst(directory):
    with pytest.raises(ValueError, match=r"reviews\.csv, line 2: .*dayfirst="):
        load_dates(directory, ["01/02/2016"])
    assert load_dates(directory, ["01/02/2016"], dayfirst=True) == ["2016-02-01 00:00"]
    assert load_dates(directory, ["01/02/2016"], dayfirst=False) == ["2016-01-02 00:00"]


@pytest.mark.parametrize(
    "date",
    [
        "2019-07-21 14:30:00 UTC+05:00",
        "201907210930",
        "1.5637014e+009",
        "1563701400000000",
        "Sun Jul 21 09:30:00 +0000 2019",
        "07 21, 2019 09:30",
    ],
)
def test_load_any_date_format_gives_utc(directory, date):
    assert load_dates(directory, [date]) == ["2019-07-21 09:30"]


def test_load_without_stars_or_businesses_accepts_usual_names(directory):
    (directory / "reviews.csv").write_text("Customer,Item ID,Timestamp\n1,x,1456800000\n2.0,y,1459500000\n")
    (directory / "Friends.csv").write_text("userID;friendID\n1;2.0\n2;\n")
    town = coldstart.load(directory)
    assert (town.users.tolist(), town.friends.nnz, town.businesses.categories.tolist()) == (["1", "2"], 2, [(), ()])
    assert town.reviews.stars.tolist() == [1, 1]
    (directory / "Friends.csv").write_text("userID;friendID\nu1;u2\n")
    with pytest.raises(ValueError, match="no friend is a reviewer"):
        coldstart.load(directory)


def test_load_archive_explains_how_to_unpack(directory):
    zipfile.ZipFile(archive_path := directory / "Yelp-JSON.zip", "w").close()
    assert loading.is_town(directory)
    for source in directory, archive_path:
        with pytest.raises(FileNotFoundError, match=r"python -m zipfile -e.*python -m tarfile -e"):
            coldstart.load(source)


def test_list_town_files_omits_unread_and_absent_files(directory):
    (directory / "notes.csv").touch()
    assert not loading.is_town(directory)
    paths = write_town(directory, "own")
    assert loading.is_town(directory)
    assert loading.list_town_files(directory) == paths
    paths[2].unlink()
    assert loading.list_town_files(directory) == paths[:2]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("reno", [13286, 4371, 134325]), ("ciao", [7375, 105114, 284086])])
def test_load_named_town_has_reference_size(name, expected, require_dataset):
    require_dataset(name)
    assert coldstart.load(name).summary().tolist()[:3] == expected
