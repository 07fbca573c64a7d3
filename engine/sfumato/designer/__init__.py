"""The live designer: a page on which a rule base is edited, and the server that runs it."""
