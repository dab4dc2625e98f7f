"""Reading the tables that people bring: CSV, TSV and xlsx."""
