shop:
  target: prod
  outputs:
    prod:
      type: postgres
      host: "{{ env_var('SHOP_HOST') }}"
      port: 5432
      user: catchment
      password: ""
      dbname: "{{ env_var('SHOP_DATABASE') }}"
      schema: analytics
