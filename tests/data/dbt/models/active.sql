{{ config(materialized="ephemeral") }}
select * from {{ source("app", "people") }} where not closed
