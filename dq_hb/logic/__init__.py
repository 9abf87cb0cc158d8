"""Edit rules as logic: parsing them, and finding the fields to change. Nothing here knows tables.

Fields are numbered, and a set of them is an integer with their bits set. The `free` fields are
those whose values may change. Records are an array with a row per field and a column per record.
A category is its number among those that the rules name. A gap is NaN, and a blank that is an
answer is `BLANK`.
"""
