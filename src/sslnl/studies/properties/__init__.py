"""`probe --tokens`: any class or number, read from the vectors of phones, words or another tier."""
