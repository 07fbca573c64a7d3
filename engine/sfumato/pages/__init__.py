"""HTML pages that need no other file and run no script, and the plots in them."""
