# The US EIA's monthly utility sales. Set EIA861M_DIR to the folder of its yearly workbooks.
type: dq_hb.dagster.SurveyComponent
attributes:
  name: eia861m
  frequency: monthly
  start: 2017-01
  key: [Utility Number, State]
  label: Utility Name
  source:
    path: ${EIA861M_DIR}/*.xlsx
    sheet: Sales Ultimate Cust. -States
    period: [Year, Month]
  exclude: {Utility Number: 88888}  # totals
  adjustments: {Utility Number: 0}
  finals: source
  final_if: {Data Status: Final}
  suites: ../../../expectations/eia861m.yaml
  store: ${DQ_HB_STORE:-../../../.dq-hb}
