"""A town of five users that is small enough to score by hand."""

import pandas as pd

from recsim.coldstart import Town

CUTOFF = "2017-01-01"
# Eve has no review. Ann and Bob are friends of hers and of each other; Cy is a friend of Eve and Dee. The kiosk is new.
REVIEWS = [
    ("ann", "cafe", 5, "2016-03-01"),
    ("bob", "cafe", 3, "2016-03-02"),
    ("dee", "cafe", 4, "2016-03-03"),
    ("bob", "grill", 4, "2016-03-04"),
    ("cy", "grill", 2, "2016-03-05"),
    ("dee", "kiosk", 5, "2016-12-31"),
]
FRIENDS = [("eve", "ann"), ("eve", "bob"), ("eve", "cy"), ("ann", "bob"), ("cy", "dee")]
BUSINESSES = [("cafe", "Coffee"), ("grill", "Food"), ("kiosk", "Coffee")]


def build_toy_town(reviews=REVIEWS, friends=FRIENDS, businesses=BUSINESSES):
    return Town.from_frames(
        pd.DataFrame(reviews, columns=["user_id", "business_id", "stars", "date"]),
        pd.DataFrame(friends, columns=["user_id", "friend_id"]),
        pd.DataFrame(businesses, columns=["business_id", "categories"]),
    )
