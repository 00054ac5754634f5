"""Rules in the units of the data, and their classifier."""
