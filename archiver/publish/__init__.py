"""Every command that writes to a destination, and the one transaction through which they all commit."""
