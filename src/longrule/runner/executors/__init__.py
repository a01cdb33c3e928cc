"""Where a sample is made and answered: in this process, or on Ray's workers."""
