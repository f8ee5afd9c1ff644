"""A relay's store and spool in PostgreSQL, shared by any number of processes. Only this imports psycopg."""
