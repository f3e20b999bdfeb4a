version: 2
sources:
  - name: app
    schema: public
    tables:
      - name: people
        identifier: people_v2
models:
  - name: customers
    description: One row for each customer.
    config:
      meta:
        owner: sales
    columns:
      - name: id
        data_tests: [unique]
