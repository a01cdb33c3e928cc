"""Tasks whose samples are the rows of a published data set."""
