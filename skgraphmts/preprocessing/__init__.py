"""Steps from series to series: gaps, filters and alignment."""
