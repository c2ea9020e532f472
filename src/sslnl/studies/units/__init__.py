"""`units`: k-means on each layer, and how well the units go with phones."""
