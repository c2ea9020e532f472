"""Result tables -> figures and one HTML page."""
