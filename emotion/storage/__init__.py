"""Files on disk: finding and hashing them, tables, the cache, and outputs that harm nothing of the user's."""
