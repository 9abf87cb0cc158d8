"""Checking a period, deciding its flags and finalising it. Every interface calls these."""
