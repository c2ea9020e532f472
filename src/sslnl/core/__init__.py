"""The records, formats and errors that every part shares."""
