"""Rules that every record must satisfy, with error localisation."""
