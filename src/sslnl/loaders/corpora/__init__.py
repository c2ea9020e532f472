"""One module for each corpus layout. `registry` lists them, and `reader` tells which a folder has."""
