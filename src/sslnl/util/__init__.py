"""What any part needs: errors, files, output folders, the cache and progress."""
