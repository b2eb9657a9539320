"""From files to a DataFrame of interactions; downloads; the named data sets."""
