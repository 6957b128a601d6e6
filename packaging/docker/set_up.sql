-- A new cluster's first contents. The role "agent" can reach no table until you grant it one.
CREATE DATABASE :"database";
\connect :"database"
CREATE EXTENSION pg_policy;
CREATE ROLE gateway LOGIN IN ROLE policy_pep;
CREATE ROLE agent LOGIN;
SELECT pg_policy.load_pack('risk');
