"""A synthetic town for the notebooks and tests. Results on it do not transfer to real data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from recsim.coldstart.town import Town
from recsim.data.identifiers import generate_ids

CATEGORIES = np.array(
    ["Bakery", "Bar", "Bookshop", "Cafe", "Diner", "Gallery", "Gym", "Noodles", "Park", "Pizza", "Salon", "Tacos"]
)
DAY_COUNT = 4 * 365
COMMUNITY_SIZE = 25


def generate_town(user_count: int = 1500, business_count: int = 240, seed: int = 0) -> Town:
    """Generate four years of reviews from 2014. Friends share preferences, and a business's popularity decays."""
    rng = np.random.RandomState(seed)
    categories = rng.randint(len(CATEGORIES), size=business_count)
    quality = rng.normal(size=business_count)
    opening_days = rng.randint(-2 * DAY_COUNT, DAY_COUNT, size=business_count) * (np.arange(business_count) > 0)

    # The users of a community share one distribution over categories, and 85% of their friendships are within it.
    communities = np.arange(user_count) // COMMUNITY_SIZE
    category_cdfs = rng.dirichlet(np.full(len(CATEGORIES), 0.8), size=communities[-1] + 1).cumsum(axis=1)
    sources = np.repeat(np.arange(user_count), rng.geometric(0.35, size=user_count) - 1)
    neighbors = communities[sources] * COMMUNITY_SIZE + rng.randint(COMMUNITY_SIZE, size=len(sources))
    is_local = rng.random_sample(len(sources)) < 0.85
    targets = np.where(is_local, np.minimum(neighbors, user_count - 1), rng.randint(user_count, size=len(sources)))

    authors = np.repeat(np.arange(user_count), rng.geometric(0.13, size=user_count))
    days = rng.randint(np.maximum(rng.randint(-DAY_COUNT // 2, DAY_COUNT, size=user_count), 0)[authors], DAY_COUNT)
    preferences = (category_cdfs[communities[authors], :-1] < rng.random_sample((len(authors), 1))).sum(axis=1)
    choices = np.zeros(len(authors), int)
    for (month, category), rows in sorted(pd.Series(authors).groupby([days // 30, preferences]).indices.items()):
        ages = month * 30 - opening_days
        popularity = np.exp(quality) * (ages >= 0) * (1 + 2 * 0.5 ** (np.abs(ages) / 365))
        weights = popularity * (0.02 + (categories == category))
        choices[rows] = rng.choice(business_count, size=len(rows), p=weights / weights.sum())

    user_ids, business_ids = "user" + generate_ids(user_count), "place" + generate_ids(business_count)
    reviews = pd.DataFrame(
        {
            "user_id": user_ids[authors],
            "business_id": business_ids[choices],
            "stars": np.clip(np.round(rng.normal(3.7 + 0.4 * quality[choices])), 1, 5),
            "date": pd.Timestamp("2014-01-01") + pd.to_timedelta(days, unit="D"),
        }
    )
    friends = pd.DataFrame({"user_id": user_ids[sources], "friend_id": user_ids[targets]})[sources != targets]
    businesses = pd.DataFrame({"business_id": business_ids, "categories": CATEGORIES[categories]})
    businesses["name"] = businesses.categories + " " + businesses.index.astype(str)
    businesses[["latitude", "longitude"]] = rng.normal(0, 0.02, size=(business_count, 2))
    town = Town.from_frames(reviews, friends, businesses, "synthetic demo town")
    return replace(town, source="the synthetic demo town", synthetic=True)
