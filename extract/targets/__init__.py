"""What each chip can run, and what each thing costs on it."""
