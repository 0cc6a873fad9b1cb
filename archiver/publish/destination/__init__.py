"""A destination is a directory or bucket that holds an archive and its site. Start with `transaction` and `commit`."""
