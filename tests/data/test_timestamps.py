import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsim.data.timestamps import parse_timestamps


@pytest.mark.parametrize(
    "values",
    [
        "2016-03-25T14:30:00Z",
        "2016-03-25 09:30:00 -0500",
        "2016-03-25 22:30:00 UTC+08:00",
        "2016-03-25 14:30:00 UTC",
        "2016/3/25 14:30",
        "25.03.2016 14:30",
        "25/03/2016, 14:30",
        "3/25/16 2:30 PM",
        "03 25, 2016 14:30",
        "March 25, 2016 2:30 pm",
        "25-Mar-16 14:30",
        "Fri Mar 25 14:30:00 +0000 2016",
        "Fri Mar 25 2016 15:30:00 GMT+0100 (Central European Standard Time)",
        "20160325T143000",
        "201603251430",
        20160325143000,
        "1458916200",
        "1,458,916,200",
        "1.4589162e+009",
        1458916200.0,
        1458916200_000,
        "1458916200000000",
        1458916200_000_000_000,
        "42454,6041666667",
        pd.Timestamp("2016-03-25 15:30+01:00"),
    ],
)
def test_parse_timestamps_each_format_gives_same_time(values):
    assert parse_timestamps(pd.Series([values], ["row"])).to_dict() == {"row": pd.Timestamp("2016-03-25 14:30")}


@given(
    seconds=st.lists(st.integers(2 * 10**8, 18 * 10**8), max_size=5),
    day=st.sampled_from(["%d/%m/%Y", "%m-%d-%Y", "%Y.%m.%d", "%d %b %Y", "%B %d, %Y"]),
    clock=st.sampled_from(["%H:%M:%S", "%I:%M:%S %p", "%I:%M:%S%p"]),
)
def test_parse_timestamps_one_unambiguous_date_determines_order(seconds, day, clock):
    times = pd.to_datetime(pd.Series([*seconds, 1458916200]), unit="s")
    assert parse_timestamps(times.dt.strftime(f"{day} {clock}")).tolist() == times.tolist()


def test_parse_timestamps_ambiguous_date_requires_dayfirst():
    values = pd.Series(["01/01/2016", "01/02/2016"])
    with pytest.raises(ValueError, match="row 1: the date is ambiguous; pass dayfirst=True"):
        parse_timestamps(values)
    assert [parse_timestamps(values, dayfirst).dt.month[1] for dayfirst in (True, False)] == [2, 1]


@pytest.mark.parametrize(
    "date",
    ["now", "2016", "March 2016", "March 4", "4 March 10:30", "03/25/2016", "2016-13-01", "20160230", "14:30"],
)
def test_parse_timestamps_value_in_other_format_raises(date):
    with pytest.raises(ValueError, match="row 1: the date cannot be read"):
        parse_timestamps(pd.Series(["25/03/2016", date]))


def test_parse_timestamps_numbers_that_are_not_dates_stay_numbers():
    assert parse_timestamps(pd.Series([3, 50_000, 1]), allow_numbers=True).tolist() == [3, 50_000, 1]


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["09.2021", "01.2022"], {}, ["2021-09-01", "2022-01-01"]),
        (["2021-09", "2022-01-05", "2022-01-05T06:00Z"], {}, ["2021-09-01", "2022-01-05", "2022-01-05 06:00"]),
        (["25032016", "1042016"], {}, ["2016-03-25", "2016-04-01"]),
        ([25032016, 1042016], {}, ["2016-03-25", "2016-04-01"]),
        (["281121", "050122"], {"dayfirst": True}, ["2021-11-28", "2022-01-05"]),
        (["211128", "220105"], {"time_format": "%y%m%d"}, ["2021-11-28", "2022-01-05"]),
        (["May 1st, 2020", "June 22nd, 2020"], {}, ["2020-05-01", "2020-06-22"]),
        ([0, 86_400], {"time_format": "s"}, ["1970-01-01", "1970-01-02"]),
        ([1458916200.0, None], {}, ["2016-03-25 14:30", None]),
        (["NULL", ""], {}, [None, None]),
    ],
)
def test_parse_timestamps_column_with_one_format_gives_expected_dates(values, options, expected):
    times = parse_timestamps(pd.Series(values), allow_numbers=True, **options)
    assert times.tolist() == [pd.Timestamp(date) for date in expected]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2022-05-03", "3/14/2022"], "row 1: .*mixes two formats: '2022-05-03' is ISO8601 and '3/14/2022' is not"),
        (["281121", "050122"], "row 0: .*ambiguous.*'281121' is both %d%m%y and %y%m%d"),
        (["25032016", "01042016", "32042016"], "row 2: .*'32042016' is not"),
        ([1458916200, 1458916200_000], "row 1: .*'1458916200' is s and '1458916200000' is not"),
    ],
)
def test_parse_timestamps_without_unique_format_names_values(values, message):
    with pytest.raises(ValueError, match=message) as caught:
        parse_timestamps(pd.Series(values), allow_numbers=True)
    assert "time_format=" in str(caught.value)
