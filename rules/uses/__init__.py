"""The use analysis: which ops only form addresses."""
