"""The schema, the rule sets, and the runner that saturates terms with them."""
