sources:
  - name: editing
    tables:
      - name: utilities_final
      - name: utilities_flags
