# The simulated utility survey. `dq-hb demo --no-ui` writes its files.
type: dq_hb.dagster.SurveyComponent
attributes:
  name: simulated_utilities
  frequency: monthly
  start: 2025-10
  key: utility_id
  label: name
  source:
    path: ${DQ_HB_DEMO_DIR:-../../../dq-hb-demo}/responses/{period}.csv
  finals:
    path: ${DQ_HB_DEMO_DIR:-../../../dq-hb-demo}/finals/{period}.csv
  suites: ../../../expectations/simulated_utilities.yaml
  store: ${DQ_HB_STORE:-../../../.dq-hb}
