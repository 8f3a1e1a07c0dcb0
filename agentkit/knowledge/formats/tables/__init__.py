"""Tables: a row is an entity, and a column is a relation."""
