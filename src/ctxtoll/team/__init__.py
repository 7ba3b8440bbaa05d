"""A team's ledger on PostgreSQL: setting it up, and filling it. Reports read it with the ledger's own queries.

Only `database` imports psycopg, and nothing imports that module until a team database is named.
"""
