import pandas as pd
import pytest

from recsim.coldstart.demo import generate_town


@pytest.fixture(scope="session")
def small_town():
    return generate_town(500, 80)


@pytest.fixture(scope="session")
def frames(small_town):
    """The reviews, friends and businesses of `small_town`, as DataFrames."""
    reviews = small_town.reviews[["stars", "date"]].assign(
        user_id=small_town.users[small_town.reviews.user_index],
        business_id=small_town.businesses.index[small_town.reviews.business_index],
    )
    sources, targets = small_town.friends.nonzero()
    friends = pd.DataFrame({"user_id": small_town.users[sources], "friend_id": small_town.users[targets]})
    businesses = small_town.businesses.assign(categories=small_town.businesses.categories.map(", ".join))
    return reviews, friends, businesses.reset_index()
