"""Running an exported file on arrays, or on the files that a user names."""
