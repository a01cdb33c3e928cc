"""From records to scores, intervals and the effective length."""
