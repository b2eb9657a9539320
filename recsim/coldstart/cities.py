"""Select businesses by city, whatever the spelling of its name."""

import difflib
import unicodedata
import warnings
from collections.abc import Sequence

import pandas as pd

from recsim.data.identifiers import normalize_name

MIN_SIMILARITY = 0.75  # difflib's ratio for "St. Louis" and "Saint Louis" is 0.82


def get_locations(businesses: pd.DataFrame) -> pd.DataFrame:
    """Return `city` and `label` ("city, state") for the rows that have a city, and the normalized form of each."""
    locations = businesses.reindex(columns=["business_id", "city", "state"]).astype(object).dropna(subset="city")
    locations["label"] = [city if pd.isna(state) else f"{city}, {state}" for _, city, state in locations.to_numpy()]
    return locations.assign(city_key=locations.city.map(normalize_city), label_key=locations.label.map(normalize_city))


def select_cities(businesses: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """Return the businesses in the named cities, and the town's name. Warn of similar names that are not selected."""
    locations = get_locations(businesses)
    if locations.empty:
        raise ValueError("no business has a city; omit city=")
    matches, titles = zip(*(_match_city(locations, name) for name in names), strict=True)
    selected = pd.concat(matches)
    other_keys = set(locations.city_key) - set(selected.city_key)
    similar_keys = [
        similar_key
        for key in set(selected.city_key)
        for similar_key in difflib.get_close_matches(key, other_keys, 20, MIN_SIMILARITY)
    ]
    if similar_keys:
        similar = format_cities(locations[locations.city_key.isin(similar_keys)], 20)
        warnings.warn(
            f"cities with similar names are excluded: {similar}; to add them, pass city= a list", stacklevel=3
        )
    return businesses[businesses.business_id.isin(selected.business_id)], " + ".join(dict.fromkeys(titles))


def format_cities(locations: pd.DataFrame, max_count: int = 5) -> str:
    """List the largest cities by their most frequent spelling, each with its number of businesses."""
    counts = locations.drop_duplicates("business_id").value_counts(["label_key", "label"]).reset_index()
    cities = counts.groupby("label_key").agg({"label": "first", "count": "sum"}).nlargest(max_count, "count")
    return ", ".join(f"{label!r} ({count:,})" for label, count in cities.to_numpy())


def normalize_city(name: str) -> str:
    """Return a name without accents, case, spaces or punctuation.

    >>> normalize_city("Montréal"), normalize_city("St. Louis, MO")
    ('montreal', 'stlouismo')
    """
    return normalize_name(unicodedata.normalize("NFKD", name))


def _match_city(locations: pd.DataFrame, name: str) -> tuple[pd.DataFrame, str]:
    """Return the locations that match "city" or "city, state", and their most frequent spelling of `name`."""
    key = normalize_city(name)
    column = "city" if (locations.city_key == key).any() else "label"
    matches = locations[locations[f"{column}_key"] == key]
    if matches.empty:
        nearest = locations[locations.city_key.isin(difflib.get_close_matches(key, set(locations.city_key), cutoff=0))]
        raise ValueError(
            f"there is no city {name!r}. The nearest names are {format_cities(nearest)}. "
            f"The largest cities are {format_cities(locations)}"
        )
    if matches.label_key[matches.state.notna()].nunique() > 1:
        raise ValueError(f"city {name!r} is in several states; pass city= one or more of {format_cities(matches, 50)}")
    return matches, matches[column].value_counts().index[0]
