"""Opening, listing, changing and deleting sessions."""
