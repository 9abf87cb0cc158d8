"""The data files of SAS, Stata and SPSS."""
