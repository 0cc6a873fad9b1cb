"""Makes a corpus file from another history: `backup`, `restore` and `fork`."""
