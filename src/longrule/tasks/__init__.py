"""Problems without a length: five families, whose settings make the tasks."""
