"""Starting, listing and testing rule files."""
