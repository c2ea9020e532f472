"""One module for each file format: audio, tables, annotations, archives and word vectors."""
