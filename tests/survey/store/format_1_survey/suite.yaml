name: suite
expectations:
- type: expect_column_values_to_pass_range_edit
  kwargs: {column: revenue, min: 0.0}
  severity: critical
  meta: {name: positive}
- type: expect_column_values_to_pass_hb_edit
  kwargs: {column: revenue, c: 30.0}
  severity: warning
  meta: {name: hb}
