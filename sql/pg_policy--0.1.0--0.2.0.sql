\echo Use "ALTER EXTENSION pg_policy UPDATE" to load this file. \quit
