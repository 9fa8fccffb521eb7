-- Scores examples/churn.csv in DuckDB, by the one linear model of churn.parquet. Its numbers must be plain.
WITH model AS (
  SELECT unnest(features) AS feature, unnest(coalesce(predictor.weights, weights)) AS weight,
         unnest(fill) AS fill, coalesce(predictor.bias, bias) AS bias
  FROM 'churn.parquet'
), cells AS (
  FROM (SELECT COLUMNS(*)::VARCHAR FROM 'examples/churn.csv')
  UNPIVOT INCLUDE NULLS (cell FOR name IN (* EXCLUDE (CustomerID)))
)
SELECT CustomerID, any_value(bias) + sum(weight * CASE WHEN feature <> name THEN 1
  ELSE coalesce(try_cast(cell AS DOUBLE), cell::BOOLEAN::INT, fill) END) AS score
FROM cells JOIN model ON feature IN (name, name || coalesce('=' || cell, ' is null'))
GROUP BY CustomerID;
