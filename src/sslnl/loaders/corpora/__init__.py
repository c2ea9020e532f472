"""One module for each corpus layout. `registry` tells which of them a folder has."""
