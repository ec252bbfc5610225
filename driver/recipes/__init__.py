"""Edit a whole kernel as a recipe says: merge or split its programs, split its sum, or fix its arguments."""
