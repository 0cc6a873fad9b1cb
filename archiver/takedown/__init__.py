"""Changes a corpus's past under a new lineage: `remove` and `amend`."""
